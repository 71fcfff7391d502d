package chaos

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// audit follows the clouds, through their side doors, which no fault touches. It never asks Remuda.
type audit struct {
	*rig
	stop func()

	mu sync.Mutex
	// The simulated cloud keeps a record of every change. The vCenter simulator is sampled.
	ofSimulated, ofVCenter *cloudHistory
	eventsRead             int
}

func startAudit(r *rig, pools []pool) *audit {
	a := &audit{rig: r, ofSimulated: newCloudHistory(), ofVCenter: newCloudHistory()}
	a.read(r.Ctx)
	roles := map[string]role{}
	for _, p := range pools {
		roles[p.name] = p.role
	}
	a.ofSimulated.roles, a.ofVCenter.roles = roles, roles

	a.stop = r.background(func(ctx context.Context) { wait.Until(func() { a.read(r.Ctx) }, 250*time.Millisecond, ctx.Done()) })
	r.T.Cleanup(a.stop)
	return a
}

func (a *audit) read(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := errors.Join(a.readSimulated(ctx), a.readVCenter(ctx)); err != nil {
		a.T.Errorf("reading the clouds: %v", err)
	}
	for _, l := range []*cloudHistory{a.ofSimulated, a.ofVCenter} {
		for _, promise := range l.broken {
			a.T.Errorf("at %s: %s", time.Now().Format(time.TimeOnly), promise)
		}
		l.broken = nil
	}
}

func (a *audit) readSimulated(ctx context.Context) error {
	events, err := a.simulated.Cloud.Events(ctx)
	if err != nil {
		return err
	}
	states := map[simulated.Action]state{simulated.Created: created, simulated.Deleting: leaving, simulated.Deleted: gone, simulated.Destroyed: gone}
	for _, event := range events[a.eventsRead:] {
		if to, matters := states[event.Action]; matters {
			a.ofSimulated.apply(change{event.ID, event.Name, to})
		}
	}
	a.eventsRead = len(events)
	return nil
}

// readVCenter turns the difference from the last sample into changes. Their order within a sample is
// unknown, so it takes the one that keeps the budgets if any does: gone, created, leaving.
func (a *audit) readVCenter(ctx context.Context) error {
	vms, err := a.Sandbox.VCenter().VMs(ctx)
	if err != nil {
		return err
	}
	before := maps.Clone(a.ofVCenter.instances)
	var appeared, stopped []change
	for _, vm := range vms {
		// A second VM for a Machine could have the first one's UUIDs, but not its managed object.
		last, known := before[vm.Ref.Value]
		delete(before, vm.Ref.Value)
		if !known {
			appeared = append(appeared, change{vm.Ref.Value, vm.Name, created})
		} else if last.to == created && !vm.PoweredOn() && len(vm.Addresses) > 0 {
			stopped = append(stopped, change{vm.Ref.Value, vm.Name, leaving})
		}
	}
	var vanished []change
	for id, last := range before {
		vanished = append(vanished, change{id, last.name, gone})
	}
	for len(vanished)+len(appeared) > 0 {
		if len(vanished) > 0 && (len(appeared) == 0 || a.ofVCenter.instances[vanished[0].id].to == leaving || a.crowded(appeared[0])) {
			a.ofVCenter.apply(vanished[0])
			vanished = vanished[1:]
		} else {
			a.ofVCenter.apply(appeared[0])
			appeared = appeared[1:]
		}
	}
	for _, c := range stopped {
		a.ofVCenter.apply(c)
	}
	return nil
}

func (a *audit) crowded(next change) bool {
	count := 0
	for _, instance := range a.ofVCenter.instances {
		if poolOf(instance.name) == poolOf(next.name) {
			count++
		}
	}
	return count >= rolledReplicas+maxSurge
}

func (r *rig) instanceNames(ctx context.Context) (names []string, err error) {
	instances, errSimulated := r.simulated.Cloud.Instances(ctx)
	for _, instance := range instances {
		names = append(names, instance.Name)
	}
	vms, errVCenter := r.Sandbox.VCenter().VMs(ctx)
	for _, vm := range vms {
		names = append(names, vm.Name)
	}
	slices.Sort(names)
	return names, errors.Join(errSimulated, errVCenter)
}

// compare requires exactly one instance for each Machine, and no other. From then on budgets no longer apply.
func (a *audit) compare(machines []v1beta1.Machine) {
	a.T.Helper()
	a.read(a.Ctx)
	a.mu.Lock()
	a.ofSimulated.roles, a.ofVCenter.roles = nil, nil
	a.mu.Unlock()

	var want []string
	for _, m := range machines {
		want = append(want, m.Spec.InstanceName)
	}
	slices.Sort(want)
	got, err := a.instanceNames(a.Ctx)
	a.Must(err)
	if !slices.Equal(got, want) {
		a.T.Errorf("the clouds have %v, and the Machines %v", got, want)
	}
}

// finish returns how many instances each pool has had.
func (a *audit) finish() map[string]int {
	a.stop()
	a.read(a.Ctx)
	counts := map[string]int{}
	for _, name := range a.instancesEver() {
		counts[poolOf(name)]++
	}
	return counts
}

// instancesEver returns the names of all the instances that there have been. Call it after finish.
func (a *audit) instancesEver() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(a.ofSimulated.createdAs)), maps.Keys(a.ofVCenter.createdAs))
}
