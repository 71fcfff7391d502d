package autoscale

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// expectEventually checks that nothing is removed at once, and what is removed after the default delays.
func (w *world) expectEventually(want string) {
	w.Helper()
	w.expect("")
	w.wait(10 * time.Minute)
	w.expect(want)
}

func (w *world) budget(allowed int32) {
	w.Budgets = append(w.Budgets, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}

func TestWhatKeepsANode(t *testing.T) {
	scratch := []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	type subject struct {
		*world
		node *corev1.Node
		pod  *corev1.Pod
	}
	annotate := func(s subject, key, value string) { s.pod.Annotations = map[string]string{key: value} }
	for name, test := range map[string]struct {
		change func(subject)
		stays  string
	}{
		"nothing":         {func(subject) {}, ""},
		"safe-to-evict":   {func(s subject) { annotate(s, v1beta1.SafeToEvictAnnotation, "false") }, "safe-to-evict=false"},
		"node annotation": {func(s subject) { s.node.Annotations = map[string]string{v1beta1.ScaleDownDisabledAnnotation: "true"} }, "scale-down-disabled"},
		"bare pod":        {func(s subject) { s.pod.OwnerReferences = nil }, "no controller"},
		"bare but safe":   {func(s subject) { s.pod.OwnerReferences = nil; annotate(s, v1beta1.SafeToEvictAnnotation, "true") }, ""},
		"system pod":      {func(s subject) { s.pod.Namespace = "kube-system" }, "system pod"},
		"local storage":   {func(s subject) { s.pod.Spec.Volumes = scratch }, "local volume scratch"},
		"expendable volume": {func(s subject) {
			s.pod.Spec.Volumes = scratch
			annotate(s, v1beta1.SafeToEvictVolumesAnnotation, "x,scratch")
		}, ""},
		"storage ignored":                {func(s subject) { s.pod.Spec.Volumes = scratch; s.Policy.KeepLocalStorage = false }, ""},
		"spent budget":                   {func(s subject) { s.budget(0); annotate(s, v1beta1.SafeToEvictAnnotation, "true") }, "allows no disruption"},
		"stale budget":                   {func(s subject) { s.budget(1); s.Budgets[0].Generation = 2 }, "allows no disruption"},
		"budget that allows an eviction": {func(s subject) { s.budget(1) }, ""},
		"insufficient capacity":          {func(s subject) { s.running(s.Nodes[0], "500m") }, "fits on no other node"},
		"expendable pod":                 {func(s subject) { s.running(s.Nodes[0], "500m"); s.pod.Spec.Priority = new(int32(-11)) }, ""},
		"pinned pod":                     {func(s subject) { s.pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: s.node.Name} }, "fits on no other node"},
		"unmodelled pod":                 {func(s subject) { s.pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }, "cannot be told"},
		"unready node":                   {func(s subject) { s.node.Status.Conditions = nil }, "not ready"},
		"released instance":              {func(s subject) { s.Pools[0].Machines[1].Outlives = true }, "leave the instance running"},
		"pool's minimum":                 {func(s subject) { s.Pools[0].Min = 2 }, "minimum of 2"},
		"cluster's minimum":              {func(s subject) { s.Policy.Limits.Cores = &v1beta1.ResourceRange{Min: 5, Max: 99} }, "minimum of cores"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			node := w.node(pool)
			test.change(subject{w, node, w.running(node, "1")})
			if test.stays == "" {
				w.expectEventually("remove:a-1")
				return
			}
			w.expectEventually("")
			w.expectEvent(test.stays)
		})
	}
}

