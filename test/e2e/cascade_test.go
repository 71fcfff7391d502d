package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// The cases run together, but apart from other tests, whose errors would be in the same logs.
func TestCascadesAndNamespaceDeletionFinishWithoutErrors(t *testing.T) {
	alone := harness.Serial(t)
	cases := map[string]func(f *harness.Fixture){
		"background": func(f *harness.Fixture) {
			f.Kubectl("delete", "machineset", "workers", "--cascade=background")
			f.WaitRunning(0)
		},
		"foreground": func(f *harness.Fixture) {
			f.Kubectl("delete", "machineset", "workers", "--cascade=foreground")
			if left := f.ListMachines(); len(left) > 0 {
				f.T.Errorf("the set was deleted before %s", left[0].Name)
			}
		},
		"orphan": func(f *harness.Fixture) {
			f.Kubectl("delete", "machineset", "workers", "--cascade=orphan")
			f.WaitVMs(f.WaitMachines(2, "running without an owner", func(m *v1beta1.Machine) bool {
				return len(m.OwnerReferences) == 0 && m.Status.Phase == v1beta1.PhaseRunning
			}))
			f.Kubectl("delete", "machines", "--all")
		},
		"namespace": func(f *harness.Fixture) { f.Kubectl("delete", "namespace", f.Namespace) },
	}
	t.Run("delete", func(t *testing.T) {
		for name, remove := range cases {
			f := alone.In(t, alone.NewNamespace())
			f.CreateSet("workers", 2, f.VSphereSpec())
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := f.In(t, f.Namespace)
				f.WaitVMs(f.WaitRunning(2))
				remove(f)
				f.WaitVMs(nil)
			})
		}
	})
	if logged := alone.LogErrors(); len(logged) > 0 {
		t.Errorf("Remuda logged errors:\n%s", strings.Join(logged, "\n"))
	}
}

func TestDeletingACopyOfAMachineLeavesTheOriginalsVM(t *testing.T) {
	f := harness.New(t)
	f.CreateMachine("original", f.VSphereSpec())
	original := f.WaitRunning(1)[0]

	var dump v1beta1.Machine
	f.Must(yaml.Unmarshal([]byte(f.Kubectl("get", "machine", "original", "-o", "yaml")), &dump))
	dump.Name = "copy"
	manifest, err := yaml.Marshal(dump)
	f.Must(err)
	f.Apply(string(manifest))
	f.Kubectl("wait", "machine/copy", "--for=condition=Conflict", "--timeout=100s")
	f.Kubectl("delete", "machine", "copy")

	after := f.WaitRunning(1)
	expectConfiguredAndJoined(f, after)
	node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, original.Spec.InstanceName, metav1.GetOptions{})
	f.Must(err)
	if after[0].Spec.ProviderID != original.Spec.ProviderID || node.UID != original.Status.NodeRef.UID || node.Spec.Unschedulable {
		t.Errorf("the original has the instance %s, and the Node %+v", after[0].Spec.ProviderID, node)
	}
}
