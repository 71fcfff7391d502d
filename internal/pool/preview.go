package pool

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Forecast is all that a pool wants to create and delete, at whatever pace its budgets allow.
type Forecast struct {
	// Missing counts the Machines that it lacks.
	Missing int
	Leaving []Leaving
	// Closed is why no rollout may start now, or nil. Deferred are the Machines that wait for that to end.
	Closed   *framework.Blocker
	Deferred []Leaving
	// Blocker is why it can create nothing, or nil.
	Blocker *framework.Blocker
	// Free is what ResourceQuotas leave, and Need what a new Machine takes of it.
	Free, Need disruption.Amounts
	// DeletesFirst is true if a rollout can do without room for one more Machine.
	DeletesFirst bool
}

// Leaving is a Machine that a pool asks to have deleted.
type Leaving struct {
	Machine *v1beta1.Machine
	Cause   v1beta1.DisruptionCause
	Message string
	// Replaced is true if a new Machine is still to be created in its place.
	Replaced bool
}

// NewPreview returns a Syncer that reports each pool's plan, where another would ask the gate and carry it out.
// What runs on the Nodes decides which Machines leave a pool that shrinks. Without occupancy, nothing does.
func NewPreview(env *framework.Env, occupancy func(*v1beta1.Machine) *disruption.Occupancy, report func(Object, Forecast)) (*Syncer, error) {
	s, err := NewSyncer(env, unaskedGate{occupancy: occupancy})
	s.preview = report
	return s, err
}

// unaskedGate is that of a Syncer which files nothing.
type unaskedGate struct {
	disruption.Gate
	occupancy func(*v1beta1.Machine) *disruption.Occupancy
}

func (unaskedGate) Withdraw(disruption.Key) {}

func (g unaskedGate) Occupancies(_ context.Context, machines []*v1beta1.Machine) map[types.UID]*disruption.Occupancy {
	found := map[types.UID]*disruption.Occupancy{}
	for _, m := range machines {
		if g.occupancy != nil && m.Status.NodeRef != nil {
			found[m.UID] = g.occupancy(m)
		}
	}
	return found
}

func (sc *scope) forecast(ctx context.Context) (f Forecast) {
	if f.Blocker = sc.options.blocker; sc.options.frozen {
		return f
	}
	sc.weighPods(ctx)
	p := sc.planner
	f.Missing, f.Closed, f.DeletesFirst = max(0, p.replicas-len(p.living())), p.budgets().Closed, p.budgets().MaxUnavailable > 0
	for _, d := range p.leaving {
		leaving := Leaving{Machine: d.machine, Cause: d.cause, Message: d.message}
		leaving.Replaced = !d.covered && (d.cause == v1beta1.DisruptionRollout || d.cause == v1beta1.DisruptionReplace || d.cause == v1beta1.DisruptionOverduePatch)
		if leaving.Replaced && d.cause == v1beta1.DisruptionRollout && f.Closed != nil {
			f.Deferred = append(f.Deferred, leaving)
		} else {
			f.Leaving = append(f.Leaving, leaving)
		}
	}
	if len(sc.options.zones) > 0 {
		var creation disruption.Creation
		sc.readQuotas(&creation, newMachine(sc.Current, placement{zone: sc.options.zones[0]}, sc.options.pins))
		f.Free, f.Need = creation.Free, creation.Need
	}
	return f
}
