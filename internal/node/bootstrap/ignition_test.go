package bootstrap

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestInterfaceMatch(t *testing.T) {
	vsphere := func(networks int) v1beta1.ProviderSpec {
		return v1beta1.ProviderSpec{VSphere: &v1beta1.VSphereSpec{Networks: make([]v1beta1.VSphereNetwork, networks)}}
	}
	external := func(networks int) v1beta1.ProviderSpec {
		return v1beta1.ProviderSpec{External: &v1beta1.ExternalSpec{Name: "cloud.example.com", Networks: make([]v1beta1.ExternalNetwork, networks)}}
	}
	for want, provider := range map[string]v1beta1.ProviderSpec{
		"Driver=vmxnet3 e1000 e1000e": vsphere(1), "PermanentMACAddress=" + cloud.Identity{Installation: "lab", Key: "key"}.MAC(1): vsphere(2), "Name=eth0 eno* enp* ens*": external(1), "Name=eth1": external(2),
	} {
		in := Input{Installation: "lab", Machine: &v1beta1.Machine{Spec: v1beta1.MachineSpec{Key: "key", Provider: provider}}}
		if got := in.interfaceMatch(len(provider.IPPools()) - 1); got != want {
			t.Errorf("the last interface is matched by %q, want %q", got, want)
		}
	}
}
