package autoscale

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const gpu = "nvidia.com/gpu"

func (w *world) gpuPool(name string) *Pool {
	pool := w.pool(name, "4", "16Gi")
	pool.Shape.Capacity[gpu], pool.Shape.Allocatable[gpu] = resource.MustParse("1"), resource.MustParse("1")
	return pool
}

func (w *world) pendingForGPU(count int) {
	for _, pod := range w.pending(count, "1") {
		pod.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("1")
	}
}

func (w *world) expectZones(want map[string]int) {
	w.Helper()
	got := map[string]int{}
	for at, count := range w.last.Resizes[0].Wanted {
		got[at.Zone] = count
	}
	if !maps.Equal(got, want) {
		w.Fatalf("zones are %v, want %v", got, want)
	}
}

func spreadOver(key, app string) []corev1.TopologySpreadConstraint {
	return []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
	}}
}

func TestScaleUp(t *testing.T) {
	runCases(t, map[string]func(*world){
		"packs large pods first": func(w *world) {
			w.pool("a", "4", "16Gi")
			w.pending(3, "1")
			w.pending(3, "3")
			w.expect("a=3")
		},
		"leaves capacity for the DaemonSets that would run there": func(w *world) {
			w.pool("a", "4", "16Gi")
			for _, selector := range []map[string]string{nil, {"elsewhere": "yes"}} {
				w.DaemonSets = append(w.DaemonSets, &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
					NodeSelector: selector, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}}},
				}}}})
			}
			w.pending(12, "1")
			w.expect("a=4")
		},
		"counts machines at every stage of their way": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.machine(pool)
			w.join(pool, w.machine(pool)).Status.Conditions = nil
			tainted := w.machine(pool)
			tainted.StartupTaints = []corev1.Taint{{Key: "agent", Effect: corev1.TaintEffectNoSchedule}}
			w.join(pool, tainted).Spec.Taints = tainted.StartupTaints
			pool.Replicas++
			w.pending(5, "3")
			w.expect("a=5")
			w.expectEvent("on its way")
		},
		"counts the machines of a pool that is not autoscaled": func(w *world) {
			w.pool("a", "4", "16Gi")
			manual := w.pool("manual", "4", "16Gi")
			manual.Autoscaled = false
			w.machine(manual)
			w.pending(2, "3")
			w.expect("a=1")
		},
		"waits for a Node that is not usable yet": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			machine := w.machine(pool)
			machine.Unusable, machine.Untried = true, true
			w.join(pool, machine)
			w.pending(1, "3")
			w.expect("")
			w.expectEvent("on its way")
		},
		"finds no room on a Node that is no longer usable": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool)
			pool.Machines[0].Unusable = true
			w.pending(1, "3")
			w.expect("a=2")
		},
		"waits for a GPU's driver": func(w *world) {
			pool := w.gpuPool("gpu")
			delete(w.join(pool, w.machine(pool)).Status.Allocatable, gpu)
			w.pendingForGPU(1)
			w.expect("")
		},
		"waits for the labels that no kubelet may set": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			node := w.join(pool, w.machine(pool))
			pool.Shape.Labels = labels.Merge(pool.Shape.Labels, labels.Set{v1beta1.NamespaceLabel: "team"})
			w.pending(1, "3")[0].Spec.NodeSelector = labels.Set{v1beta1.NamespaceLabel: "team"}
			delete(node.Labels, v1beta1.NamespaceLabel)
			w.expect("")
		},
		"says why no pool fits": func(w *world) {
			w.pool("small", "2", "4Gi")
			w.pool("tainted", "8", "16Gi").Shape.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
			w.pool("foreign", "8", "16Gi").PodNamespaces = labels.Nothing()
			w.pending(1, "3")
			w.expect("")
			if want := "NotTriggerScaleUp: No pool can grow for the pod: small: too little cpu; tainted: untolerated taint special"; w.events()[0] != want {
				w.Errorf("got %q", w.events())
			}
		},
		"does not guess": func(w *world) {
			w.pool("a", "4", "16Gi")
			w.pending(1, "1")[0].Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
			w.expect("")
			w.expectEvent("NotModelled")
		},
		"serves another scheduler by the same rules": func(w *world) {
			w.pool("a", "4", "16Gi")
			w.pending(1, "1")[0].Spec.SchedulerName = "volcano"
			w.expect("a=1")
		},
		"is not stopped by a DaemonSet that does not fit": func(w *world) {
			w.pool("a", "4", "16Gi")
			w.DaemonSets = []*appsv1.DaemonSet{{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: w.pending(1, "6")[0].Spec}}}}
			w.Pods = nil
			w.pending(1, "3")
			w.expect("a=1")
		},
		"speaks up when the scheduler rejects a node that seems to fit": func(w *world) {
			w.node(w.pool("a", "4", "16Gi"))
			w.pending(1, "1")
			w.wait(time.Hour)
			w.expect("")
			w.expectEvent("seems to have capacity")
		},
		"leaves a pod alone for which others are being preempted": func(w *world) {
			node := w.node(w.pool("a", "4", "16Gi"), "4")
			w.pending(1, "4")[0].Status.NominatedNodeName = node.Name
			w.expect("")
		},
		"heeds the priority threshold": func(w *world) {
			w.pool("a", "4", "16Gi")
			pods := w.pending(2, "3")
			pods[0].Spec.Priority, pods[1].Spec.Priority = new(int32(-11)), new(int32(-10))
			w.expect("a=1")
			w.expectEvent("below the threshold of -10")
		},
		"lets a new pod age": func(w *world) {
			w.Policy.NewPodDelay = time.Minute
			w.pool("a", "4", "16Gi")
			w.pending(1, "1")
			w.expect("")
			w.wait(w.last.RequeueAfter)
			w.expect("a=1")
		},
		"raises a pool to its minimum unless told not to": func(w *world) {
			w.pool("a", "4", "16Gi").Min = 2
			w.expect("a=2")
			w.Policy.EnforceMin = false
			w.expect("")
		},
		"stands still when many nodes are down": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			for range 4 {
				w.node(pool).Status.Conditions = nil
			}
			w.pending(1, "1")
			if w.expect(""); w.last.Halted == "" {
				w.Error("not halted")
			}
		},
	})
}

