package vsphere

import (
	"context"
	"fmt"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Reboot implements cloud.Rebooter. It is a reset, because a guest that needs one may not answer.
func (v *vCenter) Reboot(ctx context.Context, ref cloud.Ref) error {
	vm, err := v.readNow(ctx, ref)
	if err != nil {
		return classify(err)
	}
	restart := v.handle(vm).PowerOn
	if vm.state() == v1beta1.InstanceRunning {
		restart = v.handle(vm).Reset
	} else if err := vm.certainlyInstanceOf(ref); err != nil {
		return err
	}
	if _, err := restart(ctx); err != nil {
		return classify(fmt.Errorf("restarting VM %s: %w", vm.name, err))
	}
	return nil
}

// readNow reads the VM of ref, without waiting for others to share the call.
func (v *vCenter) readNow(ctx context.Context, ref cloud.Ref) (*vm, error) {
	if ref.Observed != nil && ref.Observed.ID != "" {
		handle := moref{Type: vmType, Value: ref.Observed.ID}
		vms, err := v.readStates(ctx, []moref{handle})
		if err != nil {
			return nil, err
		}
		if vm := vms[handle]; vm != nil && vm.belongsTo(ref) && vm.certainlyInstanceOf(ref) == nil {
			return vm, vm.reachable()
		}
	}
	listed, err := v.listCalls.after(ctx, time.Now(), true)
	if err != nil {
		return nil, err
	}
	vm, err := pick(listed.value, ref)
	if err != nil {
		return nil, err
	}
	if vm == nil {
		return nil, fmt.Errorf("VM %s is not in vCenter", ref.Name)
	}
	return vm, vm.reachable()
}
