package vsphere

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// disksOf returns the disks in the order of their keys, which puts the system disk first.
func disksOf(devices object.VirtualDeviceList) []*types.VirtualDisk {
	var disks []*types.VirtualDisk
	for _, device := range devices {
		if disk, ok := device.(*types.VirtualDisk); ok {
			disks = append(disks, disk)
		}
	}
	slices.SortFunc(disks, func(a, b *types.VirtualDisk) int { return cmp.Compare(a.Key, b.Key) })
	return disks
}

// slotOf names where a disk is attached, such as scsi0.1. That is known before the clone, and outlasts moves.
func slotOf(devices object.VirtualDeviceList, disk *types.VirtualDisk) string {
	controller, ok := devices.FindByKey(disk.ControllerKey).(types.BaseVirtualController)
	if !ok || disk.UnitNumber == nil {
		return ""
	}
	bus := "ide"
	switch controller.(type) {
	case types.BaseVirtualSCSIController:
		bus = "scsi"
	case types.BaseVirtualSATAController:
		bus = "sata"
	case *types.VirtualNVMEController:
		bus = "nvme"
	}
	return fmt.Sprintf("%s%d.%d", bus, controller.GetVirtualController().BusNumber, *disk.UnitNumber)
}

// mayBeOwn reports whether a disk is a plain file in the VM's directory. A CSI volume is a first-class
// disk, and an in-tree one lives elsewhere. In doubt a disk is kept.
func mayBeOwn(vm *vm, disk *types.VirtualDisk) bool {
	if disk.VDiskId != nil && disk.VDiskId.Id != "" {
		return false
	}
	switch backing := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		return directoryOf(backing.FileName) == directoryOf(vm.configFile)
	case *types.VirtualDiskSeSparseBackingInfo:
		return directoryOf(backing.FileName) == directoryOf(vm.configFile)
	}
	return false
}

// directoryOf leaves out the datastore, as Storage DRS may spread a VM's disks over several.
func directoryOf(file string) string {
	var parsed object.DatastorePath
	parsed.FromString(file)
	return path.Dir(parsed.Path)
}

// foreignDisks returns the disks that must outlive the VM.
func foreignDisks(vm *vm) []*types.VirtualDisk {
	return slices.DeleteFunc(disksOf(vm.devices), func(disk *types.VirtualDisk) bool {
		slot := slotOf(vm.devices, disk)
		return slot != "" && slices.Contains(vm.disks, slot) && mayBeOwn(vm, disk)
	})
}

// adoptableDisks returns the slots of the first disks that may be the VM's own, up to a limit.
func adoptableDisks(vm *vm, limit int) []string {
	var slots []string
	for _, disk := range disksOf(vm.devices) {
		if len(slots) < limit && mayBeOwn(vm, disk) {
			slots = append(slots, slotOf(vm.devices, disk))
		}
	}
	return slots
}

// planDisks returns the changes that give a clone of these devices its disks, and the slots of them all.
func planDisks(template object.VirtualDeviceList, spec *v1beta1.VSphereSpec) (changes []types.BaseVirtualDeviceConfigSpec, slots []string, err error) {
	disks := disksOf(template)
	if len(disks) == 0 {
		return nil, nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.template: %s has no disk", spec.Template)
	}
	if size, has := spec.DiskSize, capacityOf(disks[0]); size != nil && size.Value() < has {
		return nil, nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.diskSize: %s is less than the template's %s", size, resource.NewQuantity(has, resource.BinarySI))
	} else if size != nil && size.Value() > has {
		grown := *disks[0]
		grown.CapacityInBytes, grown.CapacityInKB = size.Value(), size.Value()>>10
		changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationEdit, Device: &grown})
	}

	devices := slices.Clone(template)
	for i, wanted := range spec.DataDisks {
		controller, unit, found := freeSlot(devices)
		if !found {
			added, err := devices.CreateSCSIController("pvscsi")
			if err != nil || added.(types.BaseVirtualController).GetVirtualController().BusNumber < 0 {
				return nil, nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.dataDisks[%d]: the template has no free SCSI slot", i)
			}
			controller, unit = int32(-100-i), 0
			added.GetVirtualDevice().Key = controller
			devices = append(devices, added)
			changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: added})
		}
		disk := &types.VirtualDisk{
			CapacityInBytes: wanted.Size.Value(), CapacityInKB: wanted.Size.Value() >> 10,
			VirtualDevice: types.VirtualDevice{Key: int32(-200 - i), ControllerKey: controller, UnitNumber: &unit, Backing: &types.VirtualDiskFlatVer2BackingInfo{
				DiskMode:        string(types.VirtualDiskModePersistent),
				ThinProvisioned: new(wanted.ProvisioningMode == v1beta1.VSphereThin),
				EagerlyScrub:    new(wanted.ProvisioningMode == v1beta1.VSphereEagerlyZeroed),
			}},
		}
		devices, disks = append(devices, disk), append(disks, disk)
		changes = append(changes, &types.VirtualDeviceConfigSpec{
			Operation: types.VirtualDeviceConfigSpecOperationAdd, FileOperation: types.VirtualDeviceConfigSpecFileOperationCreate, Device: disk,
		})
	}
	for _, disk := range disks {
		slots = append(slots, slotOf(devices, disk))
	}
	return changes, slots, nil
}

func capacityOf(disk *types.VirtualDisk) int64 {
	return max(disk.CapacityInBytes, disk.CapacityInKB<<10)
}

// freeSlot finds a SCSI unit that nothing uses. A controller has sixteen, of which it takes one itself.
func freeSlot(devices object.VirtualDeviceList) (controllerKey, unit int32, found bool) {
	for _, device := range devices {
		scsi, ok := device.(types.BaseVirtualSCSIController)
		if !ok {
			continue
		}
		controller := scsi.GetVirtualSCSIController()
		for unit := range int32(16) {
			taken := slices.ContainsFunc(devices, func(other types.BaseVirtualDevice) bool {
				on := other.GetVirtualDevice()
				return on.ControllerKey == controller.Key && on.UnitNumber != nil && *on.UnitNumber == unit
			})
			if !taken && unit != cmp.Or(controller.ScsiCtlrUnitNumber, 7) {
				return controller.Key, unit, true
			}
		}
	}
	return 0, 0, false
}
