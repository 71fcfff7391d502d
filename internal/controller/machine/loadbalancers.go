package machine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (sc *scope) joinLoadBalancers(ctx context.Context) {
	if !sc.has(v1beta1.ConditionJoined) || sc.has(v1beta1.ConditionLoadBalanced) {
		return
	}
	o := sc.forbidden()
	if o == nil {
		o = sc.ask(ctx, ControlPlaneGuard.Serving)
	}
	if o == nil {
		progress, err := sc.connection.JoinLoadBalancers(ctx, sc.ref())
		o = sc.pending(progress, err, &framework.Blocker{Reason: v1beta1.ReasonJoiningLoadBalancers, Message: "the cloud is adding the instance to its load balancers"})
	}
	if o != nil {
		sc.report(v1beta1.ConditionLoadBalanced, metav1.ConditionFalse, o)
	} else {
		sc.set(v1beta1.ConditionLoadBalanced, metav1.ConditionTrue, v1beta1.ReasonJoinedLoadBalancers, "")
	}
}

// awaitBeingSpare has a control-plane Machine serve again, if it is needed after it has left its load balancers.
func (sc *scope) awaitBeingSpare(ctx context.Context) (*framework.Blocker, error) {
	needed := sc.ask(ctx, ControlPlaneGuard.BeforeDrain)
	if needed == nil || sc.reasonOf(v1beta1.ConditionLoadBalanced) != v1beta1.ReasonLeftLoadBalancers || sc.ask(ctx, ControlPlaneGuard.Serving) != nil {
		return needed, nil
	}
	progress, err := sc.connection.JoinLoadBalancers(ctx, sc.ref())
	if err != nil {
		return framework.Blockerf(needed.Reason, "%s; it cannot return to its load balancers: %s", needed.Message, cloudBlocker(err).Message), nil
	}
	if progress.Done {
		sc.set(v1beta1.ConditionLoadBalanced, metav1.ConditionTrue, v1beta1.ReasonJoinedLoadBalancers, "")
	}
	return needed, nil
}

// leaveLoadBalancersFirst stops the traffic to a worker before its pods stop. The load balancers of the control
// plane are for its API server, which serves throughout the drain.
func (sc *scope) leaveLoadBalancersFirst(ctx context.Context) (*framework.Blocker, error) {
	if sc.controlPlane() || sc.machine.Spec.Provider.Capabilities().LoadBalancerEgress {
		return nil, nil
	}
	o, err := sc.leaveLoadBalancers(ctx)
	if sc.has(v1beta1.ConditionInterrupted) {
		return nil, err // the pods have no time to wait for it
	}
	return o, err
}

func (sc *scope) leaveLoadBalancers(ctx context.Context) (*framework.Blocker, error) {
	m := sc.machine
	if (!sc.controlPlane() && !m.Spec.Provider.NamesLoadBalancers()) || m.Status.ProvisionedAt == nil || m.Status.FailureReason != "" ||
		sc.reasonOf(v1beta1.ConditionLoadBalanced) == v1beta1.ReasonLeftLoadBalancers {
		return nil, nil
	}
	progress, err := sc.connection.LeaveLoadBalancers(ctx, sc.ref())
	if err == nil || cloud.KindOf(err) != cloud.Gone {
		if o := sc.pending(progress, err, &framework.Blocker{Reason: v1beta1.ReasonLeavingLoadBalancers, Message: "the cloud is taking the instance out of its load balancers"}); o != nil {
			return o, nil
		}
	}
	sc.set(v1beta1.ConditionLoadBalanced, metav1.ConditionFalse, v1beta1.ReasonLeftLoadBalancers, "")
	return nil, nil
}
