package vsphere

import (
	"cmp"
	"fmt"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// A replica has the owner tag of its original, and may have its BIOS UUID. It cannot have its instance UUID, which vCenter
// keeps unique (see VirtualMachineConfigSpec.instanceUuid). vCenter may also give a new one to a VM that is registered
// again, so another instance UUID alone is a reason to leave a VM as it is, and not to count it as gone.

// clonedUUID is the instance UUID that a clone is given.
func clonedUUID(id cloud.Identity) string { return id.UUID("instance") }

// original reports whether the VM is certainly the one that its owner tag was written to.
func (v *vm) original() bool { return v.instanceUUID == cmp.Or(v.taggedUUID, clonedUUID(v.Identity)) }

// mayBeInstanceOf leaves out the VMs that are certainly copies. An orphan is whichever VM its remover has named.
func (v *vm) mayBeInstanceOf(ref cloud.Ref) bool {
	anotherUUID := v.taggedUUID != "" && v.instanceUUID != "" && !v.original()
	copied := v.replica || (anotherUUID && v.name != ref.Name)
	return v.belongsTo(ref) && (ref.Config == nil || !copied)
}

// certainlyInstanceOf returns an error for a VM that must be neither started nor destroyed. An owner tag without an
// instance UUID may be that of an adopted VM, which only its name can confirm.
func (v *vm) certainlyInstanceOf(ref cloud.Ref) error {
	if ref.Config == nil || v.original() || (v.taggedUUID == "" && v.name == ref.Name) {
		return nil
	}
	remedy := "start or delete it yourself"
	if v.taggedUUID == "" {
		remedy = "rename it to " + ref.Name
	}
	return fmt.Errorf("VM %s (%s) may be a replica, since its instance UUID is not the one on record: if it is, clear its setting %s, and otherwise %s",
		v.name, v.ref.Value, ownerTagKey, remedy)
}

// twins are the VMs that Kubernetes would take for one instance.
type twins struct{ installation, key, uuid string }

func (v *vm) twins() twins { return twins{v.Installation, v.Key, v.uuid} }

// noteReplicas flags the VMs that are beside their original, or have been since they last ran. One that runs without its
// original has taken over from it, in a failover or a migration by copying. An original that vCenter cannot reach
// proves nothing, as it may be the stale entry of a VM that was registered again.
func noteReplicas(vms, last map[moref]*vm) {
	present := map[twins]bool{}
	for _, vm := range vms {
		if vm.Key != "" && !vm.template && vm.original() && vm.reachable() == nil {
			present[vm.twins()] = true
		}
	}
	for ref, vm := range vms {
		before := last[ref]
		still := before != nil && before.replica && before.twins() == vm.twins() && vm.state() != v1beta1.InstanceRunning
		vm.replica = (present[vm.twins()] || still) && !vm.original()
	}
}
