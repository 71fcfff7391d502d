package registry

import (
	"strings"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestALongNameIsCutToWhatTheCloudTakes(t *testing.T) {
	for want, provider := range map[int]v1beta1.ProviderSpec{63: {VSphere: &v1beta1.VSphereSpec{}}, 47: {PowerVS: &v1beta1.PowerVSSpec{}}} {
		spec := &v1beta1.MachineSpec{Key: "key", Provider: provider}
		name := instanceName(strings.Repeat("a", 100), spec)
		if again := instanceName(name, spec); len(name) != want || again != name {
			t.Errorf("got %q, and of that %q; want %d characters", name, again, want)
		}
	}
}

// Linode's cloud-controller-manager finds a new Node's instance by its label, and makes the label the Node's host
// name: linode/linode-cloud-controller-manager, cloud/linode/services/instances.go.
func TestHyphensInARowBecomeOneWhereTheCloudForbidsThem(t *testing.T) {
	for want, provider := range map[string]v1beta1.ProviderSpec{"eu--web---": {VSphere: &v1beta1.VSphereSpec{}}, "eu-web-": {Linode: &v1beta1.LinodeSpec{}}} {
		spec := &v1beta1.MachineSpec{Key: "key", Provider: provider}
		name := instanceName("eu--web---a", spec)
		if again := instanceName(name, spec); !strings.HasPrefix(name, want+"a-") || again != name {
			t.Errorf("got %q, and of that %q; want it to start with %sa-", name, again, want)
		}
	}
}
