package validation

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const somePublicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// checkSpecEdits lays each edit over a valid spec, and expects errors at just the given fields.
func checkSpecEdits[T any](t *testing.T, validate func(*T) field.ErrorList, valid string, edits map[string]string) {
	t.Helper()
	edits[""] = ""
	for edit, want := range edits {
		var spec T
		for _, text := range []string{valid, edit} {
			if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
		var got []string
		for _, err := range validate(&spec) {
			got = append(got, strings.TrimPrefix(err.Field, "spec."))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("{%s}: errors at %q, want %q", edit, got, want)
		}
	}
}

func TestOSSettingsFields(t *testing.T) {
	checkSpecEdits(t, func(os *v1beta1.OSSpec) field.ErrorList { return validateOS(os, specPath) },
		`sshPublicKeys: ["`+somePublicKey+` me\n"], kubeletConfig: {maxPods: 50, evictionHard: null}`, map[string]string{
			`sshPublicKeys: ["hello"]`:                        "sshPublicKeys[0]",
			`sshPublicKeys: ["x\n` + somePublicKey + `"]`:     "sshPublicKeys[0]",
			`kubeletConfig: {maxpods: 5}`:                     "kubeletConfig",
			`kubeletConfig: {maxPods: many}`:                  "kubeletConfig",
			`kubeletConfig: [1]`:                              "kubeletConfig",
			`kubeletConfig: {authorization: {mode: Webhook}}`: "kubeletConfig.authorization",
			`userDataSecretRef: {name: own}`:                  "userDataSecretRef",
			`software: Magic, updates: Weekly`:                "software updates",
		})
}

func TestJoinSettingsFields(t *testing.T) {
	checkSpecEdits(t, func(join *v1beta1.JoinSettings) field.ErrorList { return validateJoin(join, specPath) },
		`proxy: {httpsProxy: "http://proxy.example:3128", noProxy: [10.0.0.0/8, .example]}`, map[string]string{
			`apiServerURL: "http://api.example"`:                                        "apiServerURL",
			`proxy: {httpsProxy: "http://me:pw@proxy.example"}`:                         "proxy.httpsProxy",
			`clusterDNS: [dns]`:                                                         "clusterDNS[0]",
			`proxy: {httpProxy: "proxy:3128", noProxy: ["a,b"]}`:                        "proxy.httpProxy proxy.noProxy[0]",
			`registryMirrors: [{registry: "../x", endpoints: []}]`:                      "registryMirrors[0].registry registryMirrors[0].endpoints",
			`registryMirrors: [{registry: _default, endpoints: ["https://m.example"]}]`: "",
			`downloads: {kubernetes: "http://m.example", runc: "https://m.example/?a"}`: "downloads.kubernetes downloads.runc",
			`tokenTTL: 1s, nodeAddressRanges: [192.0.2.1]`:                              "tokenTTL nodeAddressRanges[0]",
		})
}

func TestProfileFields(t *testing.T) {
	named := func(name string) func(*v1beta1.OperatingSystemProfileSpec) field.ErrorList {
		return func(spec *v1beta1.OperatingSystemProfileSpec) field.ErrorList {
			profile := &v1beta1.OperatingSystemProfile{Spec: *spec}
			profile.Name = name
			return ValidateOperatingSystemProfile(profile)
		}
	}
	checkSpecEdits(t, named("ubuntu"), "extends: ubuntu", map[string]string{`packages: [vim]`: "spec"})
	checkSpecEdits(t, named("mine"), "extends: rhel", map[string]string{
		`format: Ignition`:                            "spec",
		`extends: mine`:                               "extends",
		`extends: flatcar, packages: [vim]`:           "packages",
		`packages: ["--force"]`:                       "packages[0]",
		`files: [{path: /a/../b, permissions: "rw"}]`: "files[0].path files[0].permissions",
		`units: [{name: a.timer, content: x}], files: [{path: /etc/systemd/system/a.timer}]`: "files[0].path",
		`units: [{name: "../a.service"}]`:                                                           "units[0].name units[0].content",
		`versions: {runc: v1.3.3}`:                                                                  "versions.runc",
		`subscription: {organization: "1", secretRef: {name: s}}`:                                   "",
		`extends: ubuntu, subscription: {organization: "1", secretRef: {name: s}}`:                  "subscription",
		`subscription: {organization: "1", secretRef: {name: s}, satelliteURL: "http://s.example"}`: "subscription.satelliteURL",
	})
}

func TestIPPoolFields(t *testing.T) {
	checkSpecEdits(t, func(spec *v1beta1.IPPoolSpec) field.ErrorList { return ValidateIPPool(&v1beta1.IPPool{Spec: *spec}) },
		"account: lab, subnet: 192.0.2.0/24, ranges: [192.0.2.10-192.0.2.20, 192.0.2.64/26, 192.0.2.5], gateway: 192.0.2.1", map[string]string{
			`subnet: 192.0.2.1/24`:               "subnet",
			`gateway: 198.51.100.1`:              "gateway",
			`ranges: []`:                         "ranges",
			`ranges: [192.0.2.9-192.0.2.1]`:      "ranges[0]",
			`ranges: [192.0.2.250-192.0.3.4]`:    "ranges[0]",
			`ranges: [192.0.2.0/28, 192.0.2.15]`: "ranges[1]",
			`subnet: "2001:db8::/64", ranges: ["2001:db8::/80"], gateway: "fe80::1"`: "",
		})
}

func TestHostFields(t *testing.T) {
	checkSpecEdits(t, func(spec *v1beta1.HostSpec) field.ErrorList { return ValidateHost(&v1beta1.Host{Spec: *spec}) },
		"account: lab, addresses: [192.0.2.7]", map[string]string{
			`addresses: []`: "addresses",
			`ssh: {address: "[2001:db8::1]:2222", hostKey: "` + somePublicKey + `"}`: "",
			`ssh: {user: "a b", hostKey: ""}`:                                        "ssh.user ssh.hostKey",
			`redfish: {url: "http://bmc.example"}`:                                   "redfish.url",
			`capacity: {cpu: "0"}`:                                                   "capacity[cpu]",
		})
	checkEdits(t, "bareMetal", `image: "https://images.example/a.iso"`, map[string]string{`image: a.iso`: "image"})
	checkEdits(t, "userProvisioned", ``, map[string]string{`hostSelector: {matchExpressions: [{key: a, operator: In}]}`: "hostSelector.matchExpressions[0].values"})
}
