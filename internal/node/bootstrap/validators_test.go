package bootstrap

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"k8s.io/client-go/tools/clientcmd"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	strictjson "sigs.k8s.io/json"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/testenv"
)

// tool runs a program that a test needs, and skips the test without it, except in CI.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), testenv.Program(t, name), args...)
}

// withEverything turns on every setting that adds to the user data.
func withEverything(in Input) Input {
	in.Machine.Spec.Provider = v1beta1.ProviderSpec{AWS: &v1beta1.AWSSpec{Market: "Spot"}}
	in.Machine.Spec.OS.SSHPublicKeys = []string{publicKey + " someone: 'no' #1"}
	in.Machine.Spec.OS.KubeletConfig.Raw = []byte(`{"maxPods": 50}`)
	in.Machine.Spec.Node.Labels = map[string]string{"pool": "a"}
	in.Join.Proxy = v1beta1.ProxySettings{HTTPSProxy: "http://me:p$w@proxy.example:3128", NoProxy: []string{".example"}}
	in.Join.TrustedCABundle, in.Join.SandboxImage = in.Join.CABundle, "mirror.example/pause:3.10"
	in.Join.RegistryMirrors = []v1beta1.RegistryMirror{{Registry: "images.example", Endpoints: []string{"https://mirror.example/v2/images"}}}
	in.Profile.Files = []v1beta1.ProfileFile{{Path: "/etc/motd", Content: "\tgrüß\n", Permissions: "640"}, {Path: "/etc/empty"}}
	in.Profile.Units = []v1beta1.ProfileUnit{{Name: "own.service", Content: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"}}
	in.Profile.PreInstallCommands, in.Profile.PreJoinCommands = []string{"echo one"}, []string{"echo two"}
	in.Join.NodeAddressRanges, in.Profile.KubeletFlags = []string{"192.0.2.0/24"}, []string{"--v=2"}
	in.Profile.ImageCredentialProviders = []v1beta1.ImageCredentialProvider{{Name: v1beta1.CredentialProviderACR}}
	if in.Profile.Extends == v1beta1.ProfileRHEL {
		in.Profile.Subscription = &v1beta1.RHELSubscription{Organization: "org", SatelliteURL: "https://satellite.example", CABundle: in.Join.CABundle}
		in.Secrets = map[v1beta1.SecretKeyReference][]byte{{Key: "activationKey"}: []byte("key\n")}
	}
	return in
}

// variant is the user data of one profile, version and architecture.
type variant struct {
	name  string
	boot  cloud.Boot
	files map[string][]byte
}

func variants(t *testing.T) []variant {
	var all []variant
	for _, profile := range v1beta1.BuiltInProfiles() {
		for _, version := range []string{"1.31.4", "1.32.2", "1.33.4", "1.34.3", "1.35.0", "1.36.0", "1.37.0"} {
			for _, architecture := range []string{"amd64", "arm64", "ppc64le"} {
				for settings, in := range map[string]Input{"plain": input(profile), "everything": withEverything(input(profile))} {
					in.Machine.Spec.KubernetesVersion, in.Machine.Spec.OS.Architecture = version, architecture
					if validation.Incompatibility(in.Profile, &in.Machine.Spec) == "" {
						var traits cloud.Traits
						if settings == "everything" && !in.Profile.UsesIgnition() {
							traits.MaxUserData = 30000 // so that the files are compressed
						}
						boot, files := render(t, in, traits)
						all = append(all, variant{strings.Join([]string{profile, version, architecture, settings}, "-"), boot, files})
					}
				}
			}
		}
	}
	return all
}

// writeDistinct writes each content once, since most variants share most of theirs, and returns the paths.
func writeDistinct(t *testing.T, contents map[string][]byte) []string {
	dir, seen := t.TempDir(), map[string]bool{}
	var paths []string
	for name, content := range contents {
		if !seen[string(content)] {
			seen[string(content)] = true
			paths = append(paths, filepath.Join(dir, name))
			must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	if len(paths) == 0 {
		t.Fatal("there is nothing to validate")
	}
	return paths
}

// validateAll is `cloud-init schema --config-file` for many files in one process, since each start takes a second.
const validateAll = `
import sys
from cloudinit.cmd.main import main
for path in sys.argv[1:]:
    try:
        status = main(["cloud-init", "schema", "--config-file", path])
    except SystemExit as exit:
        status = exit.code
    if status:
        sys.exit(path + " is not valid")
`

func cloudInitSchema(t *testing.T, paths ...string) ([]byte, error) {
	program, err := os.ReadFile(tool(t, "cloud-init").Path)
	must(t, err)
	shebang, _, _ := strings.Cut(string(program), "\n")
	python := strings.Fields(strings.TrimPrefix(shebang, "#!"))
	return tool(t, python[0], slices.Concat(python[1:], []string{"-c", validateAll}, paths)...).CombinedOutput()
}

func TestCloudInitAcceptsEveryVariant(t *testing.T) {
	t.Parallel()
	contents := map[string][]byte{}
	for _, v := range variants(t) {
		// The version changes nothing but one quoted value, and only Amazon's cloud-init knows repo_upgrade.
		if v.boot.Format == cloud.CloudInit && strings.Contains(v.name, "1.34.3") {
			contents[v.name] = bytes.Replace(v.boot.UserData, []byte("repo_upgrade: none\n"), nil, 1)
		}
	}
	paths := writeDistinct(t, contents)
	if output, err := cloudInitSchema(t, paths...); err != nil || bytes.Count(output, []byte("Valid ")) != len(paths) {
		t.Errorf("cloud-init schema: %v\n%s", err, output)
	}
	broken := bytes.Replace(contents["ubuntu-1.34.3-amd64-plain"], []byte("permissions:"), []byte("mode:"), 1)
	if _, err := cloudInitSchema(t, writeDistinct(t, map[string][]byte{"broken": broken})...); err == nil {
		t.Error("cloud-init schema accepts an unknown field, so it proves nothing")
	}
}

func TestIgnitionAndTheKubeletAcceptEveryVariant(t *testing.T) {
	t.Parallel()
	for _, v := range variants(t) {
		if strings.HasPrefix(v.name, v1beta1.ProfileFlatcar) {
			wrapped, err := compressIgnition(v.boot.UserData)
			must(t, err)
			for _, config := range [][]byte{v.boot.UserData, wrapped} {
				if _, report, err := ignition.Parse(config); err != nil || len(report.Entries) > 0 {
					t.Errorf("%s: %v: %s", v.name, err, report)
				}
			}
		}
		var config kubeletconfig.KubeletConfiguration
		if unknown, err := strictjson.UnmarshalStrict(v.files[userdata.KubeletConfigPath], &config); err != nil || len(unknown) > 0 || !config.ServerTLSBootstrap {
			t.Errorf("%s: the KubeletConfiguration: %v %v", v.name, err, unknown)
		}
		client, err := clientcmd.RESTConfigFromKubeConfig(v.files[userdata.BootstrapKubeconfigPath])
		if err != nil || client.Insecure || !bytes.Equal(client.CAData, clusterCA) {
			t.Errorf("%s: the bootstrap kubeconfig does not verify the server: %v", v.name, err)
		}
	}
}

func TestShellcheckAcceptsEveryVariant(t *testing.T) {
	t.Parallel()
	contents := map[string][]byte{"reset": []byte(resetScript), "control-plane": []byte(controlPlaneScript), "host": []byte(hostScript), "steps": []byte(stepsScript), "site": []byte(siteScript)}
	for _, v := range variants(t) {
		for path, content := range v.files {
			if bytes.HasPrefix(content, []byte("#!")) {
				contents[v.name+filepath.Base(path)] = content
			}
		}
		// On their own, the variables are unused.
		contents[v.name+"settings"] = fmt.Appendf(nil, "#!/bin/bash\n# shellcheck disable=SC2016,SC2034\n{\n%s%s}\n", v.files[settingsPath], v.files["/etc/remuda/proxy.env"])
	}
	in := input(v1beta1.ProfileUbuntu)
	in.Machine.Spec.Provider = v1beta1.ProviderSpec{UserProvisioned: &v1beta1.UserProvisionedSpec{}}
	installer, err := Render(in, cloud.Traits{})
	must(t, err)
	contents["installer"] = installer.Boot.UserData
	if output, err := tool(t, "shellcheck", writeDistinct(t, contents)...).CombinedOutput(); err != nil {
		t.Errorf("shellcheck: %v\n%s", err, output)
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	_, files := render(t, withEverything(input(v1beta1.ProfileUbuntu)), cloud.Traits{})
	units := map[string][]byte{}
	for path, content := range files {
		if strings.HasSuffix(path, ".service") {
			// The programs are not on this machine.
			units[filepath.Base(path)] = regexp.MustCompile(`(?m)^(Exec\w+=)/opt/`).ReplaceAll(content, []byte("${1}/bin/echo /opt/"))
		}
	}
	output, err := tool(t, "systemd-analyze", append([]string{"verify"}, writeDistinct(t, units)...)...).CombinedOutput()
	if err != nil || bytes.Contains(output, []byte(t.Name())) {
		t.Errorf("systemd-analyze: %v\n%s", err, output)
	}
}
