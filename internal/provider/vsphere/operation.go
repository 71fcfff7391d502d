package vsphere

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// wait ends a call that has to be made again. It travels as an error so that steps read in a line, and
// becomes a Progress before it leaves the package.
type wait time.Duration

func (wait) Error() string { return "waiting for vCenter" }

const (
	forOthers = wait(batchDelay)
	forTask   = wait(500 * time.Millisecond)
	forClone  = wait(time.Second)
)

const maxStepsAtOnce = 8

// action is what a task does, in the words of an error message.
type action string

const (
	cloning     action = "cloning the template"
	poweringOn  action = "powering the VM on"
	poweringOff action = "powering the VM off"
	detaching   action = "detaching the disks that are not the VM's own"
	destroying  action = "destroying the VM"
	marking     action = "marking the VM"
)

// operation is what is known of one Machine between calls. It only saves reads: with none, as after a
// restart, every step finds its place again from vCenter.
type operation struct {
	touched time.Time
	observedState
}

type observedState struct {
	// since is when something last happened that an earlier List call would not show.
	since time.Time
	// batched is true once the operation has given others time to share its next List call.
	batched bool

	task   moref
	action action

	vm moref
	// searched is true once Ref.Observed has been tried.
	searched bool
	// attempted is true once a clone may have been started, cloned once one has succeeded, and
	// nameTaken if the last one found the name in use.
	attempted, cloned, nameTaken bool
	// orphans are the clones that may be this Machine's and have not ended. They are known once scanned is true.
	orphans []moref
	scanned bool

	// These are true once the VM has its tags, and is in its anti-affinity module.
	tagged, spread bool
	// These are true once removal has begun, the VM is thought to be off, and it has left its module.
	removing, off, left bool
	// capacityErr is the error to report once the VM that it left has been removed.
	capacityErr error
}

// operationKey has the providerID because copies of a VM share its key.
type operationKey struct{ installation, key, providerID string }

type operations struct {
	mu    sync.Mutex
	byKey map[operationKey]*operation
}

