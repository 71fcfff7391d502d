package validation

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// vSphereOwnSettings are the prefixes of the advanced settings that carry a VM's identity and user data.
var vSphereOwnSettings = []string{"remuda", "guestinfo.userdata", "guestinfo.metadata", "guestinfo.ignition.", "guestinfo.afterburn.", "uuid.", "vc.uuid"}

func validateVSphere(spec *v1beta1.VSphereSpec, path *field.Path) field.ErrorList {
	var c checker
	c.required(path.Child("datacenter"), spec.Datacenter)
	c.forbid(spec.Datastore != "" && spec.DatastoreCluster != "", path.Child("datastoreCluster"), "give only one of datastore and datastoreCluster")
	c.forbid(spec.StoragePolicy != "" && spec.Datastore == "", path.Child("storagePolicy"), "also name a datastore that can meet the policy")

	linked := spec.CloneMode == v1beta1.VSphereLinkedClone
	c.add(oneOf(path.Child("cloneMode"), spec.CloneMode, v1beta1.VSphereFullClone, v1beta1.VSphereLinkedClone)...)
	c.forbid(spec.Snapshot != "" && !linked, path.Child("snapshot"), "needs cloneMode Linked")
	c.forbid(spec.DiskSize != nil && linked, path.Child("diskSize"), "the disk of a linked clone cannot grow")

	c.vmwareSize(path, spec.CPUs, spec.CoresPerSocket, spec.Memory, spec.DiskSize)

	c.maxItems(path.Child("dataDisks"), len(spec.DataDisks), 29)
	names := map[string]bool{}
	for i, disk := range spec.DataDisks {
		at := path.Child("dataDisks").Index(i)
		c.required(at.Child("name"), disk.Name)
		c.distinct(at.Child("name"), disk.Name, names)
		c.multipleOf(at.Child("size"), &disk.Size, "1Mi")
		c.add(oneOf(at.Child("provisioningMode"), disk.ProvisioningMode, v1beta1.VSphereThin, v1beta1.VSphereThick, v1beta1.VSphereEagerlyZeroed)...)
	}

	c.maxItems(path.Child("networks"), len(spec.Networks), 10)
	for i, network := range spec.Networks {
		at := path.Child("networks").Index(i)
		c.required(at.Child("name"), network.Name)
		c.ipPools(at.Child("ipPools"), network.IPPools)
	}

	c.maxItems(path.Child("pciDevices"), len(spec.PCIDevices), 64)
	for i, device := range spec.PCIDevices {
		at := path.Child("pciDevices").Index(i)
		c.exactlyOne(at, "vgpuProfile and vendorID", device.VGPUProfile != "", device.VendorID != 0)
		c.check((device.VendorID == 0) == (device.DeviceID == 0), at.Child("deviceID"), device.DeviceID, "vendorID and deviceID must be given together")
		c.between(at.Child("vendorID"), device.VendorID, 1, 0xffff)
		c.between(at.Child("deviceID"), device.DeviceID, 1, 0xffff)
	}

	for _, key := range slices.Sorted(maps.Keys(spec.ExtraConfig)) {
		own := slices.ContainsFunc(vSphereOwnSettings, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
		c.forbid(own, path.Child("extraConfig").Key(key), "this setting is Remuda's own")
		c.check(key != "", path.Child("extraConfig"), key, "a key may not be empty")
	}
	for i, id := range spec.TagIDs {
		c.check(strings.HasPrefix(id, "urn:vmomi:InventoryServiceTag:"), path.Child("tagIDs").Index(i), id, "must be a tag's URN, urn:vmomi:InventoryServiceTag:<uuid>:GLOBAL")
	}
	if group := spec.AntiAffinityGroup; group != "" {
		c.check(len(utilvalidation.IsDNS1123Label(group)) == 0, path.Child("antiAffinityGroup"), group, "must be a DNS label")
	}
	return c.errs
}

func (c *checker) vmwareSize(path *field.Path, cpus, coresPerSocket int32, memory, diskSize *resource.Quantity) {
	c.between(path.Child("cpus"), cpus, 1, 960)
	c.between(path.Child("coresPerSocket"), coresPerSocket, 1, 960)
	c.check(coresPerSocket <= 0 || cpus%coresPerSocket == 0, path.Child("coresPerSocket"), coresPerSocket, "must divide cpus")
	c.multipleOf(path.Child("memory"), memory, "4Mi")
	c.multipleOf(path.Child("diskSize"), diskSize, "1Mi")
}

// ipPools checks the names of the IPPools of one network adapter.
func (c *checker) ipPools(path *field.Path, pools []string) {
	for i, pool := range pools {
		c.check(len(utilvalidation.IsDNS1123Subdomain(pool)) == 0, path.Index(i), pool, "must be the name of an IPPool")
		if slices.Contains(pools[:i], pool) {
			c.add(field.Duplicate(path.Index(i), pool))
		}
	}
}
