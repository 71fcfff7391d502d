package machine

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// BeforeTerminate is asked once it has been drained and has left its load balancers.
	BeforeTerminate(context.Context, *v1beta1.Machine) (waitingFor string, err error)
}

func (p *scope) controlPlane() bool { return p.machine.Spec.Role == v1beta1.RoleControlPlane }

// ask puts one question to the guard. An error blocks the Machine like any other answer.
func (p *scope) ask(ctx context.Context, question func(ControlPlaneGuard, context.Context, *v1beta1.Machine) (string, error)) *framework.Blocker {
	if !p.controlPlane() || p.guard == nil || !p.touchedCloud() {
		return nil
	}
	waitingFor, err := question(p.guard, ctx, p.machine)
	if err != nil {
		waitingFor = err.Error()
	}
	if waitingFor == "" {
		return nil
	}
	p.requeueIn(guardRecheck)
	return &framework.Blocker{Reason: v1beta1.ReasonControlPlaneGuard, Message: waitingFor}
}

func (p *scope) joinLoadBalancers(ctx context.Context) {
	if !p.controlPlane() || !p.has(v1beta1.ConditionJoined) || p.has(v1beta1.ConditionLoadBalanced) || p.machine.Status.FailureReason != "" {
		return
	}
	o := p.forbidden()
	if o == nil {
		o = p.ask(ctx, ControlPlaneGuard.Serving)
	}
	if o == nil {
		progress, err := p.connection.JoinLoadBalancers(ctx, p.ref())
		o = p.pending(progress, err, &framework.Blocker{Reason: v1beta1.ReasonJoiningLoadBalancers, Message: "the cloud is adding the instance to its load balancers"})
	}
	if o != nil {
		p.report(v1beta1.ConditionLoadBalanced, metav1.ConditionFalse, o)
	} else {
		p.set(v1beta1.ConditionLoadBalanced, metav1.ConditionTrue, v1beta1.ReasonJoinedLoadBalancers, "")
	}
}
