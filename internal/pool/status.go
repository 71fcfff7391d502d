package pool

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// CreateRetryDelay is how soon a rejected create is repeated if nothing is seen to change.
const CreateRetryDelay = 30 * time.Second

// report updates the status, and sums the reconcile up.
func (sc *scope) report() *Outcome {
	if sc.plan.acts() {
		sc = sc.recount()
	}
	blocker := sc.blocker()
	sc.writeStatus(blocker)
	sc.showWaits()
	if blocker != nil && blocker.Reason != v1beta1.ReasonBackoff {
		blocker = nil
	}
	for _, set := range sc.Sets {
		sc.expectationsOf(set).recordReconcile(sc.Current, sc.course, blocker)
	}

	outcome := &Outcome{RequeueAfter: framework.MinRequeue(sc.requeueAfter(), sc.course.again), Sizes: map[types.UID]int32{}, Occupied: sc.occupied, Replacing: int32(sc.plan.replacing)}
	outcome.Wait, outcome.Balanced = sc.wait, sc.balanced
	if sc.Status.Failure != nil {
		outcome.Failed = sc.course.why
	} else if sc.course.deferred {
		outcome.Deferred = sc.course.why
	}
	for _, m := range sc.members {
		switch {
		case m.deleting && m.outdated:
			outcome.Draining++
		case m.deleting:
		case m.outdated:
			outcome.Outdated++
		case m.available:
			outcome.UpdatedAvailable++
			fallthrough
		default:
			if outcome.Updated++; !m.drifted() {
				outcome.Current++
			}
		}
		if !m.deleting {
			outcome.Sizes[ownerOf(m.machine)]++
		}
	}
	return outcome
}

// recount returns the reconcile with the Machines as its own writes have left them.
func (sc *scope) recount() *scope {
	after := sc.observe(sc.Pool)
	after.options, after.plan, after.rejection = sc.options, sc.plan, sc.rejection
	after.wait, after.recheck = sc.wait, sc.recheck
	after.rebalance()
	return after
}

func (sc *scope) requeueAfter() time.Duration {
	requeueAfter := framework.MinRequeue(sc.nextTransition, sc.recheck)
	if sc.rejection != nil {
		requeueAfter = framework.MinRequeue(requeueAfter, CreateRetryDelay)
	}
	if backoff := sc.Status.Backoff; backoff != nil && backoff.RetryAt != nil {
		requeueAfter = framework.MinRequeue(requeueAfter, backoff.RetryAt.Sub(sc.now))
	}
	for _, entry := range sc.Status.Exhausted {
		requeueAfter = framework.MinRequeue(requeueAfter, entry.Until.Sub(sc.now))
	}
	if slices.ContainsFunc(sc.Sets, func(set *v1beta1.MachineSet) bool { return sc.expectationsOf(set).unsettled() }) {
		requeueAfter = framework.MinRequeue(requeueAfter, expectationsTimeout)
	}
	if sc.rejection == nil && (len(sc.plan.create) > writesPerReconcile || len(sc.plan.delete) >= writesPerReconcile) {
		requeueAfter = time.Millisecond
	}
	return requeueAfter
}

// blocker returns why the pool cannot get the Machines that it lacks, or nil.
func (sc *scope) blocker() *framework.Blocker {
	backoff := sc.Status.Backoff
	switch {
	case sc.rejection != nil:
		return sc.ExplainRejection(sc.rejection)
	case sc.options.frozen && sc.options.blocker.Reason == v1beta1.ReasonMoving,
		sc.plan.lacking > 0 && sc.options.blocker != nil && (sc.options.frozen || len(sc.options.zones) == 0):
		return sc.options.blocker
	case sc.plan.lacking > 0 && backoff != nil && backoff.RetryAt != nil:
		return &framework.Blocker{Reason: v1beta1.ReasonBackoff, Message: fmt.Sprintf("%s. One Machine at a time is tried from %s, or all at once when the template changes",
			strings.TrimRight(backoff.Message, "."), backoff.RetryAt.UTC().Format(time.RFC3339))}
	}

	if sc.Blocked != nil {
		return sc.Blocked
	}

	var first *member
	var cause *metav1.Condition
	for _, m := range sc.members {
		waits := waitsFor(m.machine, append(stuckReasons, v1beta1.ReasonPaused)...)
		if waits != nil && !m.deleting && !m.lost && (first == nil || byAge(m, first) < 0) {
			first, cause = m, waits
		}
	}
	if first != nil {
		return &framework.Blocker{Reason: cause.Reason, Message: fmt.Sprintf("Machine %s waits for the cloud: %s", first.name, cause.Message)}
	}

	living := count(sc.members, func(m *member) bool { return !m.deleting })
	if sc.Rollout != nil && sc.plan.lacking > 0 && living < int(ptr.Deref(sc.Spec.Replicas, 1))-sc.Rollout.MaxUnavailable {
		return &framework.Blocker{Reason: v1beta1.ReasonSurgeLimit, Message: "Machines that are still being deleted use up maxSurge; their Deleting conditions say what they wait for"}
	}
	return nil
}

