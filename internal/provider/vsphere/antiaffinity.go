package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/vapi/cluster"
)

// modules are the cluster modules of a vCenter. DRS keeps a module's VMs apart where it can. A DRS rule
// would keep them apart always, and so block a host's maintenance once there are as many VMs as hosts.
//
// A module has no name, so a group's is known by the owner tags on its members.
type modules struct {
	mu     sync.Mutex
	all    []*module
	readAt time.Time
}

type module struct {
	id, cluster string
	members     []moref
	// group is empty until a member has been recognised.
	group string
}

func groupOf(vm *vm) string { return vm.Installation + "/" + vm.Namespace + "/" + vm.antiAffinity }

// withModules calls change with a recent reading of the modules, and distrusts that reading after an error.
func (v *vCenter) withModules(ctx context.Context, change func(*cluster.Manager) error) error {
	v.modules.mu.Lock()
	defer v.modules.mu.Unlock()
	api := cluster.NewManager(v.rest)
	return v.withREST(ctx, func() (err error) {
		if time.Since(v.modules.readAt) > lookupsLast {
			if v.modules.all, err = v.readModules(ctx, api); err != nil {
				return err
			}
			v.modules.readAt = time.Now()
		}
		if err = change(api); err != nil {
			v.modules.readAt = time.Time{}
		}
		return err
	})
}

func (v *vCenter) readModules(ctx context.Context, api *cluster.Manager) ([]*module, error) {
	summaries, err := api.ListModules(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := v.listCalls.after(ctx, time.Now(), true)
	if err != nil {
		return nil, err
	}
	var all []*module
	for _, summary := range summaries {
		found := &module{id: summary.Module, cluster: summary.Cluster}
		// One that the account may not read is in another team's cluster.
		if found.members, err = api.ListModuleMembers(ctx, found.id); hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusForbidden) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, vm := range listed.value {
			if vm.antiAffinity != "" && slices.Contains(found.members, vm.ref) {
				found.group = groupOf(vm)
			}
		}
		all = append(all, found)
	}
	return all, nil
}

func (v *vCenter) joinModule(ctx context.Context, in moref, vm *vm) error {
	return v.withModules(ctx, func(api *cluster.Manager) error {
		index := slices.IndexFunc(v.modules.all, func(m *module) bool { return m.cluster == in.Value && m.group == groupOf(vm) })
		if index < 0 {
			id, err := api.CreateModule(ctx, in)
			if err != nil {
				return err
			}
			index, v.modules.all = len(v.modules.all), append(v.modules.all, &module{id: id, cluster: in.Value, group: groupOf(vm)})
		}
		joined := v.modules.all[index]
		if slices.Contains(joined.members, vm.ref) {
			return nil
		}
		added, err := api.AddModuleMembers(ctx, joined.id, vm.ref)
		if err == nil && !added {
			err = errors.New("vCenter did not add the VM to its cluster module")
		}
		if err != nil && len(joined.members) == 0 {
			// Nothing would ever tell whose an empty module is.
			return errors.Join(err, api.DeleteModule(ctx, joined.id))
		}
		joined.members = append(joined.members, vm.ref)
		return err
	})
}

// leaveModule removes the module with its last member, while that member still shows whose it is.
func (v *vCenter) leaveModule(ctx context.Context, vm *vm) error {
	err := v.withModules(ctx, func(api *cluster.Manager) error {
		index := slices.IndexFunc(v.modules.all, func(m *module) bool { return m.group == groupOf(vm) && slices.Contains(m.members, vm.ref) })
		if index < 0 {
			return nil
		}
		left := v.modules.all[index]
		members, err := api.ListModuleMembers(ctx, left.id)
		if err != nil {
			return err
		}
		if left.members = slices.DeleteFunc(members, func(member moref) bool { return member == vm.ref }); len(left.members) == 0 {
			v.modules.all = slices.Delete(v.modules.all, index, index+1)
			return api.DeleteModule(ctx, left.id)
		}
		_, err = api.RemoveModuleMembers(ctx, left.id, vm.ref)
		return err
	})
	if err != nil {
		return fmt.Errorf("leaving the anti-affinity group: %w", err)
	}
	return nil
}