func TestLimits(t *testing.T) {
	for want, limits := range map[string]v1beta1.ResourceLimits{
		"maximum of 3":  {},
		"maxNodesTotal": {MaxNodesTotal: new(int32(5))},
		"cores":         {Cores: &v1beta1.ResourceRange{Max: 23}},
		"memory":        {Memory: &v1beta1.ResourceRange{Max: 80}},
		"type " + gpu:   {GPUs: []v1beta1.GPULimit{{Type: gpu, ResourceRange: v1beta1.ResourceRange{Max: 3}}}},
		"type t4":       {GPUs: []v1beta1.GPULimit{{Type: "t4", ResourceRange: v1beta1.ResourceRange{Max: 3}}}},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.Policy.Limits = limits
			// A machine that is leaving, one outside any pool, and one on its way all count.
			other := w.pool("other", "4", "16Gi")
			w.node(other)
			other.Machines[0].Leaving, other.Replicas = true, 0
			w.Unpooled = []corev1.ResourceList{size("4", "16Gi")}
			pool := w.gpuPool("a")
			pool.Shape.Labels[v1beta1.AcceleratorLabel] = "t4"
			w.machine(pool)
			if want == "maximum of 3" {
				pool.Max = 3
			}
			w.pendingForGPU(6)
			w.expect("a=3")
			w.expectEvent(want)
		})
	}
}

