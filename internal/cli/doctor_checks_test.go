package cli

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestDoctorFailsWhileTokensAreWithheld(t *testing.T) {
	const approved = "status: {conditions: [{type: BootstrapAutoApproved, status: 'True', message: a binding}]}"
	for fields, want := range map[string]string{"": "ok", approved: "failed", approved + ", spec: {join: {bootstrapAutoApproval: Accept}}": "warning"} {
		r := newRig(t, fc.Make[v1beta1.FleetConfig]("default", "%s", fields))
		if findings, _ := runChecks(t.Context(), []check{{run: r.plugin.checkAutoApproval}}); findings[0].Result != want {
			t.Errorf("with {%s}, got %+v, want %s", fields, findings[0], want)
		}
	}
}

func TestALeaderCountsForAsLongAsItsLeaseLasts(t *testing.T) {
	now := time.Now()
	for _, tc := range []struct {
		holder  string
		seconds int32
		ago     time.Duration
		want    bool
	}{{"a", 8, time.Minute, true}, {"a", 8, 2 * time.Minute, false}, {"a", 300, 2 * time.Minute, true}, {"", 300, 0, false}} {
		lease := coordinationv1.LeaseSpec{HolderIdentity: &tc.holder, LeaseDurationSeconds: &tc.seconds, RenewTime: new(metav1.NewMicroTime(now.Add(-tc.ago)))}
		if got := held(lease, now); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
