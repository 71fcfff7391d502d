package pool

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestMachinesThatAreNeverUsableCauseBackoffAndStay(t *testing.T) {
	state := poolState{now: epoch.Add(time.Hour), outdated: func(*v1beta1.Machine) bool { return false }}
	add := func(name string, created time.Time, usable metav1.ConditionStatus, reason string) {
		m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(created)}}
		m.Status.NodeRef, m.Status.Conditions = &v1beta1.NodeReference{Name: name}, []metav1.Condition{
			{Type: v1beta1.ConditionJoined, Status: metav1.ConditionTrue}, {Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue},
			{Type: v1beta1.ConditionUsable, Status: usable, Reason: reason, Message: "it has a taint"},
		}
		if usable == metav1.ConditionTrue {
			m.Status.FirstUsableAt = &m.CreationTimestamp
		}
		state.add(m)
	}

	add("starting", epoch, metav1.ConditionFalse, v1beta1.ReasonStartupTaint)
	if m := state.members[0]; !m.ready || m.available || !m.starting || nextBackoff(nil, state.members, 9, "", state.now) != nil {
		t.Errorf("one that still has time is %+v", m)
	}
	add("first", epoch, metav1.ConditionFalse, v1beta1.ReasonNeverUsable)
	first := nextBackoff(nil, state.members, 9, "", state.now)
	add("second", epoch.Add(2*time.Hour), metav1.ConditionUnknown, v1beta1.ReasonNeverUsable)
	second := nextBackoff(first, state.members, 9, "", epoch.Add(3*time.Hour))
	if second == nil || second.Failures != 2 || second.RetryAt == nil || second.Reason != v1beta1.ReasonNeverUsable || !strings.Contains(second.Message, "it has a taint") {
		t.Fatalf("the back-off is %+v", second)
	}
	for _, m := range state.members {
		if m.lost || m.available {
			t.Errorf("%s is %+v", m.name, m)
		}
	}

	add("joined", epoch.Add(4*time.Hour), metav1.ConditionFalse, v1beta1.ReasonStartupTaint)
	if nextBackoff(second, state.members, 9, "", epoch.Add(5*time.Hour)) == nil {
		t.Error("a Node that has only joined ends it")
	}
	add("usable", epoch.Add(4*time.Hour), metav1.ConditionTrue, v1beta1.ReasonNodeUsable)
	if nextBackoff(second, state.members, 9, "", epoch.Add(5*time.Hour)) != nil {
		t.Error("a usable one does not end it")
	}
}