func TestChoosingBetweenPools(t *testing.T) {
	runCases(t, map[string]func(*world){
		"least waste, with GPUs the dearest": func(w *world) {
			w.pool("large", "16", "64Gi")
			w.gpuPool("gpu")
			w.pool("snug", "4", "16Gi")
			w.pending(1, "3")
			w.expect("snug=1")
		},
		"priority, then the next pool for the rest": func(w *world) {
			w.Policy.Expanders = []v1beta1.Expander{v1beta1.ExpanderPriority, v1beta1.ExpanderLeastWaste}
			w.pool("huge", "64", "64Gi")
			w.pool("snug", "4", "16Gi")
			reserved := w.pool("reserved", "8", "64Gi")
			reserved.Priority, reserved.Max = 1, 1
			w.pending(3, "3")
			w.expect("snug=1 reserved=1")
		},
		"random": func(w *world) {
			w.Policy.Expanders = []v1beta1.Expander{v1beta1.ExpanderRandom}
			w.pool("a", "4", "16Gi")
			w.pool("b", "16", "16Gi")
			w.pending(1, "3")
			chosen := map[string]bool{}
			for range 20 {
				chosen[w.engine.Decide(&w.Snapshot).Resizes[0].Pool.Name] = true
			}
			if len(chosen) != 2 {
				w.Errorf("chose only %v", chosen)
			}
		},
		"similar pools are balanced": func(w *world) {
			w.Policy.Balance, w.Policy.IgnoredLabels = true, []string{"rack"}
			a, b := w.pool("a", "4", "16Gi"), w.pool("b", "4", "16300Mi")
			a.Shape.Labels, b.Shape.Labels = map[string]string{corev1.LabelTopologyZone: "a", "rack": "1"}, map[string]string{corev1.LabelTopologyZone: "b"}
			w.pool("unlike", "4", "16Gi").Shape.Labels["team"] = "x"
			w.node(a, "4")
			w.node(a, "4")
			w.pending(4, "3")
			w.expect("a=3 b=3")
		},
	})
}

func TestZones(t *testing.T) {
	runCases(t, map[string]func(*world){
		"are balanced, skipping a closed one": func(w *world) {
			pool := w.pool("p", "4", "16Gi", "a", "b", "c")
			pool.Closed.Zones = []string{"b"}
			w.node(pool, "4")
			w.pending(3, "3")
			w.expect("p=4")
			w.expectZones(map[string]int{"a": 2, "c": 2})
		},
		"are asked for by a pod that needs one, and only once": func(w *world) {
			pool := w.pool("p", "4", "16Gi", "a", "b")
			for _, pod := range w.pending(2, "3") {
				pod.Spec.NodeSelector = map[string]string{"zone": "b"}
			}
			w.expect("p=2")
			w.expectZones(map[string]int{"b": 2})
			pool.Replicas, pool.Wanted = 2, w.last.Resizes[0].Wanted
			w.expect("")
		},
		"get only the machines that a spread needs": func(w *world) {
			pool := w.pool("p", "4", "16Gi", "a", "b")
			w.running(w.node(pool), "1")
			w.running(w.node(pool), "4").Labels = nil
			for _, pod := range w.pending(6, "1") {
				pod.Spec.TopologySpreadConstraints = spreadOver("zone", "web")
			}
			w.expect("p=3")
			w.expectZones(map[string]int{"b": 2})
		},
	})
}

