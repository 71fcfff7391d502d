package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func applyDriftSources(f *harness.Fixture) {
	manifest := fmt.Sprintf(driftSources, f.Namespace, "old", "small", "true")
	f.Apply(manifest)
	f.T.Cleanup(func() { _, _ = f.TryKubectl(manifest, "delete", "--wait=false", "-f", "-") })
}

func patchSource(f *harness.Fixture, resource, spec string) (output string) {
	f.T.Helper()
	said, err := f.KubectlCommand(f.Ctx, "patch", resource, f.Namespace, "--type=merge", "-p", `{"spec":`+spec+`}`).CombinedOutput()
	if err != nil {
		f.T.Fatalf("patching the %s: %v: %s", resource, err, said)
	}
	return string(said)
}

func TestADeadlineReplacesAPausedDeploymentAndASetWithinAFullQuota(t *testing.T) {
	f := harness.New(t)
	applyDriftSources(f)
	f.Kubectl("create", "quota", "full", "--hard=count/machines.machine.remuda.io=3")
	createDeployment(f, "paused", 2, v1beta1.MachineSpec{ClassName: f.Namespace})
	f.CreateSet("plain", 1, v1beta1.MachineSpec{ClassName: f.Namespace})
	f.WaitRunning(3)
	editDeployment(f, "paused", `{"paused":true}`)

	patchSource(f, "bootimage", `{"images":[{"provider":"simulated","image":"new"}]}`)
	waitDeployment(f, "paused", "drift", func(d *v1beta1.MachineDeployment) bool {
		return d.Status.DriftedReplicas == 2 && d.Status.UpdatedReplicas == 0 && d.Status.OverdueReplicas == 0
	})
	if said := patchSource(f, "bootimage", `{"replaceWithin":"1s"}`); !strings.Contains(said, "replaceWithin replaces 3 drifted Machines") {
		t.Errorf("the server said %q", said)
	}
	f.WaitMachines(3, "patched", func(m *v1beta1.Machine) bool {
		return m.Spec.Provider.Simulated.Image == "new" && m.Status.NodeRef != nil
	})
	waitDeployment(f, "paused", "no drift", func(d *v1beta1.MachineDeployment) bool {
		return d.Status.DriftedReplicas == 0 && d.Status.UpdatedReplicas == 2 && reasonOf(d.Status.Conditions, v1beta1.ConditionOverdue) == ""
	})
}

func TestADeadlineWaitsForAPodDisruptionBudgetAndShowsAsOverdue(t *testing.T) {
	f := harness.New(t)
	applyDriftSources(f)
	patchSource(f, "machineclass", `{"dedicated":false}`)
	patchSource(f, "osp", `{"replaceWithin":"1s"}`)
	f.CreateSet("pool", 1, v1beta1.MachineSpec{ClassName: f.Namespace})
	old := f.WaitRunning(1)[0]
	f.Apply(fmt.Sprintf(guardedApp, 1, f.Namespace, 1))
	f.Kubectl("rollout", "status", "deployment/app")

	patchSource(f, "osp", `{"preJoinCommands":["date"]}`)
	held := f.WaitMachine(old.Name, "held by the budget", func(m *v1beta1.Machine) bool {
		return strings.Contains(fmt.Sprint(m.Status.Conditions), "PodDisruptionBudget") && reasonOf(m.Status.Conditions, v1beta1.ConditionOverdue) != ""
	})
	if held.Status.Disruption.Cause != v1beta1.DisruptionOverduePatch {
		t.Errorf("the cause is %+v", held.Status.Disruption)
	}
	f.Kubectl("wait", "ms/pool", "--for=condition=Overdue", "--timeout=100s")
	pluginSays(f, `MachineSet/pool .*1 overdue`, "status")
	pluginSays(f, `(?s)PodDisruptionBudget.*was to be replaced by`, "why", old.Name)
	response, err := http.Get("http://" + f.Sandbox.Address(sandbox.ControllerManager) + "/metrics")
	f.Must(err)
	defer func() { _ = response.Body.Close() }()
	metrics, err := io.ReadAll(response.Body)
	f.Must(err)
	if want := fmt.Sprintf(`remuda_machines_overdue{account="simulated",namespace=%q} 1`, f.Namespace); !strings.Contains(string(metrics), want) {
		t.Errorf("the metrics lack %s", want)
	}

	f.Kubectl("delete", "pdb", "app")
	f.WaitGone(old.Name)
}

func TestAClassCarriesTheVersionAndChangesLabelsAndTaintsInPlace(t *testing.T) {
	f := harness.New(t)
	applyDriftSources(f)
	patchSource(f, "machineclass", `{"kubernetesVersion":"1.31.0","replaceWithin":"1s",
		"node":{"labels":{"tier":"gold","gone":"soon"},"taints":[{"key":"gone","effect":"NoSchedule"}]}}`)
	f.CreateSet("pool", 1, v1beta1.MachineSpec{ClassName: f.Namespace, Node: v1beta1.NodeSettings{Labels: map[string]string{"tier": "own"}}})
	first := f.WaitRunning(1)[0]
	waitNode := func(tier string, has bool) {
		t.Helper()
		f.Eventually("the class's labels and taints", func() error {
			node, err := f.Kube.CoreV1().Nodes().Get(f.Ctx, first.Spec.InstanceName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "gone" })
			if node.Labels["tier"] != tier || (node.Labels["gone"] != "") != has || tainted != has {
				return fmt.Errorf("the Node has %v and %v", node.Labels, node.Spec.Taints)
			}
			return nil
		})
	}
	waitNode("gold", true)
	patchSource(f, "machineclass", `{"node":null}`)
	waitNode("own", false)
	if now := f.WaitRunning(1)[0]; now.Name != first.Name || now.Spec.KubernetesVersion != "1.31.0" || now.Status.Drift != nil {
		t.Fatalf("%s has become %+v", first.Name, now)
	}

	for spec, want := range map[string]string{
		`{"kubernetesVersion":"1.99.0"}`: "newer than the control plane",
		`{"replaceWithin":"0s"}`:         "spec.replaceWithin",
		`{"node":{"labels":{"a b":""}}}`: "spec.node.labels",
	} {
		if _, err := f.TryKubectl("", "patch", "machineclass", f.Namespace, "--type=merge", "-p", `{"spec":`+spec+`}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", spec, err, want)
		}
	}
	patchSource(f, "machineclass", `{"kubernetesVersion":"1.31.1"}`)
	f.WaitMachines(1, "upgraded", func(m *v1beta1.Machine) bool { return m.Spec.KubernetesVersion == "1.31.1" })
}