// run takes the next steps of an operation, which ends when they return neither a wait nor an error.
func (o *operations) run(ref cloud.Ref, steps func(*operation) (*cloud.Instance, error)) (cloud.Progress, error) {
	key := operationKey{ref.Installation, ref.Key, ref.ProviderID}
	o.mu.Lock()
	op := o.byKey[key]
	if op == nil {
		if o.byKey == nil {
			o.byKey = map[operationKey]*operation{}
		}
		maps.DeleteFunc(o.byKey, func(_ operationKey, op *operation) bool { return time.Since(op.touched) > time.Hour })
		op = &operation{}
		op.restart()
		o.byKey[key] = op
	}
	op.touched = time.Now()
	alone := len(o.byKey) == 1
	o.mu.Unlock()

	instance, err := steps(op)
	// With nobody to share a read with, waiting would save nothing.
	for tries := 0; errors.Is(err, forOthers) && alone && tries < maxStepsAtOnce; tries++ {
		instance, err = steps(op)
	}
	if delay, ok := errors.AsType[wait](err); ok {
		return cloud.Wait(time.Duration(delay), ""), nil
	}
	if err != nil {
		return cloud.Progress{}, classify(err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byKey, key)
	return cloud.Progress{Done: true, Instance: instance}, nil
}

// start records the task that a call returned, and waits for it.
func (v *vCenter) start(op *operation, does action, call func() (*object.Task, error)) error {
	started, err := call()
	op.since = time.Now()
	if outdated(err) {
		return forTask
	}
	if err != nil {
		return fmt.Errorf("%s: %w", does, err)
	}
	op.task, op.action = started.Reference(), does
	return v.awaitAgain(op)
}

func (v *vCenter) awaitAgain(op *operation) error {
	v.tasks.want(op.task)
	if op.action == cloning {
		return forClone
	}
	return forTask
}

// await waits for the operation's task, and returns what it did. That is nothing if there was no task,
// or vCenter has forgotten it.
func (v *vCenter) await(ctx context.Context, op *operation) (action, task, error) {
	if op.task == (moref{}) {
		return "", task{}, nil
	}
	reading, err := v.tasks.take(ctx, op.task)
	if err != nil {
		return "", task{}, err
	}
	if reading == nil || reading.value.running {
		return "", task{}, v.awaitAgain(op)
	}
	op.task, op.since = moref{}, reading.at
	if !reading.exists {
		return "", task{}, nil
	}
	if op.action == cloning && reading.value.created.Type == vmType {
		op.vm, op.cloned = reading.value.created, true
	}
	return op.action, reading.value, nil
}

// awaitOrphans waits for the clones that are running now, any of which may be one whose task was lost
// with a reply or in a restart. Those that start later cannot be, so a busy vCenter does not starve it.
func (v *vCenter) awaitOrphans(ctx context.Context, op *operation) error {
	if op.scanned && len(op.orphans) == 0 {
		return nil
	}
	clones, err := fetch(ctx, op, &v.clones)
	if err != nil {
		return err
	}
	if !op.scanned {
		op.orphans, op.scanned = slices.Collect(maps.Keys(clones.value)), true
	}
	op.orphans = slices.DeleteFunc(op.orphans, func(orphan moref) bool {
		_, running := clones.value[orphan]
		return !running
	})
	op.since = clones.ended
	if len(op.orphans) > 0 {
		op.batched = true
		return forClone
	}
	return nil
}

// fetch returns a result that is newer than all that the operation knows.
func fetch[T any](ctx context.Context, op *operation, read *shared[T]) (*result[T], error) {
	result, err := read.after(ctx, op.since, op.batched)
	if err != nil {
		return nil, err
	}
	if op.batched = result == nil; op.batched {
		return nil, forOthers
	}
	op.since = result.begun
	return result, nil
}

// locate returns a fresh reading of the Machine's VM, or nil if a whole List call lacks it.
func (v *vCenter) locate(ctx context.Context, ref cloud.Ref, op *operation, from *batch[*vm]) (*vm, error) {
	if op.vm == (moref{}) && !op.searched && ref.Observed != nil && ref.Observed.ID != "" {
		op.vm = moref{Type: vmType, Value: ref.Observed.ID}
	}
	op.searched = true
	if op.vm != (moref{}) {
		reading, err := from.take(ctx, op.vm)
		switch {
		case err != nil:
			return nil, err
		case reading == nil:
			return nil, forOthers
		case reading.exists && reading.value.reachable() != nil:
			return nil, reading.value.reachable()
		case reading.exists && reading.value.belongsTo(ref) && reading.value.certainlyInstanceOf(ref) == nil:
			return reading.value, nil
		}
		op.vm = moref{}
	}
	listed, err := fetch(ctx, op, &v.listCalls)
	if err != nil {
		return nil, err
	}
	found, err := pick(listed.value, ref)
	if err != nil {
		return nil, err
	}
	if found == nil {
		op.nameTaken = op.nameTaken && slices.ContainsFunc(listed.value, func(vm *vm) bool { return vm.name == ref.Name })
		return nil, nil
	}
	if err := found.certainlyInstanceOf(ref); err != nil && found.reachable() == nil {
		op.since = time.Now() // the next attempt must see what someone has done about it
		return nil, err
	}
	op.vm = found.ref
	from.want(op.vm)
	return nil, forOthers
}

// pick finds the VM of ref in a List call. Without an original, it goes by the name, which only one VM of a folder can have.
func pick(vms []*vm, ref cloud.Ref) (*vm, error) {
	var owned, named []*vm
	for _, vm := range vms {
		if vm.name == ref.Name && vm.Key == "" && vm.uuid == "" && vm.reachable() != nil {
			return nil, vm.reachable()
		}
		if vm.mayBeInstanceOf(ref) {
			owned = append(owned, vm)
			if vm.name == ref.Name {
				named = append(named, vm)
			}
		}
	}
	if i := slices.IndexFunc(owned, (*vm).original); i >= 0 {
		return owned[i], nil
	}
	switch {
	case len(owned) == 0:
		return nil, nil
	case len(owned) == 1:
		return owned[0], nil
	case len(named) == 1:
		return named[0], nil
	}
	return nil, fmt.Errorf("%d VMs carry this Machine's key, among them %s and %s: clear the setting %s on the copies", len(owned), owned[0].ref.Value, owned[1].ref.Value, ownerTagKey)
}

func (v *vCenter) handle(vm *vm) *object.VirtualMachine {
	return object.NewVirtualMachine(v.client, vm.ref)
}

// restart forgets all but the time of the last call, which belongs to the operations' lock.
func (op *operation) restart() { op.observedState = observedState{since: time.Now()} }

// failureOf returns a task's error, unless that says only that the VM is not as it was last read.
func failureOf(did action, t task) error {
	if t.err == nil || outdated(t.err) {
		return nil
	}
	return fmt.Errorf("%s: %w", did, t.err)
}

func outdated(err error) bool {
	return isFault(err, new(*types.InvalidPowerState)) || isFault(err, new(*types.ManagedObjectNotFound)) || isFault(err, new(*types.TaskInProgress))
}