func TestPoolsThatCannotDeliver(t *testing.T) {
	runCases(t, map[string]func(*world){
		"lose exactly their failed machines to the next pool, and are backed off": func(w *world) {
			w.Policy.Limits.MaxNodesTotal = new(int32(2))
			snug := w.pool("snug", "4", "16Gi")
			w.pool("roomy", "5", "16Gi")
			w.machine(snug)
			w.machine(snug).Blocker = "quota"
			w.pending(2, "3")
			w.expect("roomy=1 withdraw:snug-1")
			snug.Machines, snug.Replicas = snug.Machines[:1], 1
			w.expect("roomy=1")
			w.wait(firstPoolBackoff)
			w.expect("snug=2")
		},
		"keep trying while no other pool can help": func(w *world) {
			pool := w.pool("only", "4", "16Gi")
			w.machine(pool).Blocker = "quota"
			pool.Blocker = "quota"
			w.pending(1, "3")
			w.expect("")
			w.expectEvent("cannot deliver yet: quota")
			w.Pods = nil
			w.expect("withdraw:only-0")
		},
		"give up replicas for which they could create no Machine": func(w *world) {
			pool := w.pool("snug", "4", "16Gi")
			pool.Replicas, pool.Blocker = 2, "over quota"
			w.pool("roomy", "8", "16Gi")
			w.pending(2, "3")
			w.expect("snug=0 roomy=1")
		},
		"lose a machine that never joins": func(w *world) {
			w.machine(w.pool("snug", "4", "16Gi"))
			w.pool("roomy", "8", "16Gi")
			w.pending(1, "3")
			w.expect("")
			w.wait(w.last.RequeueAfter)
			w.expect("roomy=1 withdraw:snug-0")
		},
		"grow again beside a machine that is stuck": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			pool.Min = 1
			w.machine(pool).Blocker = "stuck"
			w.pending(1, "3")
			w.expect("")
			w.wait(firstPoolBackoff)
			w.expect("a=2")
		},
		"keep their replicas when a rollout's surge fails": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			w.machine(pool).Blocker = "bad image"
			pool.Replicas = 1
			w.expect("")
		},
	})
}

func TestLaunchesWhoseNodesNeverSettleStopThoughEachIsRemoved(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("broken", "4", "16Gi")
	w.pending(1, "1")
	launched := 0
	for range 12 * 60 {
		decision := w.engine.Decide(&w.Snapshot)
		for _, resize := range decision.Resizes {
			w.engine.Resized(resize, w.Now)
			launched++
			machine := w.machine(pool)
			machine.Name = fmt.Sprint("launch-", launched)
			w.join(pool, machine).Status.Conditions = nil
		}
		for _, removal := range decision.Removals {
			pool.Replicas--
			pool.Machines = slices.DeleteFunc(pool.Machines, func(m *Machine) bool { return m == removal.Machine })
			w.Nodes = slices.DeleteFunc(w.Nodes, func(node *corev1.Node) bool { return node.Name == removal.Machine.NodeName })
		}
		w.wait(time.Minute)
	}
	if launched != 8 {
		t.Errorf("launched %d machines in 12 hours, want 2 at first and 2 after pauses of 1, 2 and 4 hours", launched)
	}
}

func TestALargerZoneIsChargedItsOwnSize(t *testing.T) {
	w := newWorld(t)
	w.Policy.Limits.Cores = &v1beta1.ResourceRange{Max: 20}
	w.pool("mixed", "4", "16Gi", "a", "b").Shape.Variants = []v1beta1.VariantShape{
		{Zones: []string{"a"}, Capacity: size("4", "16Gi"), Allocatable: size("4", "16Gi")},
		{Zones: []string{"b"}, Capacity: size("16", "64Gi"), Allocatable: size("16", "64Gi")},
	}
	w.pending(9, "3")
	w.expect("mixed=2")
}

func TestLaunchesThatDoNotHelpStop(t *testing.T) {
	w := newWorld(t)
	w.Policy.ScaleDown = false
	pool := w.pool("optimistic", "4", "16Gi")
	pool.Max = 1000
	w.pending(1, "3900m")
	for range 12 * 60 {
		for _, resize := range w.engine.Decide(&w.Snapshot).Resizes {
			w.engine.Resized(resize, w.Now)
			w.join(pool, w.machine(pool)).Status.Allocatable = size("3800m", "16Gi")
		}
		w.wait(time.Minute)
	}
	if pool.Replicas != 8 {
		t.Errorf("launched %d machines in 12 hours, want 2 at first and 2 after pauses of 1, 2 and 4 hours", pool.Replicas)
	}
	w.expect("")
	w.expectEvent("did not help")
}
