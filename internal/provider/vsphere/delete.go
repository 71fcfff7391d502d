package vsphere

import (
	"context"
	"fmt"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Delete implements cloud.Cloud.
func (v *vCenter) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return v.operations.run(ref, func(op *operation) (*cloud.Instance, error) { return nil, v.remove(ctx, ref, op) })
}

// remove powers the VM off, detaches the disks that are not its own, and destroys it.
func (v *vCenter) remove(ctx context.Context, ref cloud.Ref, op *operation) error {
	did, task, err := v.await(ctx, op)
	if err != nil {
		return err
	}
	if did == destroying && task.err == nil {
		return nil
	}
	if err := failureOf(did, task); err != nil && op.removing {
		return err
	}
	if !op.removing {
		op.removing, op.scanned, op.since = true, false, time.Now()
	}
	if ref.ProviderID == "" {
		if err := v.awaitOrphans(ctx, op); err != nil {
			return err
		}
	}

	from := &v.states
	if op.off = op.off || did == poweringOff; op.off {
		from = &v.hardware
	}
	vm, err := v.locate(ctx, ref, op, from)
	if err != nil || vm == nil {
		return err
	}
	if vm.power != types.VirtualMachinePowerStatePoweredOff {
		return v.start(op, poweringOff, func() (*object.Task, error) { return v.handle(vm).PowerOff(ctx) })
	}
	if !op.off {
		op.off = true
		v.hardware.want(vm.ref)
		return forOthers
	}
	return v.destroy(ctx, vm, op)
}

func (v *vCenter) destroy(ctx context.Context, vm *vm, op *operation) error {
	if len(vm.devices) == 0 {
		return fmt.Errorf("vCenter does not show the devices of VM %s, which may include volumes", vm.name)
	}
	// Destroying a VM destroys every disk that it has. Only a later reading proves that these are off it.
	var detach []types.BaseVirtualDeviceConfigSpec
	for _, disk := range foreignDisks(vm) {
		detach = append(detach, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationRemove, Device: disk})
	}
	if len(detach) > 0 {
		return v.start(op, detaching, func() (*object.Task, error) {
			return v.handle(vm).Reconfigure(ctx, types.VirtualMachineConfigSpec{DeviceChange: detach})
		})
	}
	if vm.antiAffinity != "" && !op.left {
		if err := v.leaveModule(ctx, vm); err != nil {
			return err
		}
		op.left = true
		return forOthers
	}
	return v.start(op, destroying, func() (*object.Task, error) { return v.handle(vm).Destroy(ctx) })
}
