package autoscale

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// foreign adds the pool of another tenant, which does not grow for the world's pods.
func (w *world) foreign() *Pool {
	pool := w.pool("foreign", "4", "16Gi")
	pool.Namespace, pool.PodNamespaces = "other", labels.SelectorFromSet(labels.Set{corev1.LabelMetadataName: "other"})
	return pool
}

func TestAnotherTenantsPoolKeepsNoPodWaiting(t *testing.T) {
	growsAnyway := func(w *world) {
		w.Helper()
		w.pool("own", "4", "16Gi")
		w.pending(1, "3")
		w.expect("own=1")
	}
	runCases(t, map[string]func(*world){
		"by a machine that is on its way": func(w *world) {
			w.machine(w.foreign())
			growsAnyway(w)
		},
		"by a Node that never finishes starting": func(w *world) {
			pool := w.foreign()
			machine := w.machine(pool)
			machine.Untried = true
			w.join(pool, machine)
			growsAnyway(w)
		},
		"by overstating its size": func(w *world) {
			w.Policy.Limits.Cores = &v1beta1.ResourceRange{Max: 8}
			pool := w.foreign()
			pool.Shape = WithOverrides(pool.Shape, v1beta1.ShapeOverrides{Allocatable: size("1000", "16Gi")})
			w.machine(pool)
			w.pool("own", "4", "16Gi").Shape.Labels["own"] = "true"
			w.pending(1, "3")[0].Spec.NodeSelector = labels.Set{"own": "true"}
			w.expect("own=1")
		},
		"by a minimum beyond its quota": func(w *world) {
			w.Policy.Limits.Cores = &v1beta1.ResourceRange{Max: 8}
			pool := w.foreign()
			pool.Min, pool.Quota = 10, map[corev1.ResourceName]int64{v1beta1.ResourceCPU: 0}
			growsAnyway(w)
		},
	})
}

func TestReplicasThatCannotBeCreatedAreTriedOnce(t *testing.T) {
	w := newWorld(t)
	pool := w.foreign()
	pool.Replicas, pool.Max, pool.Blocker = 10000, 10000, "its quota is used up"
	w.pending(1, "3")
	p := newPlan(w.engine, &w.Snapshot)
	if p.placePending(); p.imagined != 1 {
		t.Errorf("the pod was tried on %d nodes", p.imagined)
	}
}
