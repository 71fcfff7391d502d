package vsphere

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	vmType = "VirtualMachine"
	// ownerTagKey is the advanced setting that contains a VM's owner tag. A guest can write only those that start with guestinfo.
	ownerTagKey = "remuda.instance"
	// ownerTagPath reads that one setting. The others contain every VM's user data.
	ownerTagPath = `config.extraConfig["` + ownerTagKey + `"]`
	// notePrefix starts a copy of the owner tag in the VM's notes, which vCenter still has when it cannot read the VM's files.
	notePrefix = "Managed by Remuda: "
)

var (
	statePaths    = []string{"name", ownerTagPath, "config.uuid", "config.instanceUuid", "config.template", "runtime.powerState", "runtime.connectionState", "guest.net", "guest.ipAddress"}
	hardwarePaths = slices.Concat(statePaths, []string{"config.hardware.device", "config.files.vmPathName", "config.annotation"})
)

// ownerTag is what Remuda records on a VM. Its encoding is a stored format.
type ownerTag struct {
	cloud.Identity
	// disks are the slots of the disks that are deleted with the VM.
	disks []string
	// antiAffinity is the VM's anti-affinity group, within its namespace.
	antiAffinity string
	// taggedUUID is the instance UUID of the VM that the tag was written to. The tags of v0.1.0 have none.
	taggedUUID string
}

func (t ownerTag) String() string {
	values := url.Values{"disk": t.disks}
	for key, value := range t.Tags() {
		values.Set(key, value)
	}
	if t.antiAffinity != "" {
		values.Set("anti-affinity", t.antiAffinity)
	}
	if t.taggedUUID != "" {
		values.Set("instance-uuid", t.taggedUUID)
	}
	return values.Encode()
}

func parseMark(text string) ownerTag {
	// What does not parse has no key, and so is nobody's.
	values, _ := url.ParseQuery(text)
	tags := map[string]string{}
	for key := range values {
		tags[key] = values.Get(key)
	}
	return ownerTag{cloud.IdentityOf(tags), values["disk"], values.Get("anti-affinity"), values.Get("instance-uuid")}
}

// vm is one reading of a VM.
type vm struct {
	ownerTag
	ref        moref
	name, uuid string
	template   bool
	power      types.VirtualMachinePowerState
	connection types.VirtualMachineConnectionState
	addresses  []netip.Addr
	// instanceUUID is vCenter's own, where uuid is the BIOS's.
	instanceUUID string
	// replica is set only in a List call.
	replica bool
	// devices, configFile and notes are only in a reading of the hardware.
	devices           object.VirtualDeviceList
	configFile, notes string
}

func vmOf(content types.ObjectContent) *vm {
	text, _ := propertyOf[types.OptionValue](content, ownerTagPath).Value.(string)
	return &vm{
		ownerTag:     parseMark(text),
		ref:          content.Obj,
		name:         propertyOf[string](content, "name"),
		uuid:         strings.ToLower(propertyOf[string](content, "config.uuid")),
		instanceUUID: strings.ToLower(propertyOf[string](content, "config.instanceUuid")),
		template:     propertyOf[bool](content, "config.template"),
		power:        propertyOf[types.VirtualMachinePowerState](content, "runtime.powerState"),
		connection:   propertyOf[types.VirtualMachineConnectionState](content, "runtime.connectionState"),
		addresses:    addressesOf(propertyOf[types.ArrayOfGuestNicInfo](content, "guest.net").GuestNicInfo, propertyOf[string](content, "guest.ipAddress")),
		devices:      propertyOf[types.ArrayOfVirtualDevice](content, "config.hardware.device").VirtualDevice,
		configFile:   propertyOf[string](content, "config.files.vmPathName"),
		notes:        propertyOf[string](content, "config.annotation"),
	}
}

// addressesOf leaves out the interfaces that are no virtual adapter, such as a pod network's. A bond, a VLAN or a
// bridge on an adapter has its MAC address. Some tools report only the primary address.
func addressesOf(nics []types.GuestNicInfo, primary string) []netip.Addr {
	adapters := slices.DeleteFunc(slices.Clone(nics), func(nic types.GuestNicInfo) bool { return nic.DeviceConfigId <= 0 })
	slices.SortStableFunc(adapters, func(a, b types.GuestNicInfo) int { return int(a.DeviceConfigId - b.DeviceConfigId) })
	var addresses, anywhere []netip.Addr
	for _, adapter := range adapters {
		own := reportedBy(adapter)
		for _, nic := range nics {
			if nic.MacAddress != "" && strings.EqualFold(nic.MacAddress, adapter.MacAddress) {
				own = append(own, reportedBy(nic)...)
			}
		}
		slices.SortFunc(own, netip.Addr.Compare)
		addresses = append(addresses, slices.DeleteFunc(slices.Compact(own), func(address netip.Addr) bool { return slices.Contains(addresses, address) })...)
	}
	for _, nic := range nics {
		anywhere = append(anywhere, reportedBy(nic)...)
	}
	if address, err := netip.ParseAddr(primary); err == nil && address.IsGlobalUnicast() && !slices.Contains(anywhere, address) {
		addresses = append(addresses, address)
	}
	return addresses
}

// reportedBy reads both ipConfig and the deprecated ipAddress.
func reportedBy(nic types.GuestNicInfo) (addresses []netip.Addr) {
	texts := slices.Clone(nic.IpAddress)
	for _, configured := range ptr.Deref(nic.IpConfig, types.NetIpConfigInfo{}).IpAddress {
		texts = append(texts, configured.IpAddress)
	}
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (v *vm) providerID() string { return providerIDPrefix + v.uuid }

// belongsTo reports whether the VM has the owner tag and the BIOS UUID of ref, as a replica may too.
func (v *vm) belongsTo(ref cloud.Ref) bool {
	return !v.template && ref.Owns(v.Tags()) && (ref.ProviderID == "" || strings.EqualFold(ref.ProviderID, v.providerID()))
}

func (v *vm) state() v1beta1.InstanceState {
	switch {
	case v.connection != types.VirtualMachineConnectionStateConnected || v.power == "":
		return v1beta1.InstanceUnknown
	case v.power == types.VirtualMachinePowerStatePoweredOn:
		return v1beta1.InstanceRunning
	}
	return v1beta1.InstanceStopped
}

// reachable returns an error if vCenter cannot act on the VM.
func (v *vm) reachable() error {
	if v.state() == v1beta1.InstanceUnknown {
		return fmt.Errorf("VM %s is %s in vCenter: restore its host and datastore, or remove it from the inventory", v.name, v.connection)
	}
	return nil
}

func (v *vm) instance() *cloud.Instance {
	instance := &cloud.Instance{Identity: v.Identity, ID: v.ref.Value, ProviderID: v.providerID(), Name: v.name, State: v.state()}
	for _, address := range v.addresses {
		instance.Addresses = append(instance.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address.String()})
	}
	instance.Addresses = append(instance.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: v.name})
	return instance
}
