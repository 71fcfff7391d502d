package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Ensure implements cloud.Cloud.
func (v *vCenter) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	spec, err := specOf(ref.Config)
	if err != nil {
		return cloud.Progress{}, err
	}
	return v.operations.run(ref, func(op *operation) (*cloud.Instance, error) {
		if op.capacityErr == nil {
			instance, err := v.build(ctx, ref, spec, boot, op)
			if err == nil || cloud.KindOf(classify(err)) != cloud.NoCapacity || ref.ProviderID != "" {
				return instance, err
			}
			op.capacityErr = err
		}
		// A clone that could not be powered on leaves its VM, and NoCapacity promises that there is none.
		if err := v.remove(ctx, ref, op); err != nil {
			return nil, err
		}
		capacityErr := op.capacityErr
		op.restart()
		return nil, capacityErr
	})
}

func (v *vCenter) build(ctx context.Context, ref cloud.Ref, spec *v1beta1.VSphereSpec, boot cloud.Boot, op *operation) (*cloud.Instance, error) {
	if err := v.awaitBuildTask(ctx, op); err != nil {
		return nil, err
	}
	existed := op.cloned || ref.Observed != nil || ref.ProviderID != ""
	if !existed && !op.attempted {
		return nil, v.clone(ctx, ref, spec, boot, op)
	}
	// A VM is listed while it is still being cloned, but it is powered on last.
	if running := ref.Observed != nil && ref.Observed.State == v1beta1.InstanceRunning; !running && !op.cloned {
		if err := v.awaitOrphans(ctx, op); err != nil {
			return nil, err
		}
	}
	vm, err := v.locate(ctx, ref, op, &v.states)
	switch {
	case err != nil:
		return nil, err
	case vm != nil:
		return v.finish(ctx, spec, vm, op)
	case existed:
		return nil, cloud.Errorf(cloud.Gone, "VM %s is no longer in vCenter", ref.Name)
	case op.nameTaken:
		return nil, cloud.Errorf(cloud.InvalidConfig, "a VM named %s exists, and is not this Machine's", ref.Name)
	}
	return nil, v.clone(ctx, ref, spec, boot, op)
}

func (v *vCenter) awaitBuildTask(ctx context.Context, op *operation) error {
	did, task, err := v.await(ctx, op)
	switch {
	case err != nil || task.err == nil:
		return err
	case did == cloning:
		return v.cloneFailed(op, task.err)
	}
	return failureOf(did, task)
}

// cloneFailed returns nil if the clone found its name taken, which it may be by an earlier clone of this Machine.
func (v *vCenter) cloneFailed(op *operation, err error) error {
	if op.nameTaken = isFault(err, new(*types.DuplicateName)); op.nameTaken {
		return nil
	}
	v.placements.clear()
	v.blueprints.clear()
	return classifyClone(err)
}

func (v *vCenter) clone(ctx context.Context, ref cloud.Ref, spec *v1beta1.VSphereSpec, boot cloud.Boot, op *operation) error {
	plan, err := v.resolveSpec(ctx, spec)
	if err != nil {
		return err
	}
	if !op.attempted {
		if op.attempted, err = v.inheritsCloneOf(ctx, plan.template); err != nil || op.attempted {
			return cmp.Or[error](err, forOthers)
		}
	}
	request, err := cloneSpec(ref, spec, boot, plan)
	if err != nil {
		return err
	}
	if plan.pod != nil {
		if request.Location.Datastore, err = v.recommendDatastore(ctx, ref.Name, plan, request); err != nil {
			return err
		}
	}
	op.attempted, op.scanned, op.nameTaken = true, false, false
	started, err := object.NewVirtualMachine(v.client, plan.template).Clone(ctx, plan.folder, ref.Name, request)
	if op.since = time.Now(); err != nil {
		if err := v.cloneFailed(op, err); err != nil {
			return err
		}
		return forTask
	}
	op.task, op.action = started.Reference(), cloning
	return v.awaitAgain(op)
}

func (v *vCenter) recommendDatastore(ctx context.Context, name string, plan *resolvedSpec, request types.VirtualMachineCloneSpec) (*moref, error) {
	reply, err := methods.RecommendDatastores(ctx, v, &types.RecommendDatastores{
		This: *v.client.ServiceContent.StorageResourceManager,
		StorageSpec: types.StoragePlacementSpec{
			Type: string(types.StoragePlacementSpecPlacementTypeClone), Vm: &plan.template, Folder: new(plan.folder.Reference()),
			CloneName: name, CloneSpec: &request,
			PodSelectionSpec: types.StorageDrsPodSelectionSpec{StoragePod: plan.pod, InitialVmConfig: []types.VmPodConfigForPlacement{{StoragePod: *plan.pod}}},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("asking Storage DRS for a datastore: %w", err)
	}
	for _, recommendation := range reply.Returnval.Recommendations {
		for _, action := range recommendation.Action {
			if placement, ok := action.(*types.StoragePlacementAction); ok {
				return &placement.Destination, nil
			}
		}
	}
	return nil, &cloud.Error{Kind: cloud.NoCapacity, Err: errors.New("no datastore of the datastore cluster can take the VM")}
}

// finish does what a clone request cannot.
func (v *vCenter) finish(ctx context.Context, spec *v1beta1.VSphereSpec, vm *vm, op *operation) (*cloud.Instance, error) {
	if !op.tagged {
		if err := v.attachTags(ctx, vm, spec.TagIDs); err != nil {
			return nil, err
		}
		op.tagged = true
	}
	if needsPlacing(spec) {
		if err := v.place(ctx, spec, vm, op); err != nil {
			return nil, err
		}
	}
	if vm.state() != v1beta1.InstanceRunning {
		return nil, v.start(op, poweringOn, func() (*object.Task, error) { return v.handle(vm).PowerOn(ctx) })
	}
	return vm.instance(), nil
}
