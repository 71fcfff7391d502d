package bootstrap

import (
	"regexp"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestTheGuestAgentIsStartedWhereOnlyItKnowsTheAddress(t *testing.T) {
	const stubs = `has() { :; }; dpkg-query() { :; }; apt-get() { :; }; systemctl() { echo "$*"; }` + "\n"
	function := regexp.MustCompile(`(?ms)^install_packages\(\) \{.*?^\}\n`).FindString(bootstrapSource)
	for _, test := range []struct {
		network v1beta1.LibvirtNetwork
		want    string
	}{
		{v1beta1.LibvirtNetwork{Bridge: "br0"}, "start --no-block qemu-guest-agent\n"},
		{v1beta1.LibvirtNetwork{Bridge: "br0", IPPools: []string{"lan"}}, ""},
		{v1beta1.LibvirtNetwork{Network: "default"}, ""},
	} {
		in := input(v1beta1.ProfileDebian)
		in.Machine.Spec.Provider = v1beta1.ProviderSpec{Libvirt: &v1beta1.LibvirtSpec{Networks: []v1beta1.LibvirtNetwork{test.network}}}
		script := stubs + function + "PACKAGES=(" + strings.Join(in.packages(), " ") + "); install_packages"
		if output, err := tool(t, "bash", "-euc", script).CombinedOutput(); err != nil || string(output) != test.want {
			t.Errorf("%+v: got %q, %v; want %q", test.network, output, err, test.want)
		}
	}
}
