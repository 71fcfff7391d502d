package pool

import (
	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Forecast is all that a pool wants to create and delete, at whatever pace its budgets allow.
type Forecast struct {
	// Missing counts the Machines that it lacks.
	Missing int
	Leaving []Leaving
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
func NewPreview(env *framework.Env, report func(Object, Forecast)) (*Syncer, error) {
	s, err := NewSyncer(env, unaskedGate{})
	s.preview = report
	return s, err
}

// unaskedGate is that of a Syncer which files nothing.
type unaskedGate struct{ disruption.Gate }

func (unaskedGate) Withdraw(disruption.Key) {}

func (sc *scope) forecast() (f Forecast) {
	if sc.options.frozen {
		return f
	}
	p := sc.planner
	f.Missing = max(0, p.replicas-len(p.living()))
	for _, d := range p.leaving {
		replaced := !d.covered && (d.cause == v1beta1.DisruptionRollout || d.cause == v1beta1.DisruptionReplace || d.cause == v1beta1.DisruptionOverduePatch)
		if !replaced || d.cause != v1beta1.DisruptionRollout || p.budgets().Closed == nil {
			f.Leaving = append(f.Leaving, Leaving{Machine: d.machine, Cause: d.cause, Message: d.message, Replaced: replaced})
		}
	}
	return f
}
