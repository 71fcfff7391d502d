package validation

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	libvirtName     = newTextFormat(`[^/\p{Cc}]{1,255}`, "a name of at most 255 characters, not a path")
	libvirtBridge   = newTextFormat(`[a-zA-Z0-9_.-]{1,15}`, "the name of a network interface")
	libvirtCPUModel = newTextFormat(`[a-zA-Z0-9_.-]{1,64}`, "the name of a CPU model, such as Skylake-Server")
	// A disk's name is its serial number, of which virtio has room for 20 characters.
	libvirtDiskName = newTextFormat(`[a-z0-9]([a-z0-9-]{0,18}[a-z0-9])?`, "a DNS label of at most 20 characters")
)

func validateLibvirt(spec *v1beta1.LibvirtSpec, path *field.Path) field.ErrorList {
	var c checker
	libvirtName.check(&c, path.Child("host"), spec.Host)
	libvirtName.check(&c, path.Child("storagePool"), spec.StoragePool)
	libvirtName.check(&c, path.Child("baseVolume"), spec.BaseVolume)
	c.forbid(strings.HasPrefix(spec.BaseVolume, v1beta1.LibvirtVolumePrefix), path.Child("baseVolume"),
		"the prefix "+v1beta1.LibvirtVolumePrefix+" is reserved for the volumes of machines")
	c.size(path, "cpus", spec.CPUs, spec.Memory)
	c.multipleOf(path.Child("diskSize"), spec.DiskSize, "1Mi")

	c.maxItems(path.Child("dataDisks"), len(spec.DataDisks), 20)
	names := map[string]bool{}
	for i, disk := range spec.DataDisks {
		at := path.Child("dataDisks").Index(i)
		libvirtDiskName.require(&c, at.Child("name"), disk.Name)
		c.distinct(at.Child("name"), disk.Name, names)
		c.multipleOf(at.Child("size"), &disk.Size, "1Mi")
	}

	c.maxItems(path.Child("networks"), len(spec.Networks), 10)
	for i, network := range spec.Networks {
		at := path.Child("networks").Index(i)
		c.exactlyOne(at, "network and bridge", network.Network != "", network.Bridge != "")
		libvirtName.check(&c, at.Child("network"), network.Network)
		libvirtBridge.check(&c, at.Child("bridge"), network.Bridge)
		c.ipPools(at.Child("ipPools"), network.IPPools)
	}

	c.add(oneOf(path.Child("firmware"), spec.Firmware, v1beta1.LibvirtBIOS, v1beta1.LibvirtUEFI)...)
	c.add(oneOf(path.Child("cpuMode"), spec.CPUMode, v1beta1.LibvirtHostPassthrough, v1beta1.LibvirtHostModel, v1beta1.LibvirtCustomCPU)...)
	c.check((spec.CPUMode == v1beta1.LibvirtCustomCPU) == (spec.CPUModel != ""), path.Child("cpuModel"), spec.CPUModel, "cpuModel and cpuMode Custom must be given together")
	libvirtCPUModel.check(&c, path.Child("cpuModel"), spec.CPUModel)
	c.add(oneOf(path.Child("domainType"), spec.DomainType, v1beta1.LibvirtKVM, v1beta1.LibvirtQEMU)...)
	return c.errs
}

// libvirtURI checks an optional endpoint of a hypervisor.
func (c *checker) libvirtURI(path *field.Path, value string) {
	if _, err := v1beta1.ParseLibvirtURI(value); value != "" && err != nil {
		c.add(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
}
