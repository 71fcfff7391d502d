package machinedeployment

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/window"
)

// closed returns why no voluntary replacement may start, or nil, and when that may change by itself.
func (sc *scope) closed() (wait *framework.Blocker, recheck time.Duration) {
	spec := &sc.deployment.Spec
	if spec.RestartAt != nil {
		recheck = rollout.RestartBegins(spec.RestartAt).Sub(sc.now)
	}
	open, until, err := window.Open(spec.Strategy.MaintenanceWindows, sc.now)
	recheck = framework.MinRequeue(recheck, until.Sub(sc.now))

	switch {
	case spec.Paused:
		wait = framework.Blockerf(v1beta1.ReasonPaused, "the deployment is paused; unset spec.paused to continue")
	case sc.pending:
		wait = sc.Blocked
	case spec.Strategy.Type == v1beta1.DeploymentOnDelete:
		wait = framework.Blockerf(v1beta1.ReasonWaitingForDeletion, "the strategy is OnDelete; delete or replace the others to update them")
	case err != nil:
		wait = framework.Blockerf(v1beta1.ReasonOutsideWindow, "a maintenance window cannot be read: %v", err)
	case !open:
		wait = framework.Blockerf(v1beta1.ReasonOutsideWindow, "the next maintenance window opens at %s", until.Format(time.RFC3339))
	}
	return wait, recheck
}

// report writes what a deployment adds to a pool's status, and returns the time to its progress deadline.
func (sc *scope) report(outcome *pool.Outcome, wait *framework.Blocker) time.Duration {
	status := &sc.updated.Status
	if sc.pending {
		outcome.Failed = nil // the template has changed since
		outcome.Outdated, outcome.Updated, outcome.Current, outcome.UpdatedAvailable = outcome.Outdated+outcome.Updated, 0, 0, 0
	}
	status.UpdatedReplicas, status.OutdatedReplicas = outcome.Current, outcome.Outdated
	status.ReplacingReplicas, status.Revision = outcome.Replacing, rollout.Revision(sc.Current)

	floor := ptr.Deref(sc.Spec.Replicas, 1) - int32(sc.Rollout.MaxUnavailable)
	reason := v1beta1.ReasonMinimumAvailable
	if status.AvailableReplicas < floor {
		reason = v1beta1.ReasonBelowMinimum
	}
	sc.SetCondition(v1beta1.ConditionAvailable, status.AvailableReplicas >= floor, *framework.Blockerf(reason, "At least %d Machines must be available", floor))

	state, since, left := progress(sc.deployment, status, outcome, wait, sc.now)
	status.LastProgressAt = since
	late := state.Reason == v1beta1.ReasonProgressDeadlineExceeded
	if late && !stalled(sc.deployment) {
		sc.env.Recorder.Event(sc.deployment, corev1.EventTypeWarning, state.Reason, state.Message)
	}
	sc.SetCondition(v1beta1.ConditionProgressing, !late && state != outcome.Failed, *state)
	return left
}

// progress says where a rollout stands, when it last advanced, and how long it has left to do so again.
func progress(d *v1beta1.MachineDeployment, status *v1beta1.MachineDeploymentStatus, outcome *pool.Outcome, wait *framework.Blocker,
	now time.Time) (state *framework.Blocker, since *metav1.Time, left time.Duration) {
	replicas, last := ptr.Deref(d.Spec.Replicas, 1), &d.Status
	sameSpec := last.ObservedGeneration == d.Generation
	// Whoever has just asked for a restart must not be told that it is over.
	if rollout.RestartImminent(&d.Spec, now) && (outcome.Failed != nil || (outcome.Outdated == 0 && outcome.Updated > 0)) {
		return framework.Blockerf(v1beta1.ReasonRolling, "The restart begins at %s", rollout.RestartBegins(d.Spec.RestartAt).UTC().Format(time.RFC3339)), nil, 0
	}
	if outcome.Failed != nil {
		return outcome.Failed, nil, 0
	}
	if outcome.Deferred != nil && outcome.Outdated == 0 {
		return outcome.Deferred, nil, 0
	}
	was := meta.FindStatusCondition(last.Conditions, v1beta1.ConditionProgressing)
	// A Node that fails after a rollout does not reopen it.
	settled := sameSpec && was != nil && was.Reason == v1beta1.ReasonRolloutComplete
	if outcome.Outdated+outcome.Draining == 0 && (settled || (outcome.Updated == replicas && outcome.UpdatedAvailable == replicas)) {
		state = framework.Blockerf(v1beta1.ReasonRolloutComplete, "Revision %d is rolled out", status.Revision)
		if status.DriftedReplicas > 0 {
			state.Message += fmt.Sprintf(", and %d of its Machines have drifted", status.DriftedReplicas)
		}
		return state, nil, 0
	}

	counts := fmt.Sprintf("%d of %d Machines are up to date and available", outcome.UpdatedAvailable, replicas)
	reason := v1beta1.ReasonRolling
	// A rollout lasts until the last of its new Machines is available. The old ones can be gone before any status has said so.
	begun := was != nil && (was.Reason == v1beta1.ReasonRolling || last.OutdatedReplicas > 0 || (last.Revision != 0 && last.Revision != status.Revision))
	if outcome.Outdated+outcome.Draining == 0 && !begun {
		reason = v1beta1.ReasonScaling
	}
	if outcome.Outdated > 0 && wait != nil {
		reason, counts = wait.Reason, counts+"; "+wait.Message
		// Replacements that have started count against the fleet's limit, so their clock runs on.
		if outcome.Replacing == 0 {
			return framework.Blockerf(reason, "%s", counts), nil, 0
		}
	} else if blocked := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionBlocked); blocked != nil && blocked.Status == metav1.ConditionTrue {
		counts += "; " + blocked.Message
	} else if outcome.Draining > 0 {
		counts += fmt.Sprintf(", and %d old ones are being deleted", outcome.Draining)
	}

	// A new Machine is no progress until it is available, or a template that keeps failing would never be late.
	since = last.LastProgressAt
	if since == nil || !sameSpec || status.AvailableReplicas > last.AvailableReplicas || outcome.Outdated < last.OutdatedReplicas {
		since = ptr.To(metav1.NewTime(now).Rfc3339Copy())
	}
	deadline := time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, v1beta1.DefaultProgressDeadlineSeconds)) * time.Second
	if left = since.Add(deadline).Sub(now); left <= 0 {
		return framework.Blockerf(v1beta1.ReasonProgressDeadlineExceeded, "No progress for %s: %s. The conditions of the Machines say what they wait for", deadline, counts), since, 0
	}
	return framework.Blockerf(reason, "%s", counts), since, left
}
