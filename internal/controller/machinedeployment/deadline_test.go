package machinedeployment

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// drift plays the drift controller, and returns a function that counts the Machines to which it gave the deadline.
func (f fleet) drift(within time.Duration) (left func() int) {
	for _, m := range f.machines() {
		m.Status.Drift = []v1beta1.Drift{{Reason: v1beta1.DriftBootImage, Name: "base", Since: metav1.Now(), ReplaceBy: new(metav1.NewTime(time.Now().Add(within)))}}
		m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{Type: v1beta1.ConditionDrifted, Status: metav1.ConditionTrue, Reason: "BootImage"})
		f.Put(&m)
	}
	f.Settle()
	return func() (n int) {
		for _, m := range f.machines() {
			n += len(m.Status.Drift)
		}
		return n
	}
}

func TestNoSettingOfADeploymentOutlastsADeadline(t *testing.T) {
	for name, edit := range map[string][2]string{
		"no replaceOn":            {"first", ""},
		"a pause":                 {"first", "paused: true"},
		"a pause before a change": {"second", "paused: true"},
		"OnDelete":                {"first", "strategy: {type: OnDelete}"},
		"a window far away":       {"first", `strategy: {maintenanceWindows: [{schedule: "0 0 1 7 *", duration: 1h}]}`},
		"a canary":                {"first", "strategy: {canary: {soak: 1000h}}"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			f := startFleet(c)
			f.edit(edit[0], edit[1])
			left := f.drift(10 * time.Hour)
			c.Pass(9*time.Hour - time.Minute)
			if status := fc.Get[v1beta1.MachineDeployment](c, "a/web").Status; status.Replicas != 2 || status.DriftedReplicas != 2 || status.UpdatedReplicas != 0 {
				t.Fatalf("before the deadline is near, the status is %+v", status)
			}
			c.Pass(2 * time.Minute)
			for want := 2; want > 0; want-- {
				if left() != want || len(f.machines()) != 3 {
					t.Fatalf("%d of %d Machines have drifted, want %d of 3", left(), len(f.machines()), want)
				}
				f.boot()
			}
			if left() != 0 || len(f.machines()) != 2 {
				t.Fatalf("%d of %d Machines have drifted at the end", left(), len(f.machines()))
			}
			c.WantIdle()
		})
	}
}

func TestAWindowBeforeTheDeadlineIsUsed(t *testing.T) {
	fc.Test(t, "without replaceOn", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		f.edit("first", `strategy: {maintenanceWindows: [{schedule: "0 12 * * *", duration: 1h}]}`)
		left := f.drift(100 * time.Hour)
		f.want("first first", "True/OutsideWindow")
		c.Pass(12*time.Hour + time.Minute)
		f.boot()
		if f.boot(); left() != 0 {
			t.Errorf("%d Machines have drifted", left())
		}
	})
}
