package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func hasBrokenImage(m *v1beta1.Machine) bool { return m.Spec.Provider.Simulated.Image == "broken" }

// waitAtFullStrength waits for the reason of a deployment's UsingLastGood, with its replicas available and no other Machine.
func waitAtFullStrength(f *harness.Fixture, name, reason string) []v1beta1.Machine {
	f.T.Helper()
	waitDeployment(f, name, "full strength with "+reason, func(d *v1beta1.MachineDeployment) bool {
		status := &d.Status
		return reasonOf(status.Conditions, v1beta1.ConditionUsingLastGood) == reason &&
			status.AvailableReplicas == *d.Spec.Replicas && status.Replicas+status.DeletingReplicas == *d.Spec.Replicas
	})
	return slices.DeleteFunc(f.ListMachines(), func(m v1beta1.Machine) bool { return m.Labels[v1beta1.DeploymentLabel] != name })
}

func wantImage(f *harness.Fixture, image string, machines []v1beta1.Machine) {
	f.T.Helper()
	for _, m := range machines {
		if got := m.Spec.Provider.Summary().Image; got != image {
			f.T.Fatalf("%s has the image %s, want %s", m.Name, got, image)
		}
	}
}

func TestACanaryThatNeverJoinsFailsItsRevisionAndThePoolGoesBack(t *testing.T) {
	for name, budgets := range map[string]string{"with surge": `{"maxSurge":2}`, "without surge": `{"maxSurge":0,"maxUnavailable":2}`} {
		t.Run(name, func(t *testing.T) {
			f := harness.New(t)
			createDeployment(f, "pool", 2, f.SimulatedSpec())
			old := machineNames(waitRolledOut(f, "pool"))
			release := f.Guests.KeepOut(hasBrokenImage)
			defer release()

			editDeployment(f, "pool", `{"progressDeadlineSeconds":2,"strategy":{"canary":{"replicas":1,"soak":"1s"},"rollingUpdate":%s},
				"template":{"spec":{"provider":{"simulated":{"image":"broken"}}}}}`, budgets)
			machines := waitAtFullStrength(f, "pool", v1beta1.ReasonRevisionFailed)
			wantImage(f, "default", machines)
			kept := slices.DeleteFunc(machineNames(machines), func(name string) bool { return !slices.Contains(old, name) })
			if want := map[string]int{"with surge": 2, "without surge": 1}[name]; len(kept) != want {
				t.Errorf("%v are left of %v, want %d", kept, old, want)
			}
			pluginRejects(f, "Revision 2 has failed", "rollout", "status", "pool")
			pluginSays(f, `(?m)^1 .*LastGood\n2 .*Failed$`, "rollout", "history", "pool")
			pluginSays(f, `(?s)RevisionFailed.*from revision 1`, "why", "pool")

			editDeployment(f, "pool", `{"replicas":3,"progressDeadlineSeconds":600}`)
			wantImage(f, "default", waitAtFullStrength(f, "pool", v1beta1.ReasonRevisionFailed))

			release()
			f.Must(revision.Restart(f.Ctx, f.Remuda.MachineV1beta1(), f.Namespace, "pool", time.Now()))
			wantImage(f, "broken", waitRolledOut(f, "pool"))
		})
	}
}

