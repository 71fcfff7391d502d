package vsphere

import (
	"maps"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/internal/provider/internal/nocloud"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// needsPlacing reports whether DRS has to know more of the VM before it chooses a host at power-on.
func needsPlacing(spec *v1beta1.VSphereSpec) bool {
	return spec.VMGroup != "" || spec.AntiAffinityGroup != ""
}

// cloneSpec describes the whole VM, so that no crash leaves one that is half created or untagged.
func cloneSpec(ref cloud.Ref, spec *v1beta1.VSphereSpec, boot cloud.Boot, plan *resolvedSpec) (types.VirtualMachineCloneSpec, error) {
	diskChanges, slots, err := planDisks(plan.devices, spec)
	if err != nil {
		return types.VirtualMachineCloneSpec{}, err
	}
	adapters, err := nocloud.PlanAdapters(ref.Identity, len(plan.networks), boot.Addresses)
	if err != nil {
		return types.VirtualMachineCloneSpec{}, err
	}
	guest, err := guestSettings(ref, boot, adapters)
	if err != nil {
		return types.VirtualMachineCloneSpec{}, err
	}
	marked := ownerTag{ref.Identity, slots, spec.AntiAffinityGroup, clonedUUID(ref.Identity)}.String()
	// The CSI driver finds a volume by its disk's UUID.
	settings := map[string]string{"disk.EnableUUID": "TRUE"}
	maps.Copy(settings, spec.ExtraConfig)
	maps.Copy(settings, guest)
	settings[ownerTagKey] = marked

	config := &types.VirtualMachineConfigSpec{
		Annotation: notePrefix + marked, InstanceUuid: clonedUUID(ref.Identity), NumCPUs: spec.CPUs,
		ExtraConfig:  object.OptionValueListFromMap(settings),
		DeviceChange: slices.Concat(diskChanges, adapterChanges(plan, adapters), pciChanges(spec.PCIDevices)),
		// With an OVF environment, cloud-init and Ignition would read that in place of guestinfo.
		VAppConfigRemoved: new(true),
	}
	if spec.CoresPerSocket > 0 {
		config.NumCoresPerSocket = &spec.CoresPerSocket
	} else if plan.coresPerSocket > 0 && spec.CPUs%plan.coresPerSocket != 0 {
		config.NumCoresPerSocket = new(int32(1))
	}
	if spec.Memory != nil {
		config.MemoryMB = spec.Memory.Value() >> 20
	}
	if len(spec.PCIDevices) > 0 {
		config.MemoryReservationLockedToMax = new(true)
	}
	move := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing
	if plan.snapshot != nil {
		move = types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking
	}
	clone := types.VirtualMachineCloneSpec{
		Location: types.VirtualMachineRelocateSpec{Folder: new(plan.folder.Reference()), Pool: &plan.pool, Datastore: plan.datastore, DiskMoveType: string(move)},
		Config:   config, Snapshot: plan.snapshot, PowerOn: !needsPlacing(spec),
	}
	applyStoragePolicy(&clone, plan)
	return clone, nil
}

func adapterChanges(plan *resolvedSpec, adapters []nocloud.Adapter) []types.BaseVirtualDeviceConfigSpec {
	if len(adapters) == 0 {
		return nil
	}
	var changes []types.BaseVirtualDeviceConfigSpec
	for _, old := range plan.devices.SelectByType((*types.VirtualEthernetCard)(nil)) {
		changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationRemove, Device: old})
	}
	for i, adapter := range adapters {
		card := &types.VirtualVmxnet3{}
		card.Key, card.Backing = int32(-300-i), plan.networks[i]
		card.Connectable = &types.VirtualDeviceConnectInfo{StartConnected: true}
		card.AddressType = string(types.VirtualEthernetCardMacTypeGenerated)
		if adapter.MAC != "" {
			card.AddressType, card.MacAddress = string(types.VirtualEthernetCardMacTypeManual), adapter.MAC
		}
		changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: card})
	}
	return changes
}

func pciChanges(devices []v1beta1.VSpherePCIDevice) []types.BaseVirtualDeviceConfigSpec {
	var changes []types.BaseVirtualDeviceConfigSpec
	for i, wanted := range devices {
		device := &types.VirtualPCIPassthrough{}
		device.Key, device.Backing = int32(-400-i), &types.VirtualPCIPassthroughVmiopBackingInfo{Vgpu: wanted.VGPUProfile}
		if wanted.VGPUProfile == "" {
			device.Backing = &types.VirtualPCIPassthroughDynamicBackingInfo{
				AllowedDevice: []types.VirtualPCIPassthroughAllowedDevice{{VendorId: wanted.VendorID, DeviceId: wanted.DeviceID}},
			}
		}
		changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: device})
	}
	return changes
}
