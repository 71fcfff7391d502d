package vsphere

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (v *vCenter) checkPlacement(ctx context.Context, spec *v1beta1.VSphereSpec, plan *resolvedSpec) error {
	if needsPlacing(spec) && plan.cluster.Type != "ClusterComputeResource" {
		return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.cluster: vmGroup and antiAffinityGroup need a cluster, and this is a standalone host")
	}
	if spec.VMGroup == "" {
		return nil
	}
	_, err := v.readGroup(ctx, groupID{plan.cluster, spec.VMGroup})
	return err
}

// place tells DRS what it needs to choose the VM's host.
func (v *vCenter) place(ctx context.Context, spec *v1beta1.VSphereSpec, vm *vm, op *operation) error {
	placement, err := v.placementOf(ctx, spec)
	if err != nil {
		return err
	}
	if vm.antiAffinity != "" && !op.spread {
		if err := v.joinModule(ctx, placement.cluster, vm); err != nil {
			return fmt.Errorf("joining the anti-affinity group: %w", err)
		}
		op.spread = true
	}
	if spec.VMGroup == "" {
		return nil
	}
	return v.joinGroup(ctx, groupID{placement.cluster, spec.VMGroup}, vm.ref)
}

type groupID struct {
	cluster moref
	name    string
}

// vmGroups orders the changes to DRS groups. A change replaces all members, so two at once would lose one.
type vmGroups struct {
	mu   sync.Mutex
	byID map[groupID]*vmGroup
}

type vmGroup struct {
	members, joining []moref
	change           moref
}

// joinGroup returns nil once a reading of the group has shown the VM.
func (v *vCenter) joinGroup(ctx context.Context, id groupID, vm moref) error {
	v.groups.mu.Lock()
	defer v.groups.mu.Unlock()
	if v.groups.byID == nil {
		v.groups.byID = map[groupID]*vmGroup{}
	}
	if v.groups.byID[id] == nil {
		v.groups.byID[id] = &vmGroup{}
	}
	group := v.groups.byID[id]
	if slices.Contains(group.members, vm) {
		return nil
	}
	if !slices.Contains(group.joining, vm) {
		group.joining = append(group.joining, vm)
		return forTask
	}
	if err := v.awaitGroupChange(ctx, group); err != nil {
		return err
	}
	info, err := v.readGroup(ctx, id)
	if err != nil {
		return err
	}
	group.members = slices.Clone(info.Vm)
	group.joining = slices.DeleteFunc(group.joining, func(vm moref) bool { return slices.Contains(info.Vm, vm) })
	if slices.Contains(info.Vm, vm) {
		return nil
	}
	info.Vm = append(info.Vm, group.joining...)
	edit := types.ClusterGroupSpec{ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationEdit}, Info: info}
	change, err := object.NewComputeResource(v.client, id.cluster).Reconfigure(ctx, &types.ClusterConfigSpecEx{GroupSpec: []types.ClusterGroupSpec{edit}}, true)
	if err != nil {
		group.joining = nil
		return fmt.Errorf("joining the VM group: %w", err)
	}
	group.change = change.Reference()
	return forTask
}

func (v *vCenter) awaitGroupChange(ctx context.Context, group *vmGroup) error {
	if group.change == (moref{}) {
		return nil
	}
	tasks, err := v.readTasks(ctx, []moref{group.change})
	if err != nil {
		return err
	}
	change := tasks[group.change]
	if change.running {
		return forTask
	}
	if group.change = (moref{}); change.err != nil {
		// One of these may have been destroyed. The others ask again.
		group.joining = nil
		return fmt.Errorf("joining the VM group: %w", change.err)
	}
	return nil
}

func (v *vCenter) readGroup(ctx context.Context, id groupID) (*types.ClusterVmGroup, error) {
	config, err := object.NewClusterComputeResource(v.client, id.cluster).Configuration(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's groups: %w", err)
	}
	for _, info := range config.Group {
		if group, ok := info.(*types.ClusterVmGroup); ok && group.Name == id.name {
			return group, nil
		}
	}
	return nil, cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.vmGroup: the cluster has no VM group %q", id.name)
}
