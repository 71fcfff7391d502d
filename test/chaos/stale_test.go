package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestACacheThatShowsNoneOfAPoolsWritesMultipliesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(harness.Private(t, sandbox.Options{}))
	w := &workload{rig: r, api: r.Remuda.MachineV1beta1()}
	w.create(pool{"sim-steady", r.Namespace, steady, true}, r.simulated.Spec)
	w.settle()

	count := func(wantSets, wantMachines int) func() error {
		return func() error {
			sets, err := r.Sets().List(r.Ctx, metav1.ListOptions{})
			if machines := len(w.machines()); err == nil && (len(sets.Items) != wantSets || machines != wantMachines) {
				return fmt.Errorf("there are %d sets and %d Machines", len(sets.Items), machines)
			}
			return err
		}
	}
	r.cluster.stallOnly.Store("machinesets")
	w.create(pool{"sim-rolled", r.Namespace, rolled, true}, r.simulated.Spec)
	for _, stage := range []struct {
		machines    int
		nextStalled string
	}{{steadyReplicas, "machines"}, {steadyReplicas + rolledReplicas, ""}} {
		r.Eventually("the pool's writes", count(2, stage.machines))
		// Longer than a pool waits for its cache.
		r.Consistently(20*time.Second, "no further write", count(2, stage.machines))
		r.cluster.stallOnly.Store(stage.nextStalled)
	}
	w.settle()
}

func TestATokenThatAStaleReadMintedDoesNotOutliveItsMachine(t *testing.T) {
	t.Parallel()
	r := newRig(harness.Private(t, sandbox.Options{}))

	// A leader that had not seen the link created a second token, and died.
	r.CreateMachine("linked", r.simulated.Spec)
	m := &r.WaitRunning(1)[0]
	r.Kill(sandbox.ControllerManager)
	_, err := r.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Create(r.Ctx, &corev1.Secret{Type: corev1.SecretTypeBootstrapToken, ObjectMeta: metav1.ObjectMeta{
		Name: join.TokenSecretName(m), Annotations: map[string]string{v1beta1.GroupName + "/holder": m.Namespace + "/linked/" + m.Spec.Key},
	}}, metav1.CreateOptions{})
	r.Must(err)
	r.Kubectl("delete", "machine", "linked")
	r.wantNoNodesOrTokens()

	// The cache still shows a Machine that has gone.
	r.PauseAccount(r.simulated.Name, true)
	r.CreateMachine("gone", r.simulated.Spec)
	r.WaitMachine("gone", "the pause", func(m *v1beta1.Machine) bool { return len(m.Status.Conditions) > 0 })
	r.cluster.stallOnly.Store("machines")
	r.Kubectl("delete", "machine", "gone", "--wait=false")
	r.Kubectl("patch", "machine", "gone", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	began := time.Now()
	r.PauseAccount(r.simulated.Name, false)
	r.Eventually("the stale pass", func() error {
		writes, err := r.Sandbox.WritesSince(began)
		if err == nil && !slices.ContainsFunc(writes, func(w sandbox.Write) bool { return w.Resource == "machines/status" }) {
			return fmt.Errorf("the writes are %v", writes)
		}
		return err
	})
	r.wantNoNodesOrTokens()
}
