package summary

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// parse reads conditions of the form TYPE/STATUS/REASON.
func parse(text string) (conditions []metav1.Condition) {
	for _, word := range strings.Fields(text) {
		parts := strings.Split(word, "/")
		conditions = append(conditions, metav1.Condition{Type: parts[0], Status: metav1.ConditionStatus(parts[1]), Reason: parts[2]})
	}
	return conditions
}

func verdict(t *testing.T, object any) status.Status {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		t.Fatal(err)
	}
	result, err := status.Compute(&unstructured.Unstructured{Object: content})
	if err != nil {
		t.Fatal(err)
	}
	return result.Status
}

func TestWhatKstatusMakesOfAPool(t *testing.T) {
	const ready, unready = "Ready/True/MachinesAvailable ", "Ready/False/MachinesUnavailable "
	for conditions, want := range map[string]status.Status{
		ready + "Blocked/False/NotBlocked":                        status.CurrentStatus,
		ready + "Progressing/True/Complete":                       status.CurrentStatus,
		ready + "Progressing/True/OutsideWindow":                  status.CurrentStatus,
		ready + "Progressing/False/Inactive Degraded/True/NoPKI":  status.CurrentStatus,
		ready + "Stalled/True/Backoff Reconciling/True/Rolling":   status.CurrentStatus,
		unready + "Progressing/True/OutsideWindow":                status.InProgressStatus,
		ready + "Progressing/True/Rolling":                        status.InProgressStatus,
		ready + "Progressing/True/WaitingForCanary":               status.InProgressStatus,
		unready + "Blocked/True/AccountUnavailable":               status.InProgressStatus,
		unready + "Blocked/True/ResourceQuota":                    status.FailedStatus,
		ready + "Progressing/True/Rolling Blocked/True/Backoff":   status.FailedStatus,
		ready + "Progressing/False/ProgressDeadlineExceeded":      status.FailedStatus,
		ready + "Progressing/False/RevisionFailed":                status.FailedStatus,
		unready + "Progressing/False/NoQuorum Degraded/True/Halt": status.FailedStatus,
	} {
		pool := &v1beta1.MachineDeployment{}
		pool.Status.Conditions = parse(conditions)
		Pool(&pool.Status.Conditions, 1)
		if got := verdict(t, pool); got != want {
			t.Errorf("%s: %s, want %s", conditions, got, want)
		}
	}
}

func TestWhatKstatusMakesOfAMachine(t *testing.T) {
	m := &v1beta1.Machine{}
	for _, step := range []struct {
		conditions, failure string
		want                status.Status
	}{
		{"InstanceReady/False/Creating", "", status.InProgressStatus},
		{"Ready/True/NodeReady", "", status.CurrentStatus},
		{"", v1beta1.ReasonInstanceVanished, status.FailedStatus},
	} {
		m.Status.Conditions, m.Status.FailureReason = append(m.Status.Conditions, parse(step.conditions)...), step.failure
		Machine(m)
		if got := verdict(t, m); got != step.want {
			t.Errorf("%+v: %s, want %s", m.Status.Conditions, got, step.want)
		}
	}
}