func TestScaleDown(t *testing.T) {
	runCases(t, map[string]func(*world){
		"can be switched off": func(w *world) {
			w.Policy.ScaleDown = false
			w.node(w.pool("a", "4", "16Gi"))
			w.expectEventually("")
		},
		"leaves a node at the threshold, unless DaemonSets are ignored": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			w.running(w.node(pool, "1"), "1").OwnerReferences[0].Kind = "DaemonSet"
			w.expectEventually("")
			w.Policy.IgnoreDaemonSets = true
			w.expectEventually("remove:a-1")
		},
		"does not give the same capacity to two nodes": func(w *world) {
			a, b := w.pool("a", "4", "16Gi"), w.pool("b", "2", "16Gi")
			w.node(a, "3")
			w.running(w.node(b), "900m").Spec.Affinity = apart("web2")
			w.Pods[1].Labels = map[string]string{"app": "web2"}
			w.node(w.pool("c", "2", "16Gi"), "950m")
			w.Pods[2].Labels = w.Pods[1].Labels
			w.expectEventually("remove:b-0")
		},
		"keeps the capacity that a draining node's pods need": func(w *world) {
			a, b := w.pool("a", "4", "16Gi"), w.pool("b", "4", "16Gi")
			w.node(a)
			w.node(b, "3")
			b.Machines[0].Leaving, b.Replicas = true, 0
			w.expectEventually("")
		},
		"keeps the capacity for the successor of a StatefulSet's pod": func(w *world) {
			a, b := w.pool("a", "4", "16Gi"), w.pool("b", "4", "16Gi")
			w.node(a)
			pod := w.running(w.node(b), "3")
			b.Machines[0].Leaving, b.Replicas = true, 0
			pod.DeletionTimestamp, pod.OwnerReferences[0].Kind = &metav1.Time{Time: w.Now}, "StatefulSet"
			w.expectEventually("")
			pod.OwnerReferences[0].Kind = "ReplicaSet"
			w.expectEventually("remove:a-0")
		},
		"waits for a drain's last pod to end": func(w *world) {
			pool := w.pool("a", "8", "16Gi")
			w.node(pool, "5")
			w.node(pool, "1")
			w.running(w.node(pool), "1").DeletionTimestamp = &metav1.Time{Time: w.Now}
			pool.Machines[2].Leaving, pool.Replicas = true, 2
			w.expectEventually("")
			w.expectEvent("other drain")
			w.Nodes[2].Status.Conditions = nil
			w.expect("remove:a-1")
		},
		"keeps an empty node that a pending pod fits": func(w *world) {
			w.node(w.pool("a", "4", "16Gi"))
			w.pending(1, "1")
			w.expectEventually("")
		},
		"moves no pod to a machine that has not come": func(w *world) {
			w.node(w.pool("a", "4", "16Gi"), "1")
			w.machine(w.pool("b", "4", "16Gi"))
			w.expectEventually("")
		},
		"removes empty nodes together and drains others one by one": func(w *world) {
			pool := w.pool("a", "8", "16Gi")
			w.node(pool, "2", "2")
			w.node(pool, "1")
			w.node(pool, "1")
			w.node(pool)
			w.node(pool)
			w.expectEventually("remove:a-3 remove:a-4 remove:a-1")
			w.expectEvent("other drain")
		},
		"spends a disruption budget once": func(w *world) {
			w.node(w.pool("a", "8", "16Gi"), "2", "2")
			w.node(w.pool("b", "8", "16Gi"), "1")
			w.node(w.pool("c", "8", "16Gi"), "1")
			w.budget(1)
			w.expectEventually("remove:b-0")
		},
		"restarts the clock when a node is needed again": func(w *world) {
			node := w.node(w.pool("a", "4", "16Gi"))
			w.expect("")
			w.wait(9 * time.Minute)
			w.running(node, "3")
			w.expect("")
			w.Pods = nil
			w.wait(time.Minute)
			w.expectEventually("remove:a-0")
		},
		"pauses after an add, a delete and a failure": func(w *world) {
			w.Policy.UnneededTime, w.Policy.DelayAfterDelete = 0, time.Minute
			pool := w.pool("a", "4", "16Gi")
			w.node(pool)
			w.join(pool, w.machine(pool))
			w.expectEventually("remove:a-0")
			w.expect("")
			w.wait(time.Minute)
			w.engine.RemovalFailed(pool, w.Now)
			w.expect("")
			w.wait(3 * time.Minute)
			w.expect("remove:a-0")
		},
		"never picks a machine twice": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3")
			w.node(pool)
			pool.Machines[1].Leaving, pool.Replicas = true, 1
			w.expectEventually("")
		},
		"neither takes nor counts on a rollout's surge": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			w.node(pool, "3500m")
			w.node(pool, "1")
			w.node(pool)
			pool.Replicas = 2
			w.expectEventually("")
		},
		"brings a pool down to its maximum, unjoined machines first, and strands no pod": func(w *world) {
			pool := w.pool("a", "4", "16Gi")
			pool.Max = 1
			w.node(pool, "2")
			w.node(pool, "3")
			w.machine(pool)
			w.expect("a=2")
			pool.Machines, pool.Replicas = pool.Machines[:2], 2
			w.expect("")
			w.expectEvent("fits on no other node")
			w.Pods[0].Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("1")
			w.expect("remove:a-0")
		},
	})
}

func apart(app string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}}}
}
