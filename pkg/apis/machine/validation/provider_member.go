package validation

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// validateProviderMember checks the fields of the member that is set. The members leave it to the
// caller to require an image, since a BootImage may supply it.
func validateProviderMember(p *v1beta1.ProviderSpec, path *field.Path) field.ErrorList {
	switch {
	case p.External != nil:
		return validateExternal(p.External, path.Child("external"))
	case p.VSphere != nil:
		return validateVSphere(p.VSphere, path.Child("vsphere"))
	case p.OpenStack != nil:
		return validateOpenStack(p.OpenStack, path.Child("openstack"))
	case p.Azure != nil:
		return validateAzure(p.Azure, path.Child("azure"))
	case p.AzureStackHub != nil:
		return validateAzureStackHub(p.AzureStackHub, path.Child("azureStackHub"))
	case p.AWS != nil:
		return validateAWS(p.AWS, path.Child("aws"))
	case p.GCP != nil:
		return validateGCP(p.GCP, path.Child("gcp"))
	case p.Nutanix != nil:
		return validateNutanix(p.Nutanix, path.Child("nutanix"))
	case p.IBMCloud != nil:
		return validateIBMCloud(p.IBMCloud, path.Child("ibmCloud"))
	case p.PowerVS != nil:
		return validatePowerVS(p.PowerVS, path.Child("powerVS"))
	case p.Alibaba != nil:
		return validateAlibaba(p.Alibaba, path.Child("alibaba"))
	case p.DigitalOcean != nil:
		return validateDigitalOcean(p.DigitalOcean, path.Child("digitalOcean"))
	case p.Hetzner != nil:
		return validateHetzner(p.Hetzner, path.Child("hetzner"))
	case p.KubeVirt != nil:
		return validateKubeVirt(p.KubeVirt, path.Child("kubeVirt"))
	case p.Linode != nil:
		return validateLinode(p.Linode, path.Child("linode"))
	case p.OpenNebula != nil:
		return validateOpenNebula(p.OpenNebula, path.Child("openNebula"))
	case p.CloudDirector != nil:
		return validateCloudDirector(p.CloudDirector, path.Child("cloudDirector"))
	case p.Vultr != nil:
		return validateVultr(p.Vultr, path.Child("vultr"))
	case p.Libvirt != nil:
		return validateLibvirt(p.Libvirt, path.Child("libvirt"))
	case p.BareMetal != nil:
		return validateBareMetal(p.BareMetal, path.Child("bareMetal"))
	case p.UserProvisioned != nil:
		return validateUserProvisioned(p.UserProvisioned, path.Child("userProvisioned"))
	case p.Simulated != nil:
		return validateSimulated(p.Simulated, path.Child("simulated"))
	}
	return nil
}

// accountProtocol checks what depends on how an account's provider is reached, and returns the check for its URLs.
func (c *checker) accountProtocol(spec *v1beta1.CloudAccountSpec) func(*field.Path, string) {
	if spec.Provider == "libvirt" {
		c.forbid(spec.ProxyURL != "", specPath.Child("proxyURL"), "libvirt is not reached through a proxy")
		return c.libvirtURI
	}
	return func(path *field.Path, value string) { c.endpoint(path, value, "https", "http") }
}
