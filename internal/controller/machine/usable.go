package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const defaultStartupTimeout = 20 * time.Minute

// followUsable keeps the Usable condition, and the load balancers that depend on it. It changes with Ready
// wherever it can, and so shares its writes.
func (sc *scope) followUsable(ctx context.Context, node *corev1.Node, nodeError error) error {
	status := &sc.machine.Status
	ready := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionReady)
	if status.FailureReason != "" || ready == nil || (node == nil && nodeError == nil && ready.Status == metav1.ConditionTrue) {
		return nil // the last is a cache that is behind
	}
	since := *sc.timestamp()
	if status.FirstUsableAt == nil && disruption.WasUsable(sc.stored) {
		// v0.1.0 went by Ready, and an upgrade must not restart minReadySeconds.
		since = meta.FindStatusCondition(sc.stored.Status.Conditions, v1beta1.ConditionReady).LastTransitionTime
		status.FirstUsableAt = new(since)
		if ready.LastTransitionTime.After(since.Time) {
			since = ready.LastTransitionTime
		}
	}

	evidence := disruption.Evidence{Node: node, Checks: sc.selectingChecks()}
	if nodeError != nil {
		evidence.NodeError = sc.steady(nodeError)
	}
	if autoscaler, err := sc.autoscalers.Get(v1beta1.ClusterAutoscalerName); err == nil {
		evidence.StartupKeys = autoscaler.Spec.StartupTaints
	}
	found := disruption.Assess(sc.machine, evidence)
	if sc.controlPlane() || (sc.machine.Spec.Provider.NamesLoadBalancers() && (found.Status == metav1.ConditionTrue || found.Reason == v1beta1.ReasonJoiningLoadBalancers)) {
		sc.joinLoadBalancers(ctx)
		found = disruption.Assess(sc.machine, evidence)
	}

	var err error
	if found.Status == metav1.ConditionTrue {
		status.FirstUsableAt = cmp.Or(status.FirstUsableAt, sc.timestamp())
		delete(sc.state.since, "usable")
	} else if status.FirstUsableAt == nil {
		err = sc.timeStartup(ctx, &found, startupTimeout(sc.machine, evidence.Checks))
	}
	found.ObservedGeneration, found.LastTransitionTime = sc.machine.Generation, since
	meta.SetStatusCondition(&status.Conditions, found)
	return err
}

// selectingChecks returns the health checks that select the Machine, by name.
func (sc *scope) selectingChecks() []*v1beta1.MachineHealthCheck {
	checks, _ := sc.checks.MachineHealthChecks(sc.machine.Namespace).List(labels.Everything()) // listing a cache cannot fail
	checks = slices.DeleteFunc(checks, func(check *v1beta1.MachineHealthCheck) bool {
		selector, err := metav1.LabelSelectorAsSelector(check.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(sc.machine.Labels))
	})
	slices.SortFunc(checks, func(a, b *v1beta1.MachineHealthCheck) int { return strings.Compare(a.Name, b.Name) })
	return checks
}

// startupTimeout is zero for no limit.
func startupTimeout(m *v1beta1.Machine, checks []*v1beta1.MachineHealthCheck) time.Duration {
	if own := m.Spec.Node.StartupTimeout; own != nil {
		return own.Duration
	}
	longest := defaultStartupTimeout
	for _, check := range checks {
		if timeout := check.Spec.NodeStartupTimeout; timeout != nil {
			if timeout.Duration == 0 {
				return 0
			}
			longest = max(longest, timeout.Duration)
		}
	}
	return longest
}

// timeStartup turns what was found of a Machine that has never been usable into a failure, once its time is up.
// Only the time counts for which this process has watched: no Node can join while Remuda is down.
func (sc *scope) timeStartup(ctx context.Context, found *metav1.Condition, timeout time.Duration) error {
	status := &sc.machine.Status
	byHand, err := sc.joinsByHand(ctx)
	if err != nil {
		return err
	}
	if byHand {
		found.Reason = v1beta1.ReasonAwaitingJoinCommand
		return nil
	}
	if timeout == 0 {
		return nil
	}
	watched := !sc.withinGracePeriod("usable", timeout)
	if !watched && (sc.reasonOf(v1beta1.ConditionUsable) != v1beta1.ReasonNeverUsable || sc.now.Before(status.ProvisionedAt.Add(timeout))) {
		return nil
	}
	found.Reason, found.Message = v1beta1.ReasonNeverUsable, fmt.Sprintf("%s (the startup timeout of %s has passed)", found.Message, timeout)
	if !watched {
		return nil
	}
	return sc.failIfLockedOut(ctx)
}

// joinsByHand reports whether the Machine has no Node yet, and a Host on which Remuda cannot run the join command.
func (sc *scope) joinsByHand(ctx context.Context) (bool, error) {
	m := sc.machine
	if m.Status.NodeRef != nil || !m.Spec.Provider.Capabilities().Preinstalled {
		return false, nil
	}
	if sc.state.byHand == nil {
		hosts, err := sc.env.Remuda.MachineV1beta1().Hosts().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.account", m.Spec.Account).String()})
		if err != nil {
			return false, fmt.Errorf("listing Hosts: %w", err)
		}
		sc.state.byHand = new(!slices.ContainsFunc(hosts.Items, func(host v1beta1.Host) bool {
			return host.Status.Claim != nil && host.Status.Claim.Key == m.Spec.Key && host.Spec.SSH != nil
		}))
	}
	return *sc.state.byHand, nil
}

// failIfLockedOut fails a Machine that has never had a Node and has no token with which to get one, so that its pool
// replaces it. One that has a Node may have run pods, and one of the control plane may have an etcd member.
func (sc *scope) failIfLockedOut(ctx context.Context) error {
	m := sc.machine
	joined := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionJoined)
	_, kept := m.Annotations[v1beta1.SkipRemediationAnnotation]
	if kept || sc.controlPlane() || m.Status.NodeRef != nil || !sc.joinsByName() || sc.forbidden() != nil ||
		joined == nil || (joined.Reason != v1beta1.ReasonTokenExpired && joined.Reason != v1beta1.ReasonTokenLost) {
		return nil
	}
	if node, err := sc.liveNode(ctx, v1beta1.NodeReference{Name: m.Spec.InstanceName}); node != nil || err != nil {
		return err
	}
	sc.fail(v1beta1.ReasonNeverJoined, joined.Message)
	return nil
}
