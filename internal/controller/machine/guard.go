package machine

import (
	"context"
	"time"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const guardRecheck = 2 * time.Second

// ControlPlaneGuard keeps a quorum while control-plane Machines are created and deleted. Each method takes at most
// one short step, and returns what it waits for, or "" to let the Machine continue. Any may be called
// again after it has done so.
type ControlPlaneGuard interface {
	// Serving is asked before a joined Machine enters its load balancers.
	Serving(context.Context, *v1beta1.Machine) (waitingFor string, err error)
	// BeforeDrain is asked before a deleted Machine is drained, also if the drain is skipped.
	BeforeDrain(context.Context, *v1beta1.Machine) (waitingFor string, err error)
	// BeforeTerminate is asked before each attempt to destroy it, once it has been drained and has left its load balancers.
	BeforeTerminate(context.Context, *v1beta1.Machine) (waitingFor string, err error)
}

func (sc *scope) controlPlane() bool { return sc.machine.Spec.Role == v1beta1.RoleControlPlane }

// ask puts one question to the guard. An error blocks the Machine like any other answer.
func (sc *scope) ask(ctx context.Context, question func(ControlPlaneGuard, context.Context, *v1beta1.Machine) (string, error)) *framework.Blocker {
	if !sc.controlPlane() || sc.guard == nil || !sc.touchedCloud() {
		return nil
	}
	waitingFor, err := question(sc.guard, ctx, sc.machine)
	if err != nil {
		waitingFor = err.Error()
	}
	if waitingFor == "" {
		return nil
	}
	sc.requeueIn(guardRecheck)
	return &framework.Blocker{Reason: v1beta1.ReasonControlPlaneGuard, Message: waitingFor}
}
