package validation

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func validateNutanix(spec *v1beta1.NutanixSpec, path *field.Path) field.ErrorList {
	var c checker
	spec = v1beta1.WithDefaults(spec)
	c.required(path.Child("cluster"), spec.Cluster)
	c.someNames(path.Child("subnets"), spec.Subnets, 32)
	c.size(path, "vcpuSockets", spec.VCPUSockets, spec.Memory)
	c.between(path.Child("vcpusPerSocket"), spec.VCPUsPerSocket, 1, 1024)
	c.multipleOf(path.Child("systemDiskSize"), spec.SystemDiskSize, "1Mi")
	c.add(oneOf(path.Child("bootType"), spec.BootType, v1beta1.NutanixBootLegacy, v1beta1.NutanixBootUEFI, v1beta1.NutanixBootSecure)...)

	c.maxItems(path.Child("dataDisks"), len(spec.DataDisks), 255)
	taken := map[string]bool{"SCSI.0": true}
	for i, disk := range spec.DataDisks {
		at := path.Child("dataDisks").Index(i)
		c.multipleOf(at.Child("size"), disk.Size, "1Mi")
		c.add(oneOf(at.Child("deviceType"), disk.DeviceType, v1beta1.NutanixDeviceDisk, v1beta1.NutanixDeviceCDROM)...)
		adapters := []v1beta1.NutanixAdapter{v1beta1.NutanixAdapterSATA, v1beta1.NutanixAdapterIDE}
		if disk.DeviceType != v1beta1.NutanixDeviceCDROM {
			adapters = append([]v1beta1.NutanixAdapter{v1beta1.NutanixAdapterSCSI, v1beta1.NutanixAdapterPCI}, adapters...)
			if disk.Size == nil && disk.Image == "" {
				c.add(field.Required(at.Child("size"), "a disk needs a size or an image"))
			}
		}
		c.add(oneOf(at.Child("adapter"), disk.Adapter, adapters...)...)
		c.forbid(disk.Adapter == v1beta1.NutanixAdapterIDE && spec.BootType == v1beta1.NutanixBootSecure, at.Child("adapter"), "SecureBoot has no IDE bus")
		if index := disk.DeviceIndex; index != nil {
			c.between(at.Child("deviceIndex"), *index, 0, 255)
			c.distinct(at.Child("deviceIndex"), fmt.Sprintf("%s.%d", disk.Adapter, *index), taken)
		}
		resourceUUID.check(&c, at.Child("storageContainerUUID"), disk.StorageContainerUUID)
	}
	for i, gpu := range spec.GPUs {
		c.exactlyOne(path.Child("gpus").Index(i), "name and deviceID", gpu.Name != "", gpu.DeviceID != 0)
	}
	for i, category := range spec.Categories {
		at := path.Child("categories").Index(i)
		c.required(at.Child("key"), category.Key)
		c.required(at.Child("value"), category.Value)
		c.forbid(strings.HasPrefix(strings.ToLower(category.Key), "remuda-"), at.Child("key"), "the prefix remuda- is reserved")
	}
	return c.errs
}

// size checks the CPUs and memory of a cloud that has no instance types and no defaults.
func (c *checker) size(path *field.Path, cpusField string, cpus int32, memory *resource.Quantity) {
	c.check(1 <= cpus && cpus <= 1024, path.Child(cpusField), cpus, "must be between 1 and 1024")
	if memory == nil {
		c.add(field.Required(path.Child("memory"), ""))
	}
	c.multipleOf(path.Child("memory"), memory, "1Mi")
}

// someNames checks a list that needs at least one name.
func (c *checker) someNames(path *field.Path, names []string, limit int) {
	if len(names) == 0 {
		c.add(field.Required(path, ""))
	}
	c.maxItems(path, len(names), limit)
	for i, name := range names {
		c.required(path.Index(i), name)
	}
}
