package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestTheExampleHookControllerDelaysADeletionForItsWork(t *testing.T) {
	const example = "../../artifacts/examples/hook-controller"
	f, dir := harness.New(t), t.TempDir()
	program, kubeconfig := filepath.Join(dir, "hook-controller"), filepath.Join(dir, "kubeconfig")
	if output, err := exec.Command(testenv.Program(t, "go"), "build", "-ldflags=-s -w", "-o", program, example).CombinedOutput(); err != nil {
		t.Fatalf("building the example: %v\n%s", err, output)
	}
	f.Kubectl("apply", "--server-side", "--validate=false", "-f", example+"/rbac.yaml")
	f.Kubectl("create", "rolebinding", "hook-controller", "--clusterrole=hook-controller", "--user="+f.Namespace)
	config, err := clientcmd.LoadFromFile(f.Sandbox.Kubeconfig())
	f.Must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = f.Namespace
	}
	f.Must(clientcmd.WriteToFile(*config, kubeconfig))
	runUntilTheEnd(f, program, "--kubeconfig="+kubeconfig, "--namespace="+f.Namespace)

	f.CreateSet("pool", 1, f.SimulatedSpec())
	m := f.WaitMachines(1, "running with the hook", func(m *v1beta1.Machine) bool {
		return m.Status.Phase == v1beta1.PhaseRunning && len(m.Spec.LifecycleHooks.PreDrain) == 1
	})[0]
	f.Scale("pool", 0)
	f.WaitGone(m.Name)
	record, err := f.Kube.CoreV1().ConfigMaps(f.Namespace).Get(f.Ctx, "retired-"+m.Name, metav1.GetOptions{})
	if f.Must(err); record.Data["providerID"] != m.Spec.ProviderID {
		t.Errorf("the record is %v", record.Data)
	}
}
