package clouddirector

import (
	"cmp"
	"context"
	"fmt"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Reboot implements cloud.Rebooter.
func (o *organization) Reboot(ctx context.Context, ref cloud.Ref) error {
	vm, _, err := o.find(ctx, ref)
	if err != nil {
		return err
	}
	if vm == nil {
		return fmt.Errorf("there is no VM %s with this Machine's mark", ref.ProviderID)
	}
	action := "powerOn"
	if vm.Status == statusOn {
		action = "reset"
	}
	started, err := o.start(ctx, power(vm, action))
	if err == nil && started == "" {
		err = fmt.Errorf("VM %s is busy with another task", vm.Name)
	}
	return err
}

// Adopt implements cloud.Adopter. It adds the mark to the description, which a running VM takes.
func (o *organization) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	vm, err := o.get(ctx, idOf(ref.ProviderID))
	if err != nil {
		return cloud.Progress{}, err
	}
	if vm == nil {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the organisation has no VM %s", ref.ProviderID)
	}
	switch instance := vm.instance(); {
	case vm.belongsTo(ref):
		return cloud.Progress{Done: true, Instance: instance}, nil
	case instance.Key != "":
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "VM %s carries another Machine's key, %s", vm.Name, instance.Key)
	}
	description, err := lifecycle.Marked(vm.Description, ref.Identity, maxDescription)
	if err == nil && !vm.busy() {
		_, err = o.start(ctx, reconfigure("marking the VM", vm, description, nil))
	}
	return cloud.Wait(pollInterval, ""), cmp.Or(err, vm.setback("marking"))
}

// Release implements cloud.Releaser.
func (o *organization) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	vm, err := o.get(ctx, idOf(ref.ProviderID))
	if err != nil || vm == nil || !vm.belongsTo(ref) {
		return cloud.Progress{Done: err == nil}, err
	}
	description, err := lifecycle.Marked(vm.Description, cloud.Identity{}, maxDescription)
	if err == nil && !vm.busy() {
		_, err = o.start(ctx, reconfigure("removing the mark", vm, description, nil))
	}
	return cloud.Wait(pollInterval, ""), err
}
