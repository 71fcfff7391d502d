package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// A drain looks again after a fifth of the time that it has taken so far, within these bounds.
	shortestDrainPause = 500 * time.Millisecond
	longestDrainPause  = 10 * time.Second
	// shortestReturn is how long a pod that came back runs before it is evicted again.
	shortestReturn = 30 * time.Second
	// daemonPatience is how long the eviction of a DaemonSet's pod may be rejected. It can run nowhere else, so a
	// budget that forbids its end would forbid that of the machine for ever.
	daemonPatience = 30 * time.Second
)

var removalTaint = corev1.Taint{Key: v1beta1.RemovalTaint, Effect: corev1.TaintEffectNoSchedule}

// closeNode cordons the Node, and has Kubernetes take it out of load balancers.
func (d *deletion) closeNode(ctx context.Context) (*framework.Blocker, error) {
	if d.machine.Spec.Deletion.Drain == v1beta1.DrainSkip {
		return nil, nil
	}
	node, err := d.ownNode(ctx)
	if node != nil {
		node, err = d.liveNode(ctx, v1beta1.NodeReference{Name: node.Name, UID: node.UID})
	}
	if node == nil || err != nil || d.dead(node) {
		return nil, err
	}
	status := &d.machine.Status
	if !node.Spec.Unschedulable && status.DrainedAt != nil {
		d.env.Recorder.Eventf(d.machine, corev1.EventTypeWarning, v1beta1.ReasonDrainingAgain, "Node %s was uncordoned after its drain", node.Name)
		d.startOver()
	}

	closed := withoutStatus(node)
	closed.Spec.Unschedulable = true
	if _, excluded := closed.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		metav1.SetMetaDataLabel(&closed.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
		status.NodeKeys.Labels = withKey(status.NodeKeys.Labels, corev1.LabelNodeExcludeBalancers)
	}
	if !slices.ContainsFunc(closed.Spec.Taints, isRemovalTaint) {
		taint := removalTaint
		taint.Value = strconv.FormatInt(d.now.Unix(), 10)
		closed.Spec.Taints = append(closed.Spec.Taints, taint)
		status.NodeKeys.Taints = withKey(status.NodeKeys.Taints, taintID(taint))
	}
	if d.draining = true; !d.state.drainConfirmed {
		if o, err := d.confirm(ctx); o != nil || err != nil {
			return o, err
		}
		d.state.drainConfirmed = true
	}
	d.node = node
	return nil, d.patchNode(ctx, node, closed)
}

func isRemovalTaint(taint corev1.Taint) bool { return taint.MatchTaint(&removalTaint) }

func withKey(keys []string, key string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(keys, key))))
}

// reopenNode takes off what closeNode added beside the cordon, so that uncordoning is all that a released Node needs.
// Releasing is the way out of a deletion that is stuck, so a rejection does not stop it.
func (sc *scope) reopenNode(ctx context.Context) error {
	node, keys := sc.env.NodeOf(sc.machine), sc.machine.Status.NodeKeys
	if node == nil || sc.machine.Status.DeletionAttempts == 0 {
		return nil
	}
	reopened := withoutStatus(node)
	delete(reopened.Annotations, v1beta1.LeaveStoreAnnotation)
	if _, own := sc.machine.NodeSettings().Labels[corev1.LabelNodeExcludeBalancers]; !own && slices.Contains(keys.Labels, corev1.LabelNodeExcludeBalancers) {
		delete(reopened.Labels, corev1.LabelNodeExcludeBalancers)
	}
	if slices.Contains(keys.Taints, taintID(removalTaint)) {
		reopened.Spec.Taints = slices.DeleteFunc(reopened.Spec.Taints, isRemovalTaint)
	}
	err := sc.patchNode(ctx, node, reopened)
	if err != nil && !apierrors.IsConflict(err) {
		klog.FromContext(ctx).Error(err, "A released Node keeps the label and the taint of its drain")
		return nil
	}
	return err
}

// startOver gives a second drain clocks and checks of its own.
func (d *deletion) startOver() {
	status := &d.machine.Status
	status.DrainStartedAt, status.DetachStartedAt, status.DrainedAt = nil, nil, nil
	d.state.drainConfirmed, d.state.daemons = false, nil
	delete(d.state.since, "daemons")
}

// dead is true if the cloud and the cluster agree that nothing runs on the Node. Budgets then protect nothing.
func (sc *scope) dead(node *corev1.Node) bool {
	if framework.NodeReady(node) {
		return false
	}
	if sc.machine.Status.FailureReason == v1beta1.ReasonInstanceVanished {
		return true
	}
	seen, err := sc.connection.Observe(sc.machine.Spec.Key, sc.providerID())
	return err == nil && (seen.Gone || (seen.Instance != nil && (seen.Instance.State == v1beta1.InstanceStopped || seen.Instance.State == v1beta1.InstanceTerminating)))
}

func (sc *scope) podsOf(ctx context.Context, node *corev1.Node) ([]corev1.Pod, error) {
	list, err := sc.env.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of Node %s: %w", node.Name, err)
	}
	return list.Items, nil
}