func TestOnePoolTriesABadBootImageAndBothKeepToTheLastGoodOne(t *testing.T) {
	f := harness.New(t)
	manifest := func(image string) string { return fmt.Sprintf(driftSources, f.Namespace, image, "small", "true") }
	f.Apply(manifest("good"))
	t.Cleanup(func() { _, _ = f.TryKubectl(manifest("good"), "delete", "--wait=false", "-f", "-") })
	t.Cleanup(f.DeletePools)
	pools := []string{"one", "two"}
	for _, name := range pools {
		createDeployment(f, name, 1, v1beta1.MachineSpec{ClassName: f.Namespace}, func(d *v1beta1.MachineDeploymentSpec) {
			d.Strategy.ReplaceOn = []v1beta1.DriftReason{v1beta1.DriftBootImage}
		})
	}
	old := machineNames(append(waitRolledOut(f, "one"), waitRolledOut(f, "two")...))
	defer f.Guests.KeepOut(hasBrokenImage)()

	f.Apply(manifest("broken"))
	f.Eventually("one pool to try it, and the other to wait", func() error {
		if meta.IsStatusConditionTrue(getDeployment(f, pools[0]).Status.Conditions, v1beta1.ConditionUsingLastGood) {
			slices.Reverse(pools)
		}
		if got := reasonOf(getDeployment(f, pools[1]).Status.Conditions, v1beta1.ConditionProgressing); got != v1beta1.ReasonVersionOnTrial {
			return fmt.Errorf("%s is %s", pools[1], got)
		}
		return nil
	})
	trying, waiting := pools[0], pools[1]
	editDeployment(f, waiting, `{"replicas":2}`)
	wantImage(f, "good", waitAtFullStrength(f, waiting, v1beta1.ReasonVersionOnTrial))

	editDeployment(f, trying, `{"progressDeadlineSeconds":1}`)
	waitAtFullStrength(f, trying, v1beta1.ReasonVersionFailed)
	editDeployment(f, trying, `{"replicas":2,"progressDeadlineSeconds":600}`)
	wantImage(f, "good", waitAtFullStrength(f, trying, v1beta1.ReasonVersionFailed))
	if now := machineNames(f.WaitRunning(4)); !slices.Contains(now, old[0]) || !slices.Contains(now, old[1]) {
		t.Errorf("the Machines were %v, and are %v", old, now)
	}
	if shown := f.Kubectl("get", "bootimage", f.Namespace); !strings.Contains(shown, "Failed") {
		t.Errorf("the BootImage shows as\n%s", shown)
	}

	f.Apply(manifest("mended"))
	f.WaitMachines(4, "mended", func(m *v1beta1.Machine) bool { return m.Spec.Provider.Simulated.Image == "mended" })
	for _, name := range pools {
		waitRolledOut(f, name)
	}
}

func TestASetScalesFromTheLastGoodClassAndProfileUntilTheyAreWithdrawn(t *testing.T) {
	f := harness.New(t)
	manifest := func(size, command string) string {
		return fmt.Sprintf(driftSources, f.Namespace, "good", size, command)
	}
	f.Apply(manifest("small", "true"))
	t.Cleanup(func() { _, _ = f.TryKubectl(manifest("small", "true"), "delete", "--wait=false", "-f", "-") })
	t.Cleanup(f.DeletePools)
	f.CreateSet("pool", 1, v1beta1.MachineSpec{ClassName: f.Namespace})
	first := f.WaitRunning(1)[0]
	f.Kubectl("wait", "--for=jsonpath={.status.version.state}=Good", "--timeout=100s", "machineclass/"+f.Namespace, "osp/"+f.Namespace)

	f.Apply(manifest("colossal", "date"))
	f.WaitMachine(first.Name, "drift", func(m *v1beta1.Machine) bool {
		return reasonOf(m.Status.Conditions, v1beta1.ConditionDrifted) == "Class,Profile"
	})
	f.Scale("pool", 2)
	for _, m := range f.WaitRunning(2) {
		if m.Spec.Provider.Simulated.Size != "small" || m.Status.ProfileHash != first.Status.ProfileHash ||
			resolve.AsksForLastGood(&m, v1beta1.DriftClass) == (m.Name == first.Name) {
			t.Fatalf("%s has %+v, the profile %s and %v", m.Name, m.Spec.Provider.Simulated, m.Status.ProfileHash, m.Annotations)
		}
	}

	f.Kubectl("patch", "machineclass", f.Namespace, "--type=merge", "-p", `{"spec":{"replaceWithin":"1s"}}`)
	f.Eventually("a Machine that asks for the withdrawn class not to get it", func() error {
		got := f.Apply(fmt.Sprintf("---\n{apiVersion: machine.remuda.io/v1beta1, kind: Machine, metadata: {name: m, annotations: {%s: Class}}, spec: {className: %s}}",
			v1beta1.LastGoodAnnotation, f.Namespace), "--dry-run=server", "-o", "jsonpath={.spec.provider.simulated.size}")
		if !strings.Contains(got, "colossal") {
			return fmt.Errorf("its size is %s", got)
		}
		return nil
	})
}
