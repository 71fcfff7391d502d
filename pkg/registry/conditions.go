package registry

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// stepConditions keep one status while they go from reason to reason. No timeout runs from their lastTransitionTime.
var stepConditions = []string{
	v1beta1.ConditionProgressing, v1beta1.ConditionBlocked, v1beta1.ConditionDegraded, v1beta1.ConditionUsingLastGood, v1beta1.ConditionDisruptionBlocked,
	v1beta1.ConditionDeleting, v1beta1.ConditionInstanceReady, v1beta1.ConditionJoined, v1beta1.ConditionLoadBalanced, v1beta1.ConditionDrifted,
}

// dateReasons counts a new reason of those conditions as a transition. A rollout that began a minute ago would
// otherwise be as old as its pool.
func dateReasons(object, old runtime.Object) {
	before, conditions := conditionsOf(old), conditionsOf(object)
	for i := range conditions {
		now := &conditions[i]
		was := meta.FindStatusCondition(before, now.Type)
		if was != nil && was.Reason != now.Reason && was.LastTransitionTime.Equal(&now.LastTransitionTime) && slices.Contains(stepConditions, now.Type) {
			now.LastTransitionTime = metav1.Now().Rfc3339Copy()
		}
	}
}

func conditionsOf(object runtime.Object) []metav1.Condition {
	if conditions := part(object, "Status").FieldByName("Conditions"); conditions.IsValid() {
		return conditions.Interface().([]metav1.Condition)
	}
	return nil
}