// evictPods waits until no pod is left but those of DaemonSets and those that may end with the machine.
func (d *deletion) evictPods(ctx context.Context) (*framework.Blocker, error) {
	if d.node == nil {
		return nil, nil
	}
	pods, err := d.podsOf(ctx, d.node)
	if err != nil {
		return nil, err
	}
	status := &d.machine.Status
	d.plan = planDrain(d.node, pods, cmp.Or(status.DrainStartedAt, d.timestamp()).Time, d.now)
	if status.DrainedAt != nil && slices.ContainsFunc(d.plan.evict, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(status.DrainedAt.Time) }) {
		d.startOver()
	}
	left := slices.Concat(d.plan.evict, d.plan.leaving)
	var short []budgetUse
	if len(left) == 0 {
		if short, err = d.shortBudgets(ctx); len(short) == 0 {
			return nil, err
		}
	}

	if !d.within(&status.DrainStartedAt, d.machine.Spec.Deletion.DrainTimeout) {
		if status.DrainedAt == nil {
			d.env.Recorder.Eventf(d.machine, corev1.EventTypeWarning, v1beta1.ReasonDrainTimedOut, "Continuing without %d pods", len(left)+len(d.plan.returned))
		}
		return nil, nil
	}
	status.DrainedAt = nil
	if len(left) == 0 {
		return d.evictReturned(ctx, short), nil
	}
	next := firstToStop(left)
	if cause := ptr.Deref(status.Disruption, v1beta1.Disruption{}).Cause; cause == v1beta1.DisruptionScaleDown || cause == v1beta1.DisruptionConsolidation {
		next = largestFirst(next, d.now)
	}
	return d.evictCounted(ctx, next)
}

// evictCounted evicts the pods whose budgets have counted right.
func (d *deletion) evictCounted(ctx context.Context, pods []*corev1.Pod) (*framework.Blocker, error) {
	stale, err := d.staleBudgets(ctx, pods)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, use := range stale {
		names = append(names, use.name())
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return slices.Contains(use.asked, pod) })
	}
	if blocker := d.evict(ctx, pods); len(stale) == 0 || blocker.Reason != v1beta1.ReasonDraining {
		return blocker, nil
	}
	return framework.Blockerf(v1beta1.ReasonDraining, "waiting for kube-controller-manager to count the pods of the PodDisruptionBudget %s again", summarizeNames(names)), nil
}

// evictReturned gives the scheduler more chances to place elsewhere the pods that a budget cannot spare, ever more rarely.
func (d *deletion) evictReturned(ctx context.Context, short []budgetUse) *framework.Blocker {
	settled := d.now.Add(-max(shortestReturn, d.now.Sub(d.machine.Status.DrainStartedAt.Time)/2))
	var due []*corev1.Pod
	var names []string
	for _, use := range short {
		names = append(names, use.name())
	}
	for _, pod := range d.plan.returned {
		if pod.CreationTimestamp.Time.Before(settled) && slices.ContainsFunc(short, func(use budgetUse) bool {
			return slices.ContainsFunc(use.healthy, func(counted *corev1.Pod) bool { return counted.UID == pod.UID })
		}) {
			due = append(due, pod)
		}
	}
	_ = d.evict(ctx, due) // the cause of the wait is another
	return framework.Blockerf(v1beta1.ReasonEvictionBlocked, "pods that tolerate the cordon come back to the Node, and the PodDisruptionBudget %s cannot spare them. "+
		"Add Nodes, narrow their tolerations, or set spec.deletion.drainTimeout", summarizeNames(names))
}

// stopDaemons lets the pods of DaemonSets end gracefully. They come last, since detaching volumes and the owners of
// hooks need them. Each gets its own grace period and no more, and those that take their places are left alone.
func (d *deletion) stopDaemons(ctx context.Context) (*framework.Blocker, error) {
	if !framework.NodeReady(d.node) {
		return nil, nil
	}
	if d.state.daemons == nil {
		d.state.daemons = map[types.UID]time.Time{}
		for _, pod := range d.plan.daemons {
			d.state.daemons[pod.UID] = time.Time{}
		}
	}
	running := firstToStop(slices.DeleteFunc(slices.Clone(d.plan.daemons), func(pod *corev1.Pod) bool {
		asked, first := d.state.daemons[pod.UID]
		if pod.DeletionTimestamp != nil {
			return !first || d.now.After(pod.DeletionTimestamp.Time)
		}
		if first && !asked.IsZero() && d.now.Sub(asked) >= daemonPatience {
			d.env.Recorder.Eventf(d.machine, corev1.EventTypeWarning, v1beta1.ReasonDrainTimedOut, "Continuing without the DaemonSet's pod %s, which could not be evicted", podName(pod))
			delete(d.state.daemons, pod.UID)
			return true
		}
		return !first
	}))
	if timeout := d.machine.Spec.Deletion.DrainTimeout; len(running) == 0 || (timeout != nil && timeout.Duration > 0 && !d.withinGracePeriod("daemons", timeout.Duration)) {
		return nil, nil
	}
	// With drainedAt stored, no later reconcile waits for these pods' volumes, whose driver is about to stop too.
	if err := d.save(ctx); err != nil {
		return nil, err
	}
	var names []string
	for _, pod := range running {
		asked := cmp.Or(d.state.daemons[pod.UID], d.now)
		d.state.daemons[pod.UID], names = asked, append(names, podName(pod))
		d.lookAgain(d.now.Sub(asked))
	}
	_ = d.evict(ctx, running) // the cause of the wait is another
	return &framework.Blocker{Reason: v1beta1.ReasonStoppingDaemons, Message: "waiting for these pods of DaemonSets to stop: " + summarizeNames(names)}, nil
}

// within starts a wait's clock if need be, and reports whether the wait may continue.
func (sc *scope) within(started **metav1.Time, timeout *v1beta1.Duration) bool {
	if *started == nil {
		*started = sc.timestamp()
	}
	waited := sc.now.Sub((*started).Time)
	if timeout != nil && timeout.Duration > 0 {
		if waited >= timeout.Duration {
			return false
		}
		sc.requeueIn(timeout.Duration - waited)
	}
	sc.lookAgain(waited)
	return true
}

func (sc *scope) lookAgain(waited time.Duration) {
	sc.requeueIn(min(max(waited/5, shortestDrainPause), longestDrainPause))
}
