package bootstrap

import (
	"encoding/json"
	"maps"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// clusterCA is two RSA certificates, which is more than most clusters have.
var clusterCA, _, _ = certutil.GenerateSelfSignedCertKey("api.example", nil, nil)

func input(profile string) Input {
	m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{
		InstanceName: "worker-abcdefgh", KubernetesVersion: "1.34.3", Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{}},
	}}
	m.Namespace, m.Name = "team-a", "worker"
	return Input{
		Machine: m, Profile: &v1beta1.BuiltInProfile(profile).Spec, Token: "abcdef.0123456789abcdef",
		Join: v1beta1.JoinSettings{APIServerURL: "https://api.example:6443", CABundle: string(clusterCA), ClusterDNS: []string{"10.96.0.10"}},
	}
}

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func renderStages(t failer, in Input, traits cloud.Traits) (stages Stages, first, fetched map[string][]byte) {
	t.Helper()
	stages, err := Render(in, traits)
	must(t, err)
	first, err = userdata.Files(stages.Boot.UserData)
	must(t, err)
	if stages.Fetched != nil {
		fetched, err = userdata.Files(stages.Fetched)
		must(t, err)
	}
	return stages, first, fetched
}

// render returns the files of both stages.
func render(t failer, in Input, traits cloud.Traits) (cloud.Boot, map[string][]byte) {
	t.Helper()
	stages, files, fetched := renderStages(t, in, traits)
	maps.Copy(files, fetched)
	return stages.Boot, files
}

func TestTheKubeletRegistersWithItsTaintsAndTheLabelsThatItMaySet(t *testing.T) {
	for _, profile := range []string{v1beta1.ProfileUbuntu, v1beta1.ProfileFlatcar} {
		in := input(profile)
		in.Join.CloudProvider = v1beta1.CloudProviderExternal
		in.Machine.Spec.Node = v1beta1.NodeSettings{
			Labels:        map[string]string{"pool": "a", "node-role.kubernetes.io/worker": "", "x.k8s.io/y": "z", "node.kubernetes.io/kind": "b", "notk8s.io/c": "d"},
			Taints:        []corev1.Taint{{Key: "always", Effect: corev1.TaintEffectNoSchedule}},
			StartupTaints: []corev1.Taint{{Key: "first", Effect: corev1.TaintEffectNoExecute}},
		}
		_, files := render(t, in, cloud.Traits{GzipUserData: true})
		args, err := userdata.Kubelet(files)
		must(t, err)
		labels, _ := json.Marshal(args.Labels)
		if string(labels) != `{"node.kubernetes.io/kind":"b","notk8s.io/c":"d","pool":"a"}` || len(args.Taints) != 2 || args.NodeName != "worker-abcdefgh" || !args.ExternalCloudProvider {
			t.Errorf("%s: the kubelet has the labels %s, the taints %v, the name %s", profile, labels, args.Taints, args.NodeName)
		}
	}
}

func TestAHostDoesNotWaitForACloudController(t *testing.T) {
	in := input(v1beta1.ProfileUbuntu)
	in.Join.CloudProvider, in.Machine.Spec.Provider = v1beta1.CloudProviderExternal, v1beta1.ProviderSpec{BareMetal: &v1beta1.BareMetalSpec{}}
	_, files := render(t, in, cloud.Traits{})
	if args, err := userdata.Kubelet(files); err != nil || args.ExternalCloudProvider {
		t.Errorf("the kubelet waits for one: %v", err)
	}
}

func TestKubeletOverridesMergeAndKeepEmptyValues(t *testing.T) {
	in := input(v1beta1.ProfileUbuntu)
	in.Profile.KubeletConfig.Raw = []byte(`{"maxPods": 20, "enforceNodeAllocatable": [], "resolvConf": null}`)
	in.Machine.Spec.OS.KubeletConfig.Raw = []byte(`{"maxPods": 30, "kubeReserved": {"cpu": "1"}}`)
	_, files := render(t, in, cloud.Traits{})
	config := string(files[userdata.KubeletConfigPath])
	for _, want := range []string{`"maxPods":30`, `"enforceNodeAllocatable":[]`, `"kubeReserved":{"cpu":"1","ephemeral-storage":"1Gi","memory":"200Mi"}`} {
		if !strings.Contains(config, want) || strings.Contains(config, "resolvConf") {
			t.Errorf("want %s and no resolvConf in %s", want, config)
		}
	}
}

