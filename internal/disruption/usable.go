package disruption

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Usable returns what the machine controller last found, with Assess. Only True counts as a replacement, and
// only False makes a Machine expendable. A Machine that is being deleted keeps its last value.
//
// The controller-manager of v0.1.0 writes only Ready, so that stands in for a missing Usable and bounds a stale one.
func Usable(m *v1beta1.Machine) metav1.Condition {
	ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionReady)
	usable := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionUsable)
	switch {
	case m.Status.FailureReason != "":
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: m.Status.FailureReason, Message: m.Status.FailureMessage}
	case usable == nil && ready == nil:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: v1beta1.ReasonWaitingForNode, Message: "it has no Node"}
	case usable == nil, ready != nil && usable.Status == metav1.ConditionTrue && ready.Status != metav1.ConditionTrue:
		return *ready
	}
	return *usable
}

// AvailableAt returns from when a Machine is available. It is false unless only time is needed for that.
func AvailableAt(m *v1beta1.Machine, minReady time.Duration) (time.Time, bool) {
	usable := Usable(m)
	if usable.Status != metav1.ConditionTrue || m.DeletionTimestamp != nil {
		return time.Time{}, false
	}
	if minReady == 0 {
		return time.Time{}, true // whatever the clock that stamped the condition
	}
	return usable.LastTransitionTime.Add(minReady), true
}

// Available reports whether a Machine has been usable for minReady, and is not being deleted.
func Available(m *v1beta1.Machine, minReady time.Duration, now time.Time) bool {
	at, usable := AvailableAt(m, minReady)
	return usable && !at.After(now)
}

// WasUsable reports whether a Machine has ever been usable.
func WasUsable(m *v1beta1.Machine) bool {
	if m.Status.FirstUsableAt != nil || meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionUsable) != nil {
		return m.Status.FirstUsableAt != nil
	}
	ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionReady)
	return ready != nil && (ready.Status == metav1.ConditionTrue || (m.Status.NodeRef != nil && ready.Reason != v1beta1.ReasonNodeStarting))
}

// NeverUsable reports whether a Machine has passed its startup timeout without having been usable. That is a
// failure of its pool's template, and by itself no reason to delete the Machine: its Node may be running pods.
func NeverUsable(m *v1beta1.Machine) bool {
	reason := Usable(m).Reason
	return reason == v1beta1.ReasonNeverUsable || reason == v1beta1.ReasonNeverJoined
}

// rebootSilence is how long a Node may be silent after a user has had it rebooted.
const rebootSilence = 10 * time.Minute

// ExplainsSilence reports whether a Machine accounts for its Node not reporting: it is leaving, stopped or rebooting.
// Such a Node says nothing about the network, and counting it would let one team halt the whole fleet.
func ExplainsSilence(m *v1beta1.Machine, now time.Time) bool {
	status, reboot := &m.Status, m.Status.Reboot
	rebooting := reboot != nil && reboot.Cause == v1beta1.CauseReboot && reboot.HandledAt != nil && reboot.Error == "" && now.Sub(reboot.HandledAt.Time) < rebootSilence
	return status.NodeRef != nil && (m.DeletionTimestamp != nil || status.FailureReason != "" || status.InstanceState == v1beta1.InstanceStopped || rebooting)
}
