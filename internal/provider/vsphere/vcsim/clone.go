package vcsim

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// CloneHook runs in each clone task, after the delay and before the VM is created. It may block. If it
// returns a fault, the task fails with that.
type CloneHook func(*types.CloneVM_Task) types.BaseMethodFault

// OnClone sets the hook for clones that start from now on. Nil removes it.
func (s *Server) OnClone(hook CloneHook) {
	s.cloner.mu.Lock()
	defer s.cloner.mu.Unlock()
	s.cloner.hook = hook
}

// cloner wraps each clone in a task of its own, because the simulator's task delay is one setting for the whole process.
type cloner struct {
	// The simulator searches only a registry of managed objects.
	mo.ExtensibleManagedObject
	delay  time.Duration
	closed chan struct{}
	// turn keeps the clones that are due from crowding readers out of the template's lock.
	turn sync.Mutex

	mu      sync.Mutex
	hook    CloneHook
	started int
	running []types.ManagedObjectReference
}

func installCloner(registry *simulator.Registry, options Options) *cloner {
	c := &cloner{delay: options.CloneDelay, closed: make(chan struct{})}
	registry.Put(c)
	registry.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		switch request := method.Body.(type) {
		case *types.CloneVM_Task:
			if ctx.Session != nil && ctx.Session.UserAgent != adminAgent && registry.Get(request.This) != nil {
				method.This = c.Reference()
			}
		case *types.RetrievePropertiesEx:
			if len(request.SpecSet) > 0 && len(request.SpecSet[0].ObjectSet) > 0 {
				from := request.SpecSet[0].ObjectSet[0].Obj
				if manager, ok := registry.Get(from).(*simulator.TaskManager); ok {
					c.keepRecent(ctx, manager)
				}
				if from.Type == "ContainerView" && options.PageSize > 0 {
					request.Options.MaxObjects = options.PageSize
				}
			}
		}
		return nil, nil
	}
	return c
}

// Reference implements mo.Reference.
func (*cloner) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "VirtualMachineProvisioner", Value: "cloner"}
}

// keepRecent puts back running clones that newer tasks have pushed out. vCenter lists every running task.
func (c *cloner) keepRecent(ctx *simulator.Context, manager *simulator.TaskManager) {
	c.mu.Lock()
	running := slices.Clone(c.running)
	c.mu.Unlock()
	ctx.WithLock(manager, func() {
		lost := slices.DeleteFunc(running, func(task types.ManagedObjectReference) bool { return slices.Contains(manager.RecentTask, task) })
		manager.RecentTask = append(lost, manager.RecentTask...)
	})
}

// CloneVMTask is found by the simulator through its name.
func (c *cloner) CloneVMTask(ctx *simulator.Context, request *types.CloneVM_Task) soap.HasFault {
	task := simulator.CreateTask(request.This, "clone", nil)
	c.mu.Lock()
	c.started++
	task.Self = types.ManagedObjectReference{Type: "Task", Value: fmt.Sprintf("task-clone-%d", c.started)}
	c.running = append(c.running, task.Self)
	hook := c.hook
	c.mu.Unlock()
	task.Info.Key, task.Info.Task, task.Info.State = task.Self.Value, task.Self, types.TaskInfoStateRunning
	ctx.Map.Put(task)

	ctx = ctx.For(vim25.Path)
	go func() {
		result, fault := c.clone(ctx, request, hook)
		changes := []types.PropertyChange{{Name: "info.state", Val: types.TaskInfoStateSuccess}, {Name: "info.result", Val: result}}
		if fault != nil {
			changes = []types.PropertyChange{
				{Name: "info.state", Val: types.TaskInfoStateError},
				{Name: "info.error", Val: types.LocalizedMethodFault{Fault: fault, LocalizedMessage: fmt.Sprintf("%T", fault)}},
			}
		}
		// Through the registry, which wakes the clients that wait for the task.
		ctx.Map.AtomicUpdate(ctx, task, changes)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running = slices.DeleteFunc(c.running, func(ref types.ManagedObjectReference) bool { return ref == task.Self })
	}()
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task.Self}}
}

func (c *cloner) clone(ctx *simulator.Context, request *types.CloneVM_Task, hook CloneHook) (types.AnyType, types.BaseMethodFault) {
	select {
	case <-time.After(c.delay):
	case <-c.closed:
	}
	if hook != nil {
		if fault := hook(request); fault != nil {
			return nil, fault
		}
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	select {
	case <-c.closed:
		return nil, &types.RequestCanceled{}
	default:
	}
	source, ok := ctx.Map.Get(request.This).(*simulator.VirtualMachine)
	if !ok {
		return nil, &types.ManagedObjectNotFound{Obj: request.This}
	}
	retargetDisks(request)
	var reply *methods.CloneVM_TaskBody
	ctx.WithLock(source, func() { reply = source.CloneVMTask(ctx, request).(*methods.CloneVM_TaskBody) })
	if reply.Res == nil {
		return nil, &types.ManagedObjectNotFound{Obj: request.Folder}
	}
	info := outcome(ctx.For(vim25.Path), reply.Res.Returnval)
	if info.Error != nil {
		return nil, info.Error.Fault
	}
	return info.Result, nil
}

// retargetDisks points the edits of disks at the clone's copies, as vCenter does, and not at the template's files.
func retargetDisks(request *types.CloneVM_Task) {
	if request.Spec.Config == nil {
		return
	}
	for _, change := range request.Spec.Config.DeviceChange {
		if spec := change.GetVirtualDeviceConfigSpec(); spec.Operation == types.VirtualDeviceConfigSpecOperationEdit {
			if backing, ok := spec.Device.GetVirtualDevice().Backing.(*types.VirtualDiskFlatVer2BackingInfo); ok {
				backing.FileName = fmt.Sprintf("[%s] %s/%[2]s.vmdk", Datastore, request.Name)
			}
		}
	}
}

// close returns once no clone is being created, or ever will be.
func (c *cloner) close() {
	c.turn.Lock()
	defer c.turn.Unlock()
	close(c.closed)
}