func TestSerialImagePullsHaveNoParallelLimit(t *testing.T) {
	for override, want := range map[string]bool{`{}`: true, `{"serializeImagePulls": true}`: false} {
		in := input(v1beta1.ProfileUbuntu)
		in.Machine.Spec.OS.KubeletConfig.Raw = []byte(override)
		if _, files := render(t, in, cloud.Traits{}); strings.Contains(string(files[userdata.KubeletConfigPath]), "maxParallelImagePulls") != want {
			t.Errorf("with %s, the configuration is %s", override, files[userdata.KubeletConfigPath])
		}
	}
}

func TestEveryProfileFitsTheSmallestLimits(t *testing.T) {
	for _, profile := range v1beta1.BuiltInProfiles() {
		in := input(profile)
		in.Machine.Spec.Provider = v1beta1.ProviderSpec{AWS: &v1beta1.AWSSpec{Market: "Spot"}}
		in.Machine.Spec.OS.SSHPublicKeys = []string{publicKey}
		for _, gzip := range []bool{true, false} {
			boot, files := render(t, in, cloud.Traits{MaxUserData: 16384, GzipUserData: gzip})
			t.Logf("%s, gzip %t: %d bytes", profile, gzip, len(boot.UserData))
			if string(files["/opt/remuda/bootstrap"]) != bootstrapScript || boot.Gzipped != (gzip && profile != v1beta1.ProfileFlatcar) {
				t.Errorf("%s, gzip %t: the script does not come back, or Gzipped is %t", profile, gzip, boot.Gzipped)
			}
		}
	}
}

func TestIgnitionConfiguresStaticAddresses(t *testing.T) {
	in := input(v1beta1.ProfileFlatcar)
	in.Machine.Spec.Provider = v1beta1.ProviderSpec{VSphere: &v1beta1.VSphereSpec{Networks: make([]v1beta1.VSphereNetwork, 3)}}
	in.Addresses = []cloud.StaticAddress{
		{Address: netip.MustParsePrefix("192.0.2.5/24"), Gateway: netip.MustParseAddr("192.0.2.1"), Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.2")}},
		{Address: netip.MustParsePrefix("2001:db8::5/64")},
		{Interface: 2, Address: netip.MustParsePrefix("198.51.100.5/24")},
	}
	_, files := render(t, in, cloud.Traits{})
	identity := cloud.Identity{Installation: in.Installation, Key: in.Machine.Spec.Key}
	for path, want := range map[string]string{
		"/etc/systemd/network/00-remuda-0.network": "[Match]\nPermanentMACAddress=" + identity.MAC(0) + "\n[Network]\nAddress=192.0.2.5/24\nGateway=192.0.2.1\nDNS=192.0.2.2\nAddress=2001:db8::5/64\n",
		"/etc/systemd/network/00-remuda-1.network": "",
		"/etc/systemd/network/00-remuda-2.network": "[Match]\nPermanentMACAddress=" + identity.MAC(2) + "\n[Network]\nAddress=198.51.100.5/24\n",
	} {
		if got := string(files[path]); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	if unit := string(files[userdata.KubeletUnitPath]); !strings.Contains(unit, `"--node-ip=192.0.2.5,2001:db8::5"`) {
		t.Errorf("the kubelet's unit is %s", unit)
	}
}

func TestOnlySpotInstancesOfThreeCloudsWatchForNotice(t *testing.T) {
	for _, c := range []struct {
		provider v1beta1.ProviderSpec
		watches  bool
	}{
		{v1beta1.ProviderSpec{AWS: &v1beta1.AWSSpec{Market: "Spot"}}, true},
		{v1beta1.ProviderSpec{Azure: &v1beta1.AzureSpec{Market: "Spot"}}, true},
		{v1beta1.ProviderSpec{GCP: &v1beta1.GCPSpec{Market: "Spot"}}, true},
		{v1beta1.ProviderSpec{AWS: &v1beta1.AWSSpec{}}, false},
		{v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{Spot: true}}, false},
	} {
		in := input(v1beta1.ProfileUbuntu)
		in.Machine.Spec.Provider = c.provider
		_, files := render(t, in, cloud.Traits{})
		unit := string(files[unitDirectory+interruptionUnit])
		written := strings.Contains(unit, `"`+c.provider.Name()+`"`) && strings.Contains(unit, "https://api.example:6443/api/v1/nodes/worker-abcdefgh/status")
		if started := strings.Contains(string(files[settingsPath]), interruptionUnit); written != c.watches || started != c.watches {
			t.Errorf("%s: written %t, started %t, want %t", c.provider.Name(), written, started, c.watches)
		}
	}
}

func BenchmarkRender(b *testing.B) {
	for _, profile := range []string{v1beta1.ProfileUbuntu, v1beta1.ProfileFlatcar} {
		b.Run(profile, func(b *testing.B) {
			in := input(profile)
			for b.Loop() {
				_, err := Render(in, cloud.Traits{GzipUserData: true})
				must(b, err)
			}
		})
	}
}
