package autoscale

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// nodeAt is node for a pool with a choice of placements.
func (w *world) nodeAt(pool *Pool, at v1beta1.Placement, cpus ...string) *corev1.Node {
	machine := w.machine(pool)
	machine.Placement, machine.Created = at, w.Now.Add(-24*time.Hour)
	node := w.join(pool, machine)
	for _, cpu := range cpus {
		w.running(node, cpu)
	}
	return node
}

func ofSize(name string) v1beta1.Placement { return v1beta1.Placement{Size: name} }

func (w *world) expectWanted(resize Resize, want string) {
	w.Helper()
	if got := fmt.Sprint(resize.Wanted); got != want {
		w.Fatalf("the pool is to have %s, want %s", got, want)
	}
}

// expectMove checks that no consolidation begins at once, and which does after the default delays.
func (w *world) expectMove(want string) {
	w.Helper()
	for _, want := range []string{"", want} {
		w.expect("")
		got := ""
		if c := w.last.Consolidation; c != nil {
			got = c.Why
		}
		if got != want {
			w.Fatalf("the consolidation is %q, want %q; events: %q", got, want, w.events())
		}
		w.wait(10 * time.Minute)
	}
}

// withFallback gives a pool of one size a price, and a fallback with a size and a price of its own.
func withFallback(pool *Pool, cpu string) v1beta1.Placement {
	pool.Shape.Variants = []v1beta1.VariantShape{
		{Capacity: pool.Shape.Capacity, Allocatable: pool.Shape.Allocatable, Price: "0.05"},
		{Fallback: "on-demand", Capacity: size(cpu, "16Gi"), Allocatable: size(cpu, "16Gi"), Price: "0.2"},
	}
	return v1beta1.Placement{Fallback: "on-demand"}
}

func TestChoosingSizes(t *testing.T) {
	runCases(t, map[string]func(*world){
		"takes the cheapest that fits": func(w *world) {
			w.sized("a")
			w.pending(1, "7")
			w.expect("a=1")
			w.expectWanted(w.last.Resizes[0], "map[{ 8x16 }:1]")
		},
		"passes over one without capacity": func(w *world) {
			w.sized("a").Exhausted = []v1beta1.Placement{ofSize("8x16")}
			w.pending(1, "7")
			w.expect("a=1")
			w.expectWanted(w.last.Resizes[0], "map[{ 8x32 }:1]")
		},
		"ranks sizes that have no price": func(w *world) {
			pool := w.sized("a")
			for i := range pool.Shape.Variants {
				pool.Shape.Variants[i].Price = ""
			}
			w.pending(1, "7")
			w.expect("a=1")
			w.expectWanted(w.last.Resizes[0], "map[{ 8x16 }:1]")
		},
		"stays within a quota": func(w *world) {
			w.sized("a").Quota = map[corev1.ResourceName]int64{v1beta1.ResourceCPU: 4000}
			w.pending(4, "3")
			w.expect("a=1")
			w.expectWanted(w.last.Resizes[0], "map[{ 4x8 }:1]")
		},
		"charges a fallback its own size": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			withFallback(pool, "16")
			pool.Exhausted, w.Policy.Limits.Cores = []v1beta1.Placement{{}}, &v1beta1.ResourceRange{Max: 8}
			w.pending(1, "1")
			w.expect("")
			w.expectEvent("cores")
		},
		"ignores a DaemonSet that fits nowhere": func(w *world) {
			w.pool("a", "4", "16Gi")
			w.DaemonSets = []*appsv1.DaemonSet{{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: w.pending(1, "64")[0].Spec}}}}
			w.Pods = nil
			w.pending(1, "3")
			w.expect("a=1")
		},
	})
}

