package bootstrap

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/node/bootstrap/userdata"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestWhatSettingsPutOnTheMachine(t *testing.T) {
	const containerdConfig, sysctlConfig, unit, kubelet = "/etc/containerd/config.toml", "/etc/sysctl.d/90-remuda.conf", userdata.KubeletUnitPath, userdata.KubeletConfigPath
	kubeletConfig := func(config string) func(*Input) {
		return func(in *Input) { in.Machine.Spec.OS.KubeletConfig.Raw = []byte(config) }
	}
	hetzner := func(in *Input) { in.Machine.Spec.Provider = v1beta1.ProviderSpec{Hetzner: &v1beta1.HetznerSpec{}} }
	ranges := func(in *Input) { in.Join.NodeAddressRanges = []string{"2001:db8::/32", "192.0.2.0/24"} }
	dualStack := func(in *Input) {
		in.ServiceRanges = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12"), netip.MustParsePrefix("fd00::/108")}
		ranges(in)
	}
	for _, test := range []struct {
		name, profile    string
		edit             func(*Input)
		path, has, lacks string
	}{
		{"SELinux stays", "rhel", nil, settingsPath, "PERMISSIVE=''", ""},
		{"pods are confined", "almalinux", nil, containerdConfig, "enable_selinux = true", ""},
		{"static pods are not", "rhel", func(in *Input) { in.ControlPlane = &ControlPlane{} }, containerdConfig, "", "selinux"},
		{"nor are those of an image that may lack the policy", "rhel", func(in *Input) { in.Machine.Spec.OS.Software = v1beta1.SoftwarePreinstalled }, containerdConfig, "", "selinux"},
		{"a firewall stays", "rhel", nil, settingsPath, "OPEN_FIREWALL='yes'", "firewalld"},
		{"unless it is disabled", "ubuntu", func(in *Input) { in.Profile.Firewall = v1beta1.FirewallDisabled }, settingsPath, "'ufw.service'", "OPEN_FIREWALL='yes'"},
		{"nothing updates itself", "ubuntu", nil, settingsPath, "'apt-daily-upgrade.timer'", ""},
		{"unless that is asked for", "ubuntu", func(in *Input) { in.Machine.Spec.OS.Updates = v1beta1.UpdatesAutomatic }, settingsPath, "HOLD_UPDATES=''", "apt-daily"},
		{"pods get time at a shutdown", "ubuntu", nil, kubelet, `"shutdownGracePeriod":"30s"`, ""},
		{"or as much as is given", "ubuntu", kubeletConfig(`{"shutdownGracePeriod": "0s"}`), kubelet, `"shutdownGracePeriod":"0s"`, "CriticalPods"},
		{"swap is off", "ubuntu", nil, unit, "swapoff", ""},
		{"unless pods may use it", "ubuntu", kubeletConfig(`{"memorySwap": {"swapBehavior": "LimitedSwap"}}`), unit, "", "swapoff"},
		{"and then the kubelet accepts it", "ubuntu", kubeletConfig(`{"memorySwap": {"swapBehavior": "LimitedSwap"}}`), kubelet, `"failSwapOn":false`, ""},
		{"a flag", "ubuntu", func(in *Input) { in.Profile.KubeletFlags = []string{"--v=4"} }, unit, `"--v=4"`, "NODE_IP"},
		{"a private network", "ubuntu", hetzner, unit, `"second"`, ""},
		{"a flag overrules it", "ubuntu", func(in *Input) { hetzner(in); in.Profile.KubeletFlags = []string{"--node-ip=::"} }, unit, "", "NODE_IP"},
		{"so does a cloud-controller-manager", "ubuntu", func(in *Input) { hetzner(in); in.Join.CloudProvider = v1beta1.CloudProviderExternal }, unit, "", "NODE_IP"},
		{"ranges of one family", "ubuntu", ranges, unit, `"192.0.2.0/24"`, "2001:db8"},
		{"ranges of two", "ubuntu", dualStack, unit, "\"192.0.2.0/24\" \\\n  \"2001:db8::/32\"", ""},
		{"IPv6 is forwarded then", "ubuntu", dualStack, sysctlConfig, "net.ipv6.conf.all.forwarding=1", ""},
		{"a static address beside a cloud-controller-manager", "ubuntu", func(in *Input) {
			in.Join.CloudProvider, in.Addresses = v1beta1.CloudProviderExternal, []cloud.StaticAddress{{Address: netip.MustParsePrefix("192.0.2.5/24")}}
		}, unit, `"--node-ip=192.0.2.5"`, ""},
		{"a cloud's registries", "al2023", func(in *Input) {
			in.Profile.ImageCredentialProviders = []v1beta1.ImageCredentialProvider{{Name: v1beta1.CredentialProviderECR}}
		}, credentialProviderConfigPath, `"*.dkr.ecr.*.amazonaws.com"`, ""},
	} {
		in := input(test.profile)
		if test.edit != nil {
			test.edit(&in)
		}
		_, files := render(t, in, cloud.Traits{})
		if got := string(files[test.path]); got == "" || !strings.Contains(got, test.has) || (test.lacks != "" && strings.Contains(got, test.lacks)) {
			t.Errorf("%s: %s is\n%s", test.name, test.path, got)
		}
	}
}
