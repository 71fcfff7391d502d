package machinedeployment

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAReplacementThatOutlastsItsWindowCanStall(t *testing.T) {
	began := time.Unix(1e9, 0)
	d := &v1beta1.MachineDeployment{Status: v1beta1.MachineDeploymentStatus{OutdatedReplicas: 1, LastProgressAt: &metav1.Time{Time: began}}}
	for _, test := range []struct {
		replacing int32
		after     time.Duration
		want      string
	}{
		{0, time.Hour, "OutsideWindow"},
		{1, time.Minute, "OutsideWindow"},
		{1, time.Hour, v1beta1.ReasonProgressDeadlineExceeded},
	} {
		outcome := &pool.Outcome{Outdated: 1, Replacing: test.replacing}
		if got, _, _ := progress(d, &d.Status, outcome, framework.Blockerf("OutsideWindow", "closed"), began.Add(test.after)); got.Reason != test.want {
			t.Errorf("%+v gives %+v", test, got)
		}
	}
}