func TestConsolidation(t *testing.T) {
	const toSmall = "the pods of a-0 cost less on 2x4"
	runCases(t, map[string]func(*world){
		"adds the cheaper machine, and drains once that takes pods": func(w *world) {
			pool := w.sized("a")
			w.nodeAt(pool, ofSize("16x64"), "1")
			w.expectMove(toSmall)
			w.expectWanted(w.last.Consolidation.Resize, "map[{ 2x4 }:1]")
			w.engine.Consolidating(pool, w.Now)
			added := w.machine(pool)
			added.Size, pool.Consolidating = "2x4", []string{"a-0"}
			w.expect("")
			w.join(pool, added)
			added.Warming = true
			w.expect("")
			added.Warming, pool.Unsettled = false, "it is paused"
			w.expect("")
			pool.Unsettled = ""
			w.expect("remove:a-0")
		},
		"goes on to the machines before the place where the last search ended": func(w *world) {
			pool := w.sized("a")
			w.nodeAt(pool, ofSize("2x16"), "1850m")
			for range window {
				w.nodeAt(pool, ofSize("2x4"), "1850m")
			}
			w.engine.historyOf(pool).offset = window
			if w.expect(""); w.last.RequeueAfter != time.Second {
				w.Fatalf("the next decision is in %s", w.last.RequeueAfter)
			}
			w.expectMove(toSmall)
		},
		"gives up when the room has been taken": func(w *world) {
			pool := w.sized("a")
			w.nodeAt(pool, ofSize("16x64"), "1")
			w.nodeAt(pool, ofSize("2x4"), "1500m")
			pool.Consolidating = []string{"a-0"}
			w.expect("")
			w.expectEvent("given up")
		},
		"only reports the saving when disabled": func(w *world) {
			w.Policy.Consolidation = v1beta1.AutoscalerDisabled
			pool := w.sized("a")
			w.nodeAt(pool, ofSize("16x64"), "1")
			w.expectMove("")
			if saving := w.last.Savings[pool]; saving < listPrice(14, 60)-0.001 || saving > listPrice(16, 64) {
				w.Errorf("the saving is %v", saving)
			}
		},
		"leaves a pool of one size alone, unless enabled": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			for range 3 {
				w.node(pool, "1200m", "1200m")
			}
			w.expectMove("")
			w.Policy.Consolidation = v1beta1.AutoscalerEnabled
			if w.expect(""); w.last.Consolidation == nil || w.last.Consolidation.Replicas != 3 {
				w.Errorf("decided %+v", w.last)
			}
		},
		"moves nothing for a small saving": func(w *world) {
			pool := w.sized("a")
			pool.Shape.Variants[slices.IndexFunc(pool.Shape.Variants, func(v v1beta1.VariantShape) bool { return v.Size == "8x32" })].Price = "0.2200"
			w.nodeAt(pool, ofSize("8x32"), "7800m")
			w.expectMove("")
		},
		"respects a budget": func(w *world) {
			w.nodeAt(w.sized("a"), ofSize("16x64"), "1")
			w.budget(0)
			w.expectMove("")
		},
		"waits for a rollout": func(w *world) {
			pool := w.sized("a")
			w.nodeAt(pool, ofSize("16x64"), "1")
			pool.Unsettled = "a rollout is under way"
			w.expectMove("")
			w.expectEvent("a rollout is under way")
		},
		"stays within the pool's maximum": func(w *world) {
			pool := w.sized("a")
			w.nodeAt(pool, ofSize("16x64"), "1")
			pool.Max = 1
			w.expectMove("")
		},
		"returns from a fallback when there is capacity again": func(w *world) {
			w.Policy.Consolidation = v1beta1.AutoscalerEnabled
			pool := w.pool("a", "4", "16Gi")
			w.nodeAt(pool, withFallback(pool, "4"), "3")
			pool.Exhausted = []v1beta1.Placement{{}}
			w.expectMove("")
			pool.Exhausted = nil
			w.expectMove("the pods of a-0 cost less on the template")
		},
	})
}

func TestNoPodIsStranded(t *testing.T) {
	runCases(t, map[string]func(*world){
		"by a limit on attached volumes": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.Objects.Claims, w.Objects.Volumes = map[cache.ObjectName]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}
			for _, cpu := range []string{"2500m", "1"} {
				pod := w.running(w.node(pool), cpu)
				pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: cpu}}}}
				w.Objects.Claims[cache.NewObjectName("team", cpu)] = &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: cpu}}
				w.Objects.Volumes[cpu] = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
					PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks"}},
				}}
			}
			limits := map[string]int{"disks": 1}
			w.Objects.Extras = map[string]fit.Extras{"a-0": {VolumeLimits: limits}}
			w.expectEventually("")
			limits["disks"] = 2
			w.expectEventually("remove:a-1")
		},
		"by a spread that still counts the drained Node's zone": func(w *world) {
			pool := w.pool("a", "4", "16Gi", "x", "y")
			for _, cpu := range []string{"2500m", "1"} {
				w.running(w.node(pool), cpu).Spec.TopologySpreadConstraints = spreadOver("zone", "web")
			}
			w.expectEventually("")
			w.expectEvent("fits on no other node")
		},
		"by its affinity to the pod that it replaces": func(w *world) {
			pool := w.pool("a", "4", "16Gi", "x", "y")
			other := w.node(pool)
			w.running(other, "2500m").Labels["app"] = "other"
			terms := apart("web").PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			terms[0].TopologyKey = "zone"
			w.running(w.node(pool), "1").Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
			w.expectEventually("")
			other.Labels["zone"] = "y"
			w.expectEventually("remove:a-1")
		},
		"by a lower maximum": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			w.node(pool, "3")
			pool.Max = 1
			w.expectEventually("")
			w.Pods[1].Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("1")
			w.expect("remove:a-1")
		},
	})
}

func TestSpareCapacity(t *testing.T) {
	runCases(t, map[string]func(*world){
		"in machines is added and kept": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			pool.Spare.Machines = 2
			w.expect("a=3")
			w.node(pool)
			w.node(pool)
			w.expectEventually("")
		},
		"in resources counts what is free": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			pool.Spare.Resources = corev1.ResourceList{"cpu": resource.MustParse("5")}
			w.expect("a=2")
			w.node(pool)
			w.expectEventually("")
		},
		"ends at the maximum": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			pool.Spare.Machines, pool.Max = 5, 2
			w.expect("a=2")
		},
		"that no machine offers adds none": func(w *world) {
			w.pool("a", "4", "16Gi").Spare.Resources = corev1.ResourceList{gpu: resource.MustParse("1")}
			w.expect("")
		},
	})
}

func TestAMachineWhoseNodeWasDeletedLosesItsPlace(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("a", "4", "16Gi")
	w.node(pool)
	w.Nodes, pool.Machines[0].NodeGone = nil, w.Now
	w.expect("")
	w.wait(w.Policy.ProvisionTime)
	w.expect("remove:a-0")
}

func TestABackoffSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("a", "4", "16Gi")
	w.engine.ResizeFailed(pool, "it was rejected", w.Now)
	pool.Backoffs, _ = w.engine.Backoffs(pool.UID)
	w.engine = NewEngine(1)
	w.pending(1, "1")
	w.expect("")
	w.expectEvent("it was rejected")
	w.wait(firstPoolBackoff)
	w.expect("a=1")
}
