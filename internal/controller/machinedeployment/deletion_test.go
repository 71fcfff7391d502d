package machinedeployment

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestADeploymentThatIsBeingDeletedCountsWhatIsLeft(t *testing.T) {
	fc.Test(t, "in the foreground", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		d := fc.Get[v1beta1.MachineDeployment](c, "a/web")
		d.DeletionTimestamp, d.Finalizers = new(metav1.Now()), []string{metav1.FinalizerDeleteDependents}
		f.Put(d)
		f.Settle()
		machines := f.machines()
		machines[0].DeletionTimestamp, machines[0].Finalizers = new(metav1.Now()), []string{v1beta1.MachineFinalizer}
		f.Put(&machines[0])
		for i := range machines[1:] {
			f.Remove(&machines[i+1])
		}
		f.Settle()

		status := fc.Get[v1beta1.MachineDeployment](c, "a/web").Status
		if status.Replicas+status.ReadyReplicas+status.AvailableReplicas+status.UpdatedReplicas != 0 || status.DeletingReplicas != 1 ||
			fc.Condition(status.Conditions, v1beta1.ConditionReady) != "False/Deleting" || len(f.machines()) != 1 {
			t.Errorf("with %d Machines, the status is %+v", len(f.machines()), status)
		}
		f.WantIdle()
	})
}
