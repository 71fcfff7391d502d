package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// inventory is what one List call leaves to the next. List calls never overlap.
type inventory struct {
	// view contains all VMs, and ends with the session.
	view moref
	last map[moref]*vm
}

// List implements cloud.Cloud.
func (v *vCenter) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	listed, err := v.listCalls.after(ctx, time.Now(), true)
	if err != nil {
		return nil, classify(err)
	}
	var instances []cloud.Instance
	positions := map[twins]int{}
	for _, vm := range listed.value {
		if vm.Installation != filter.Installation || vm.Key == "" || vm.template || vm.replica {
			continue
		}
		identity := vm.twins()
		i, twin := positions[identity]
		if !twin {
			positions[identity], instances = len(instances), append(instances, *vm.instance())
			continue
		}
		// Twins of which none is known to be the original are listed once, and without a handle, so that pick decides
		// which VM is acted on.
		if vm.state() == v1beta1.InstanceRunning {
			instances[i] = *vm.instance()
		}
		instances[i].ID = ""
	}
	return instances, nil
}

// readAll reads every VM that the account can see, so that one that was moved or renamed is still found.
func (v *vCenter) readAll(ctx context.Context) ([]*vm, error) {
	objects, err := v.readView(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing VMs: %w", err)
	}
	vms, err := vmsOf(objects)
	if err != nil {
		return nil, err
	}
	for ref, vm := range vms {
		if last := v.inventory.last[ref]; last != nil && vm.uuid == "" {
			vm.ownerTag, vm.uuid, vm.instanceUUID = last.ownerTag, last.uuid, last.instanceUUID
		}
	}
	if err := v.recoverMarks(ctx, vms); err != nil {
		return nil, err
	}
	noteReplicas(vms, v.inventory.last)
	v.inventory.last = vms
	return slices.SortedFunc(maps.Values(vms), func(a, b *vm) int { return strings.Compare(a.ref.Value, b.ref.Value) }), nil
}

func (v *vCenter) readView(ctx context.Context) ([]types.ObjectContent, error) {
	if v.inventory.view != (moref{}) {
		objects, err := v.retrieve(ctx, listedBy(v.inventory.view, "view", vmType, statePaths...))
		if gone := new(*types.ManagedObjectNotFound); !isFault(err, gone) || (*gone).Obj != v.inventory.view {
			return objects, err
		}
		v.inventory.view = moref{}
	}
	content := v.client.ServiceContent
	view, err := methods.CreateContainerView(ctx, v, &types.CreateContainerView{This: *content.ViewManager, Container: content.RootFolder, Type: []string{vmType}, Recursive: true})
	if err != nil {
		return nil, err
	}
	v.inventory.view = view.Returnval
	return v.retrieve(ctx, listedBy(view.Returnval, "view", vmType, statePaths...))
}

func isFault[T types.BaseMethodFault](err error, target *T) bool {
	if err == nil {
		return false
	}
	_, ok := fault.As(err, target)
	return ok
}

// recoverMarks identifies the VMs whose files vCenter cannot read, which would otherwise seem gone.
func (v *vCenter) recoverMarks(ctx context.Context, vms map[moref]*vm) error {
	var blank []moref
	for ref, vm := range vms {
		if vm.uuid == "" && vm.state() == v1beta1.InstanceUnknown {
			blank = append(blank, ref)
		}
	}
	if len(blank) == 0 {
		return nil
	}
	objects, err := v.retrieve(ctx, these(blank, "summary.config.annotation", "summary.config.uuid", "summary.config.instanceUuid"))
	if err != nil {
		return fmt.Errorf("reading the notes of inaccessible VMs: %w", err)
	}
	for _, object := range objects {
		if text, ok := strings.CutPrefix(propertyOf[string](object, "summary.config.annotation"), notePrefix); ok {
			vm := vms[object.Obj]
			text, _, _ = strings.Cut(text, "\n")
			vm.ownerTag, vm.uuid = parseMark(text), strings.ToLower(propertyOf[string](object, "summary.config.uuid"))
			vm.instanceUUID = strings.ToLower(propertyOf[string](object, "summary.config.instanceUuid"))
		}
	}
	return nil
}

func (v *vCenter) readStates(ctx context.Context, refs []moref) (map[moref]*vm, error) {
	return v.readVMs(ctx, refs, statePaths)
}

func (v *vCenter) readHardware(ctx context.Context, refs []moref) (map[moref]*vm, error) {
	return v.readVMs(ctx, refs, hardwarePaths)
}

func (v *vCenter) readVMs(ctx context.Context, refs []moref, paths []string) (map[moref]*vm, error) {
	objects, err := v.retrieve(ctx, these(refs, paths...))
	if err != nil {
		return nil, fmt.Errorf("reading VMs: %w", err)
	}
	return vmsOf(objects)
}

func vmsOf(objects []types.ObjectContent) (map[moref]*vm, error) {
	vms := make(map[moref]*vm, len(objects))
	for _, object := range objects {
		if vanished(object) {
			continue
		}
		// A VM whose owner tag vCenter failed to read may be ours. One that the account may not read is not.
		if err := withheld(object, ownerTagPath); isFault(err, new(*types.SystemError)) {
			return nil, err
		}
		vms[object.Obj] = vmOf(object)
	}
	return vms, nil
}
