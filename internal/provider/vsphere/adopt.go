package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Adopt implements cloud.Adopter. It adds one advanced setting and a line of notes, which a running VM takes.
func (v *vCenter) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	spec, err := specOf(ref.Config)
	if err != nil {
		return cloud.Progress{}, err
	}
	return v.operations.run(ref, func(op *operation) (*cloud.Instance, error) {
		if err := v.awaitSuccess(ctx, op); err != nil {
			return nil, err
		}
		vm, err := v.findByProviderID(ctx, ref)
		if err != nil {
			return nil, err
		}
		adopted := ownerTag{Identity: ref.Identity, disks: adoptableDisks(vm, 1+len(spec.DataDisks))}
		switch {
		case vm.belongsTo(ref) && (vm.original() || vm.instanceUUID == ""):
			return vm.instance(), nil
		case vm.belongsTo(ref):
			adopted = vm.ownerTag // a copy, which is the original from now on
		case vm.Key != "":
			return nil, cloud.Errorf(cloud.InvalidConfig, "VM %s already carries the key %s of installation %s", vm.name, vm.Key, vm.Installation)
		}
		adopted.taggedUUID = vm.instanceUUID
		return nil, v.start(op, marking, func() (*object.Task, error) {
			return v.handle(vm).Reconfigure(ctx, types.VirtualMachineConfigSpec{
				Annotation:  withNote(vm.notes, adopted),
				ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: ownerTagKey, Value: adopted.String()}},
			})
		})
	})
}

// Release implements cloud.Releaser.
func (v *vCenter) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	return v.operations.run(ref, func(op *operation) (*cloud.Instance, error) {
		if err := v.awaitSuccess(ctx, op); err != nil {
			return nil, err
		}
		vms, err := v.withProviderID(ctx, ref)
		if err != nil && cloud.KindOf(err) != cloud.InvalidConfig {
			return nil, err
		}
		vm, err := pick(vms, ref)
		if vm == nil {
			return nil, err
		}
		return nil, v.start(op, marking, func() (*object.Task, error) {
			return v.handle(vm).Reconfigure(ctx, types.VirtualMachineConfigSpec{
				// Empty notes would not be sent, and an empty value removes a setting.
				Annotation:  cmp.Or(withoutNote(vm.notes), " "),
				ExtraConfig: []types.BaseOptionValue{&types.OptionValue{Key: ownerTagKey, Value: ""}},
			})
		})
	})
}

func (v *vCenter) awaitSuccess(ctx context.Context, op *operation) error {
	did, task, err := v.await(ctx, op)
	if err != nil {
		return err
	}
	return failureOf(did, task)
}

// withNote puts an owner tag above a VM's notes, in place of any that an earlier owner left.
func withNote(notes string, m ownerTag) string {
	return notePrefix + m.String() + "\n" + withoutNote(notes)
}

func withoutNote(notes string) string {
	if strings.HasPrefix(notes, notePrefix) {
		_, notes, _ = strings.Cut(notes, "\n")
	}
	return notes
}

// withProviderID returns all VMs that have the BIOS UUID of ref, or an error if vCenter cannot act on one of them.
func (v *vCenter) withProviderID(ctx context.Context, ref cloud.Ref) ([]*vm, error) {
	uuid, ok := strings.CutPrefix(strings.ToLower(ref.ProviderID), providerIDPrefix)
	if !ok || uuid == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "providerID %q is not vsphere://<BIOS UUID>", ref.ProviderID)
	}
	found, err := methods.FindAllByUuid(ctx, v, &types.FindAllByUuid{This: *v.client.ServiceContent.SearchIndex, Uuid: uuid, VmSearch: true, InstanceUuid: new(false)})
	if err != nil {
		return nil, fmt.Errorf("searching for %s: %w", ref.ProviderID, err)
	}
	if len(found.Returnval) == 0 {
		return nil, nil
	}
	read, err := v.readHardware(ctx, found.Returnval)
	if err != nil {
		return nil, err
	}
	vms := slices.DeleteFunc(slices.Collect(maps.Values(read)), func(vm *vm) bool { return vm.template })
	for _, vm := range vms {
		if err := vm.reachable(); err != nil {
			return nil, err
		}
	}
	return vms, nil
}

func (v *vCenter) findByProviderID(ctx context.Context, ref cloud.Ref) (*vm, error) {
	vms, err := v.withProviderID(ctx, ref)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(vms, func(vm *vm) bool { return vm.belongsTo(ref) && vm.original() }); i >= 0 {
		return vms[i], nil
	}
	uuid := strings.TrimPrefix(strings.ToLower(ref.ProviderID), providerIDPrefix)
	switch len(vms) {
	case 0:
		return nil, cloud.Errorf(cloud.InvalidConfig, "no VM has the BIOS UUID %s", uuid)
	case 1:
		return vms[0], nil
	}
	return nil, fmt.Errorf("%d VMs have the BIOS UUID %s, among them %s and %s: give the copies new ones", len(vms), uuid, vms[0].name, vms[1].name)
}
