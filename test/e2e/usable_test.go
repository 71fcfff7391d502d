package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAWorkerIsInItsLoadBalancersOnlyWhileItCanServe(t *testing.T) {
	l := newLone(t, func(spec *v1beta1.MachineSpec) {
		spec.Provider.Simulated = &v1beta1.SimulatedSpec{LoadBalancers: []string{"web"}}
		spec.Node = v1beta1.NodeSettings{
			StartupTaints:  []corev1.Taint{{Key: "example.com/agent", Effect: corev1.TaintEffectNoSchedule}},
			ReadinessGates: []v1beta1.ReadinessGate{{ConditionType: "example.com/GPUHealthy"}},
			StartupTimeout: &v1beta1.Duration{Duration: time.Second},
		}
	})
	wantBalancers := func(want ...string) {
		t.Helper()
		if got := wantInstanceCount(l.Fixture, l.account, 1)[0].LoadBalancers; !slices.Equal(got, want) {
			t.Errorf("it is in the load balancers %q, want %q", got, want)
		}
	}
	l.WaitMachine("one", "its taint", conditionSays(v1beta1.ConditionUsable, v1beta1.ReasonNeverUsable, "example.com/agent"))
	l.Kubectl("taint", "node", l.node, "example.com/agent-")
	l.WaitMachine("one", "its gate", conditionSays(v1beta1.ConditionUsable, v1beta1.ReasonNeverUsable, "GPUHealthy"))
	wantBalancers()
	l.Kubectl("patch", "node", l.node, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "example.com/GPUHealthy", "status": "True"}]}}`)
	l.WaitMachine("one", "usable", conditionSays(v1beta1.ConditionUsable, v1beta1.ReasonNodeUsable))
	wantBalancers("web")

	bindPod(l.Fixture, "web", l.node, hangs)
	l.delete()
	l.waitBlocked(v1beta1.ReasonDraining, "web")
	wantBalancers()
	l.Kubectl("annotate", "pod", "web", guest.PodAnnotation+"-")
	l.waitAllGone()
}
