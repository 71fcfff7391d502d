package v1beta1

import "k8s.io/apimachinery/pkg/api/validate/content"

// CloudControllerLabels returns the labels without which the cloud-controller-manager may not find a Node's instance.
func (p *ProviderSpec) CloudControllerLabels() map[string]string {
	switch {
	case p.Azure != nil && len(content.IsLabelValue(p.Azure.ResourceGroup)) == 0:
		return map[string]string{AzureResourceGroupLabel: p.Azure.ResourceGroup}
	case p.Vultr != nil && p.Vultr.PhysicalMachine:
		return map[string]string{VultrBareMetalLabel: "true"}
	}
	return nil
}
