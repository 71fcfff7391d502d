package registry

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestANewReasonIsAsOldAsItself(t *testing.T) {
	long := metav1.NewTime(time.Now().Add(-time.Hour))
	with := func(conditionType, reason string) *v1beta1.Machine {
		return &v1beta1.Machine{Status: v1beta1.MachineStatus{Conditions: []metav1.Condition{{Type: conditionType, Reason: reason, LastTransitionTime: long}}}}
	}
	for _, tc := range []struct {
		conditionType, reason string
		redated               bool
	}{
		{v1beta1.ConditionDeleting, v1beta1.ReasonEvictionBlocked, true},
		{v1beta1.ConditionDeleting, v1beta1.ReasonDraining, false},
		// Timeouts run from this one.
		{v1beta1.ConditionReady, v1beta1.ReasonNodeNotReady, false},
	} {
		m := with(tc.conditionType, tc.reason)
		if dateReasons(m, with(tc.conditionType, v1beta1.ReasonDraining)); m.Status.Conditions[0].LastTransitionTime.After(long.Time) != tc.redated {
			t.Errorf("%+v: the time is %s", tc, m.Status.Conditions[0].LastTransitionTime)
		}
	}
}
