package pool

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// judge says whether the Machines of a revision or a version have shown that it works, or that it does not.
type judge struct {
	now time.Time
	// canaries is how many Machines must have been usable for proof, which is minReadySeconds and the soak together.
	canaries int
	proof    time.Duration
	// deadline is how long an instance has to become usable.
	deadline time.Duration
	// calmSince is from when Remuda has watched the pool with no hold and no outage, or zero if there is one now.
	calmSince time.Time

	// again is how soon an answer may change with no event to say so.
	again time.Duration
}

func (j *judge) reached(moment time.Time) bool {
	j.again = framework.MinRequeue(j.again, moment.Sub(j.now))
	return !moment.After(j.now)
}

// soaked counts the Machines that have proved themselves.
func (j *judge) soaked(tried []*member) int {
	return count(tried, func(m *member) bool {
		at, usable := disruption.AvailableAt(m.machine, j.proof)
		return usable && j.reached(at)
	})
}

// fault returns what one of the Machines has shown to be wrong with what it was made of, or "".
func (j *judge) fault(tried []*member) string {
	if j.calmSince.IsZero() {
		return ""
	}
	for _, m := range slices.SortedFunc(slices.Values(tried), byAge) {
		if why := j.faultOf(m); why != "" {
			return fmt.Sprintf("Machine %s %s", m.name, why)
		}
	}
	return ""
}

func (j *judge) faultOf(m *member) string {
	status, usable := &m.machine.Status, disruption.Usable(m.machine)
	if status.FailureReason == v1beta1.ReasonInvalidConfig && !m.deleting {
		return "failed: " + status.FailureMessage
	}
	if !unfit(m) {
		return ""
	}
	why := usable.Message
	if joined := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionJoined); !m.joined && joined != nil && joined.Message != "" {
		why = joined.Message
	}
	// Other clocks do not stop for a hold or an outage, so they count only for a Machine that has met neither.
	remediated := m.deleting && m.machine.Annotations[v1beta1.RemediatedAnnotation] != ""
	if (remediated || disruption.NeverUsable(m.machine)) && !m.created.Before(j.calmSince) {
		return "did not become available: " + why
	}
	if !m.deleting && j.reached(slices.MaxFunc([]time.Time{status.ProvisionedAt.Time, j.calmSince}, time.Time.Compare).Add(j.deadline)) {
		return fmt.Sprintf("is not usable after %s: %s", j.deadline, why)
	}
	return ""
}

// unfit reports whether the cloud has built and runs a Machine's instance, and it is known not to be usable.
func unfit(m *member) bool {
	status, usable := &m.machine.Status, disruption.Usable(m.machine)
	switch instance := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionInstanceReady); {
	case status.FailureReason == v1beta1.ReasonNeverJoined:
		return status.ProvisionedAt != nil
	case status.ProvisionedAt == nil, m.lost, usable.Reason == v1beta1.ReasonAwaitingJoinCommand:
		return false
	case instance != nil && instance.Status != metav1.ConditionTrue, status.InstanceState == v1beta1.InstanceStopped:
		return false
	case !m.joined, usable.Status == metav1.ConditionFalse:
		return true
	}
	// A Node that reports, and lacks a gate's condition, is not one that is out of reach.
	gated := usable.Reason == v1beta1.ReasonReadinessGate || (usable.Reason == v1beta1.ReasonNeverUsable && len(m.machine.Spec.Node.ReadinessGates) > 0)
	return gated && meta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionReady)
}

// cutOff reports whether none of the Machines that have worked can be reached. New ones then fail through no fault
// of their template.
func cutOff(members []*member) bool {
	worked, _ := split(members, func(m *member) bool { return !m.deleting && disruption.WasUsable(m.machine) })
	return len(worked) > 0 && count(worked, func(m *member) bool { return m.unknown }) == len(worked)
}

// canary returns what holds a rollout back until enough up-to-date Machines have soaked, or nil.
func (j *judge) canary(updated []*member, soak time.Duration) *Holdback {
	if j.soaked(updated) >= j.canaries {
		return nil
	}
	return &Holdback{j.canaries, *framework.Blockerf(v1beta1.ReasonWaitingForCanary,
		"the others wait until the canary of %d has been available for %s", j.canaries, soak)}
}
