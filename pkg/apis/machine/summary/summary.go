// Package summary sums an object's conditions up in Reconciling and Stalled, which tools built on kstatus read, such
// as Flux and Helm. At most one of the two is true.
package summary

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	// passing are the reasons of Blocked that usually end with nobody's help.
	passing = []string{v1beta1.ReasonSurgeLimit, v1beta1.ReasonSetOrphaning, v1beta1.ReasonAccountUnavailable, v1beta1.ReasonNoCapacity}
	// resting are the reasons of Progressing for which the spec itself asks. A wait for a window may last a week.
	resting = []string{v1beta1.ReasonRolloutComplete, v1beta1.ReasonPaused, v1beta1.ReasonOutsideWindow, v1beta1.ReasonWaitingForDeletion, v1beta1.ReasonAwaitingDeletion}
)

// Pool sets both conditions of a set, a deployment or the control-plane set.
func Pool(conditions *[]metav1.Condition, generation int64) {
	find := func(conditionType string) metav1.Condition {
		if found := meta.FindStatusCondition(*conditions, conditionType); found != nil {
			return *found
		}
		return metav1.Condition{}
	}
	ready, progress, blocked := find(v1beta1.ConditionReady), find(v1beta1.ConditionProgressing), find(v1beta1.ConditionBlocked)
	reconciling := metav1.Condition{Type: v1beta1.ConditionReconciling, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonSettled, ObservedGeneration: generation}
	stalled := metav1.Condition{Type: v1beta1.ConditionStalled, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonNotStalled, ObservedGeneration: generation}
	raise := func(condition *metav1.Condition, cause metav1.Condition) {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, cause.Reason, cause.Message
	}
	halt := func(cause metav1.Condition) {
		raise(&stalled, cause)
		reconciling.Reason = cause.Reason
	}
	switch {
	case progress.Reason == v1beta1.ReasonInactive:
	// That includes a control-plane set that is Degraded.
	case progress.Status == metav1.ConditionFalse:
		halt(progress)
	case blocked.Status == metav1.ConditionTrue && !slices.Contains(passing, blocked.Reason):
		halt(blocked)
	case blocked.Status == metav1.ConditionTrue:
		raise(&reconciling, blocked)
	case progress.Status == metav1.ConditionTrue && !slices.Contains(resting, progress.Reason):
		raise(&reconciling, progress)
	case ready.Status == metav1.ConditionFalse:
		raise(&reconciling, ready)
	}
	meta.SetStatusCondition(conditions, reconciling)
	meta.SetStatusCondition(conditions, stalled)
}

// Machine keeps each of the two only while it is true, since a fleet has many Machines. Once there is a Ready
// condition, that is enough for a Machine that has not failed.
func Machine(m *v1beta1.Machine) {
	keep := func(conditionType string, isTrue bool, reason, message string) {
		if !isTrue {
			meta.RemoveStatusCondition(&m.Status.Conditions, conditionType)
			return
		}
		meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
			Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message, ObservedGeneration: max(0, m.Status.ObservedGeneration),
		})
	}
	failed := m.Status.FailureReason != ""
	keep(v1beta1.ConditionStalled, failed, m.Status.FailureReason, m.Status.FailureMessage)
	keep(v1beta1.ConditionReconciling, !failed && meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionReady) == nil, string(m.Phase()), "The Node has not joined yet")
}
