package machine

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestANodeGetsTheLabelsByWhichItsCloudControllerFindsIt(t *testing.T) {
	for _, c := range []struct {
		provider    v1beta1.ProviderSpec
		label, want string
	}{
		{v1beta1.ProviderSpec{Azure: &v1beta1.AzureSpec{ResourceGroup: "Nodes"}}, v1beta1.AzureResourceGroupLabel, "Nodes"},
		{v1beta1.ProviderSpec{Azure: &v1beta1.AzureSpec{ResourceGroup: "nodes(old)"}}, v1beta1.AzureResourceGroupLabel, ""},
		{v1beta1.ProviderSpec{Vultr: &v1beta1.VultrSpec{PhysicalMachine: true}}, v1beta1.VultrBareMetalLabel, "true"},
		{v1beta1.ProviderSpec{Vultr: &v1beta1.VultrSpec{}}, v1beta1.VultrBareMetalLabel, ""},
	} {
		node, _ := withSettings(&corev1.Node{}, &v1beta1.Machine{Spec: v1beta1.MachineSpec{Provider: c.provider}})
		if got := node.Labels[c.label]; got != c.want {
			t.Errorf("%s is %q, want %q", c.label, got, c.want)
		}
	}
}
