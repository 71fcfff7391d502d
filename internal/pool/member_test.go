package pool

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAReadyMachineIsAvailableAfterMinReadySeconds(t *testing.T) {
	machine := &v1beta1.Machine{}
	machine.Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(epoch)}}
	for readyFor, left := range map[time.Duration]time.Duration{20 * time.Second: 10 * time.Second, 30 * time.Second: 0} {
		c := poolState{now: epoch.Add(readyFor), minReady: 30 * time.Second, outdated: func(*v1beta1.Machine) bool { return false }}
		c.add(machine)
		if m := c.members[0]; !m.ready || m.available != (left == 0) || c.nextTransition != left {
			t.Errorf("after %v it is %+v, and is looked at again in %v", readyFor, m, c.nextTransition)
		}
	}
}
