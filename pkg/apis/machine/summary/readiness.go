package summary

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Readiness returns whether a Machine is ready, with the reason of the first thing that is wrong with it, or none. An
// instance that has stopped counts at once, although its Node stays Ready for a while.
func Readiness(m *v1beta1.Machine) metav1.Condition {
	find := func(conditionType string) metav1.Condition {
		return ptr.Deref(meta.FindStatusCondition(m.Status.Conditions, conditionType), metav1.Condition{})
	}
	readiness := metav1.Condition{Type: v1beta1.ConditionReady, Status: cmp.Or(find(v1beta1.ConditionReady).Status, metav1.ConditionFalse)}
	if find(v1beta1.ConditionInstanceReady).Status == metav1.ConditionFalse {
		readiness.Status = metav1.ConditionFalse
	}
	if m.DeletionTimestamp != nil {
		readiness.Reason = find(v1beta1.ConditionDeleting).Reason
		return readiness
	}
	if readiness.Reason = m.Status.FailureReason; readiness.Reason != "" {
		return readiness
	}
	for _, conditionType := range []string{v1beta1.ConditionInstanceReady, v1beta1.ConditionReady, v1beta1.ConditionUsable} {
		if found := find(conditionType); found.Status != metav1.ConditionTrue {
			readiness.Reason = cmp.Or(readiness.Reason, found.Reason)
		}
	}
	return readiness
}
