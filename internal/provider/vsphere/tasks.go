package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	govmomitask "github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/vim25/types"
)

var taskPaths = []string{"info.state", "info.descriptionId", "info.entity", "info.result", "info.error"}

// task is the state of one of vCenter's tasks.
type task struct {
	running, clone bool
	// entity is what the task acts on, and created is the VM that a clone created.
	entity, created moref
	err             error
}

func taskOf(object types.ObjectContent) task {
	state := propertyOf[types.TaskInfoState](object, "info.state")
	t := task{
		running: state != types.TaskInfoStateSuccess && state != types.TaskInfoStateError,
		clone:   strings.HasPrefix(propertyOf[string](object, "info.descriptionId"), "VirtualMachine.clone"),
		entity:  propertyOf[moref](object, "info.entity"),
		created: propertyOf[moref](object, "info.result"),
	}
	if state == types.TaskInfoStateError {
		t.err = govmomitask.Error{LocalizedMethodFault: new(propertyOf[types.LocalizedMethodFault](object, "info.error"))}
	}
	return t
}

// readTasks also orders the read that each finished task's Machine needs next, so that those share a call too.
func (v *vCenter) readTasks(ctx context.Context, refs []moref) (map[moref]task, error) {
	objects, err := v.retrieve(ctx, these(refs, taskPaths...))
	if err != nil {
		return nil, fmt.Errorf("reading tasks: %w", err)
	}
	tasks := map[moref]task{}
	for _, object := range objects {
		if vanished(object) {
			continue
		}
		t := taskOf(object)
		tasks[object.Obj] = t
		switch {
		case t.running || t.err != nil:
		case t.created.Type == vmType:
			v.states.want(t.created)
		case strings.HasPrefix(strings.ToLower(propertyOf[string](object, "info.descriptionId")), "virtualmachine.poweroff"):
			v.hardware.want(t.entity)
		}
	}
	return tasks, nil
}

type runningClone struct {
	template moref
	// inherited is true if an earlier connection may have started it.
	inherited bool
}

// readRunningClones returns every clone that is queued or running. A task does not say what it will create.
func (v *vCenter) readRunningClones(ctx context.Context) (map[moref]runningClone, error) {
	objects, err := v.retrieve(ctx, listedBy(*v.client.ServiceContent.TaskManager, "recentTask", "Task", "info.state", "info.descriptionId", "info.entity"))
	if err != nil {
		return nil, fmt.Errorf("reading recent tasks: %w", err)
	}
	clones := map[moref]runningClone{}
	for _, object := range objects {
		if t := taskOf(object); t.clone && t.running && !vanished(object) {
			clones[object.Obj] = runningClone{t.entity, v.inherited == nil || v.inherited[object.Obj].inherited}
		}
	}
	if v.inherited == nil {
		v.inherited = clones
	}
	return clones, nil
}

// inheritsCloneOf reports whether a clone of the template, from before this connection, may still be running.
// A second clone of that name would normally fail, but not if it were queued until the first VM is deleted.
func (v *vCenter) inheritsCloneOf(ctx context.Context, template moref) (bool, error) {
	clones, err := v.clones.after(ctx, time.Time{}, true)
	if err != nil {
		return false, err
	}
	return slices.Contains(slices.Collect(maps.Values(clones.value)), runningClone{template, true}), nil
}
