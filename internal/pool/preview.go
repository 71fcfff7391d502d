package pool

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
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
	// PriceChange is by how much all that changes the pool's price an hour, and Unpriced counts the Machines that it leaves out.
	PriceChange float64
	Unpriced    int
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

func (unaskedGate) Spares(string) bool { return false }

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
		sc.readQuotas(&creation, newMachine(sc.Current, sc.options.first(), sc.options.pins))
		f.Free, f.Need = creation.Free, creation.Need
		sc.forecastPrice(&f)
	}
	return f
}

// forecastPrice has a replacement keep its size. The cloud's own price is known only for a config that a Machine has.
func (sc *scope) forecastPrice(f *Forecast) {
	add := func(text string, sign float64) {
		if f.PriceChange += sign * price.Parse(text); text == "" {
			f.Unpriced++
		}
	}
	known := map[placement]string{}
	create := func(at placement) {
		if _, found := known[at]; !found {
			known[at] = sc.priceOfNew(at)
		}
		add(known[at], 1)
	}
	p := sc.planner
	for _, at := range p.place(f.Missing, tallyOf(p.living()), tallyOf(p.living())) {
		create(at)
	}
	going := f.Leaving
	if f.Closed != nil && f.Closed.Reason == v1beta1.ReasonOutsideWindow {
		going = slices.Concat(f.Leaving, f.Deferred)
	}
	for _, leaving := range going {
		if add(leaving.Machine.Status.Price, -1); leaving.Replaced {
			at := sc.options.first()
			if slices.Contains(p.zones, leaving.Machine.Spec.Zone) {
				at.Zone = leaving.Machine.Spec.Zone
			}
			if slices.Contains(p.sizes, leaving.Machine.Spec.Size) {
				at.Size = leaving.Machine.Spec.Size
			}
			create(at)
		}
	}
}

func (sc *scope) priceOfNew(at placement) string {
	informers, m := sc.env.Informers.Machine().V1beta1(), newMachine(sc.Current, at, sc.options.pins)
	in := price.Inputs{Variants: sc.Current.Spec.Variants(), Spec: &m.Spec}
	class, err := informers.MachineClasses().Lister().Get(m.Spec.ClassName)
	if err == nil {
		if in.Spec, err = resolve.Class(&m.Spec, class, m.Namespace); err != nil {
			return ""
		}
		in.Variants = class.Spec.Variants()
	}
	in.Capacity = resolve.Capacity(in.Spec, class)
	if account, err := informers.CloudAccounts().Lister().Get(in.Spec.Account); err == nil {
		in.Rates = account.Spec.Rates
	}
	key, spot := resolve.SizeKey(in.Spec.Account, &in.Spec.Provider), in.Spec.Provider.Summary().Interruptible
	for _, other := range sc.members {
		if spec := &other.machine.Spec; spec.Provider.Capabilities().Priced && spec.Provider.Summary().Interruptible == spot && resolve.SizeKey(spec.Account, &spec.Provider) == key {
			in.Cloud = price.Parse(other.machine.Status.Price)
			break
		}
	}
	return price.Of(in)
}
