package machinedeployment

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// provision gives instances, and no Nodes, to the Machines that have none.
func (f fleet) provision() {
	for _, m := range f.machines() {
		if m.Status.ProvisionedAt == nil {
			m.Status.ProvisionedAt = new(metav1.Now())
			f.Put(&m)
		}
	}
	f.Settle()
}

func TestTheRestWaitsUntilTheCanaryHasSoaked(t *testing.T) {
	fc.Test(t, "for longer than the progress deadline", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		f.edit("second", "strategy: {canary: {soak: 1h}, rollingUpdate: {maxSurge: 2}}")
		f.want("first first second", "True/WaitingForCanary")
		f.boot()
		c.Pass(59 * time.Minute)
		f.want("first second", "True/WaitingForCanary")
		c.Pass(2 * time.Minute)
		f.want("first second second", "True/Rolling")
		f.boot()
		f.want("second second", "True/Complete")
		c.WantIdle()
	})
}

func TestOnlyItsOwnShortCircuitKeepsARevisionFromFailing(t *testing.T) {
	for silent, fails := range map[string]bool{"a": false, "b": true} {
		fc.Test(t, "with silent Nodes in "+silent, func(t *testing.T, c *fc.Cluster) {
			f := startFleet(c)
			f.edit("second", "")
			f.provision()
			f.gate.Confine(disruption.Confinement{"": sets.New(silent)})
			c.Put(fc.Make[v1beta1.FleetConfig]("default", `status: {conditions: [{type: RemediationStopped, status: "True", reason: TooManyQuietNodes}]}`))
			c.Pass(31 * time.Minute)
			if failure := fc.Get[v1beta1.MachineDeployment](c, "a/web").Status.Failure; (failure != nil) != fails {
				t.Errorf("the failure is %+v", failure)
			}
		})
	}
}

func TestAPoolGoesBackFromAFailedRevision(t *testing.T) {
	const failed = "False/RevisionFailed"
	fc.Test(t, "and scales from the good one until a restart or a change", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		f.edit("second", "revisionHistoryLimit: 0")
		f.provision()
		c.Pass(31 * time.Minute)
		f.want("first first", failed)
		c.WantIdle()

		d := fc.Get[v1beta1.MachineDeployment](c, "a/web")
		d.Spec.Replicas = new(int32(3))
		c.Put(d)
		c.Settle()
		f.boot()
		f.want("first first first", failed)

		restart := fmt.Sprintf("restartAt: %q", time.Now().UTC().Format(time.RFC3339))
		f.edit("second", restart)
		f.want("first first second", "True/Rolling")
		f.provision()
		c.Pass(31 * time.Minute)
		f.want("first first", failed)

		f.edit("third", restart)
		f.boot()
		f.boot()
		f.want("third third", "True/Complete")
	})
	fc.Test(t, "to full strength, with no surge, while it is paused", func(_ *testing.T, c *fc.Cluster) {
		const spec = "revisionHistoryLimit: 0, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}"
		f := startFleet(c)
		f.edit("second", spec)
		f.want("second second", "True/Rolling")
		f.provision()
		f.edit("second", spec+", paused: true")
		c.Pass(31 * time.Minute)
		f.want("first first", failed)
	})
	fc.Test(t, "but not for the time of a hold", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		f.edit("second", "")
		f.provision()
		c.Put(fc.Installation("moving"))
		c.Pass(time.Hour)
		c.Put(fc.Installation(""))
		c.Pass(29 * time.Minute)
		f.boot()
		f.boot()
		f.want("second second", "True/Complete")
	})
	fc.Test(t, "and not without a good one", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		fresh := web("broken", "")
		fresh.Name, fresh.UID = "fresh", "fresh"
		c.Put(fresh)
		c.Settle()
		f.provision()
		c.Pass(time.Hour)
		if status := fc.Get[v1beta1.MachineDeployment](c, "a/fresh").Status; status.Failure != nil || status.Replicas != 2 ||
			fc.Condition(status.Conditions, "Progressing") != "False/ProgressDeadlineExceeded" {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestCorrectingABootImageEndsTheBackoff(t *testing.T) {
	fc.Test(t, "of a pool that has never worked", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		image := func(name string, number int) fc.Object {
			return fc.Make[v1beta1.BootImage]("os", "spec: {images: [{provider: simulated, image: %s}]}, status: {version: {number: %d}}", name, number)
		}
		fresh := web("broken", "")
		fresh.Name, fresh.UID, fresh.Spec.Template.Spec.OS.BootImage = "fresh", "fresh", "os"
		c.Put(image("broken", 0), fresh)
		c.Settle()
		for _, m := range f.machines() {
			if m.Spec.OS.BootImage != "" {
				m.Status.FailureReason = v1beta1.ReasonInvalidConfig
				c.Put(&m)
			}
		}
		c.Settle()
		if status := fc.Get[v1beta1.MachineDeployment](c, "a/fresh").Status; status.Backoff == nil || status.Failure != nil {
			t.Fatalf("the status is %+v", status)
		}
		c.Put(image("mended", 1))
		c.Settle()
		if status := fc.Get[v1beta1.MachineDeployment](c, "a/fresh").Status; status.Backoff != nil || status.Replicas != 2 {
			t.Errorf("the status is %+v", status)
		}
	})
}
