package vsphere

import (
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// TestTheJudge sends the provider's requests as the Admin, whose calls reach govmomi's simulator as they are.
func TestTheJudge(t *testing.T) {
	ctx, l, ref := t.Context(), newLab(t, vcsim.Options{}), newRef("w-1", nil)
	plan := must(l.connect().resolveSpec(ctx, ref.Config.VSphere))
	clone := func(request types.VirtualMachineCloneSpec) error {
		return l.Await(object.NewVirtualMachine(l.Admin, plan.template).Clone(ctx, plan.folder, ref.Name, request))
	}
	right := must(cloneSpec(*ref, ref.Config.VSphere, cloud.Boot{}, plan))
	wrong := right
	wrong.Location.Pool = nil
	if err, invalid := clone(wrong), new(*types.InvalidArgument); !isFault(err, invalid) || (*invalid).InvalidProperty != "spec.location.pool" {
		t.Errorf("a clone without a resource pool: %v", err)
	}
	check(t, clone(right))

	vm := must(l.Object(ref.Name))
	if err := l.Await(vm.Destroy(ctx)); !isFault(err, new(*types.InvalidPowerState)) {
		t.Errorf("destroying a VM that runs: %v", err)
	}
	check(t, l.Await(vm.PowerOff(ctx)))
	check(t, l.Await(vm.Destroy(ctx)))
}