// ExplainRejection explains a failed create. The message must not vary with the generated name, or each
// attempt would change the status, and so cause the next.
func (p *Pool) ExplainRejection(err error) *framework.Blocker {
	message := err.Error()
	if cause, found := apierrors.StatusCause(err, v1beta1.CauseResourceQuota); found {
		return &framework.Blocker{Reason: v1beta1.ReasonResourceQuota, Message: cause.Message + "; the pool continues when the quota is raised, or Machines are deleted"}
	}
	if rejection, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && rejection.ErrStatus.Details != nil {
		// A webhook's words may vary in any way, and name no field.
		if causes := rejection.ErrStatus.Details.Causes; len(causes) > 0 && causes[0].Field != "" {
			return &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: strings.ReplaceAll(message, strconv.Quote(rejection.ErrStatus.Details.Name)+" ", "")}
		}
	}
	last := meta.FindStatusCondition(p.Status.Conditions, v1beta1.ConditionBlocked)
	if last != nil && last.Reason == v1beta1.ReasonCreateRefused && last.ObservedGeneration == p.Object.GetGeneration() {
		message = last.Message
	}
	return &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: message}
}

func (sc *scope) writeStatus(blocker *framework.Blocker) {
	status := sc.Status
	status.ObservedGeneration = sc.Object.GetGeneration()
	status.DeletingReplicas = int32(count(sc.members, func(m *member) bool { return m.deleting }))
	status.Replicas = int32(len(sc.members)) - status.DeletingReplicas
	status.ReadyReplicas = int32(count(sc.members, func(m *member) bool { return m.ready }))
	status.AvailableReplicas = int32(count(sc.members, isAvailable))
	status.FallbackReplicas = int32(count(sc.members, func(m *member) bool { return !m.deleting && m.Fallback != "" }))
	status.ReplicasDefaulted = status.ReplicasDefaulted && status.ReadyReplicas == 0
	sc.showDrift()

	present := map[types.UID]bool{}
	for _, m := range sc.members {
		if sc.removed[m.machine.UID] {
			present[m.machine.UID] = true
		}
	}
	status.PendingRemovals = slices.DeleteFunc(status.PendingRemovals, func(removal v1beta1.PendingRemoval) bool { return !present[removal.UID] })

	wanted := ptr.Deref(sc.Spec.Replicas, 1)
	if status.Replicas == wanted {
		status.PendingResizes = nil
	}
	switch progress := fmt.Sprintf("%d of %d Machines are available", status.AvailableReplicas, wanted); {
	case sc.Object.GetDeletionTimestamp() != nil:
		sc.SetCondition(v1beta1.ConditionReady, false, *framework.Blockerf(v1beta1.ReasonPoolDeleting, "The pool is being deleted, and has %d Machines left", len(sc.members)))
	case status.AvailableReplicas < wanted:
		sc.SetCondition(v1beta1.ConditionReady, false, framework.Blocker{Reason: v1beta1.ReasonMachinesUnavailable, Message: progress})
	case status.Replicas > wanted:
		sc.SetCondition(v1beta1.ConditionReady, false, framework.Blocker{Reason: v1beta1.ReasonSurplusMachines, Message: fmt.Sprintf("There are %d Machines, and %d are wanted", status.Replicas, wanted)})
	default:
		sc.SetCondition(v1beta1.ConditionReady, true, framework.Blocker{Reason: v1beta1.ReasonMachinesAvailable, Message: progress})
	}
	if blocker != nil {
		sc.SetCondition(v1beta1.ConditionBlocked, true, *blocker)
	} else {
		sc.SetCondition(v1beta1.ConditionBlocked, false, framework.Blocker{Reason: v1beta1.ReasonNotBlocked})
	}
}

// SetCondition sets a condition in the pool's status.
func (p *Pool) SetCondition(conditionType string, isTrue bool, why framework.Blocker) {
	status := metav1.ConditionFalse
	if isTrue {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: why.Reason, Message: why.Message, ObservedGeneration: p.Object.GetGeneration(),
	})
}
