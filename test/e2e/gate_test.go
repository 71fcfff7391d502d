package e2e

import (
	"slices"
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestEachDeletionCarriesItsCauseAndACountTakesTheDrainedMachine(t *testing.T) {
	f := harness.New(t)
	f.CreateSet("pool", 3, f.SimulatedSpec())
	machines := f.WaitRunning(3)
	deleted, drained := machines[0].Name, machines[2]
	// cause deletes a Machine, and reads it while a finalizer keeps it.
	cause := func(name string, remove func()) v1beta1.Disruption {
		f.Kubectl("patch", "machine", name, "--type=json", "-p", `[{"op":"add","path":"/metadata/finalizers/-","value":"example.com/keep"}]`)
		remove()
		m := f.WaitMachine(name, "destroyed", func(m *v1beta1.Machine) bool { return !slices.Contains(m.Finalizers, v1beta1.MachineFinalizer) })
		f.Kubectl("patch", "machine", name, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		if m.Status.Disruption == nil {
			t.Fatalf("%s went without a cause", name)
		}
		return *m.Status.Disruption
	}

	f.Kubectl("cordon", drained.Status.NodeRef.Name)
	// The controller-manager has seen the cordon once it has seen a later change to the Node.
	f.Guests.SetReady(drained.Spec.InstanceName, false)
	f.Kubectl("wait", "ms/pool", "--for=jsonpath={.status.availableReplicas}=2", "--timeout=100s")
	f.Guests.SetReady(drained.Spec.InstanceName, true)
	f.Kubectl("wait", "ms/pool", "--for=jsonpath={.status.availableReplicas}=3", "--timeout=100s")
	if got := cause(drained.Name, func() { f.Scale("pool", 2) }); got.Cause != v1beta1.DisruptionResize || got.RequestedBy != userOf(f) {
		t.Errorf("the scale-down left %+v", got)
	}
	if got := cause(deleted, func() { f.Kubectl("delete", "machine", deleted, "--wait=false") }); got.Cause != v1beta1.DisruptionDelete || got.RequestedBy == "" {
		t.Errorf("the user's delete left %+v", got)
	}
}
