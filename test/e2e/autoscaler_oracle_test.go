package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// oracleSeeds are two, unless AUTOSCALER_SEEDS lists others, as in "3,4,5".
func oracleSeeds(t *testing.T) (seeds []uint64) {
	listed := os.Getenv("AUTOSCALER_SEEDS")
	if listed == "" {
		return []uint64{1, 2}
	}
	for text := range strings.SplitSeq(listed, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		seeds = append(seeds, seed)
	}
	return seeds
}

// daemonFirst is a taint that keeps other pods off a Node until the DaemonSet's is there. Without it one of them
// can win the race for the daemon's port or CPU, and the scheduler's decision depends on timing.
const daemonFirst = "example.com/daemon-first"

// scalingAgainstTheScheduler has the real scheduler judge the autoscaler, on random pools and pods.
func scalingAgainstTheScheduler(s scaling, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }

	daemon := s.template("daemon", "100m", "tolerations: [{operator: Exists}]")
	daemon.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 9100, HostPort: 9100}}
	_, err := s.Kube.AppsV1().DaemonSets(s.Namespace).Create(s.Ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "daemon"}, Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: daemon.Labels}, Template: daemon},
	}, metav1.CreateOptions{})
	s.Must(err)

	var probes []string
	for i := range 3 {
		zones := strings.Split(pick("a", "b", "a,b", "b,c"), ",")
		node := "startupTaints: [{key: " + daemonFirst + ", effect: NoSchedule}], " +
			pick("", "labels: {disk: ssd}", "labels: {disk: ssd}, taints: [{key: special, effect: NoSchedule}]")
		spec := simulatedZones(zones...) + ", " + simulatedTemplate("simulated", "size: "+pick("small", "medium", "medium", "arm"), "node: {"+node+"}")
		s.pool("MachineSet", fmt.Sprint("pool", i), spec, "maxReplicas: 50")
		probes = append(probes, fmt.Sprintf("replicas: %d, %s", len(zones), spec))
	}
	for i := range probes {
		s.waitShape(fmt.Sprint("pool", i))
		s.waitBounds(fmt.Sprint("pool", i), v1beta1.ConditionReady, metav1.ConditionTrue, "Autoscaling")
	}
	templates := map[string]corev1.PodTemplateSpec{}
	for i := range 7 {
		app := fmt.Sprint("app", i)
		term := fmt.Sprintf("{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s", app, pick(corev1.LabelHostname, corev1.LabelTopologyZone))
		template := s.template(app, pick("200m", "200m", "700m", "700m", "1400m", "2500m", "5"), strings.Join(slices.DeleteFunc([]string{
			pick("", "", "", "nodeSelector: {disk: ssd}", "nodeSelector: {kubernetes.io/arch: arm64}", "nodeSelector: {topology.kubernetes.io/zone: b}"),
			pick("", "tolerations: [{key: special, operator: Exists}]"),
			pick("", "", "", "initContainers: [{name: side, image: none, restartPolicy: Always, resources: {requests: {cpu: 50m, memory: 5Gi}}}]"),
			pick("", "", "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+term+"}]}}",
				"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+term+"}]}}",
				"topologySpreadConstraints: ["+term+", maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]"),
		}, func(part string) bool { return part == "" }), ", "))
		if port := []int32{0, 0, 0, 0, 0, 8080, 9100}[random.IntN(7)]; port != 0 {
			template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
		}
		templates[app] = template
		s.createPods(1+random.IntN(3), template)
	}

	scheduled, pending, machines := s.waitConverged()
	s.T.Logf("%d pods are on %d machines, and %d stay pending", len(scheduled), machines, len(pending))
	placed, stuck := sets.New[string](), sets.New[string]()
	for _, pod := range scheduled {
		placed.Insert(pod.Labels["app"])
	}
	for _, pod := range pending {
		stuck.Insert(pod.Labels["app"])
	}
	for _, event := range s.events("TriggeredScaleUp") {
		if app, _, _ := strings.Cut(event.InvolvedObject.Name, "-"); !placed.Has(app) {
			s.T.Errorf("a machine was added for %s, which no pool could run: %+v", app, templates[app].Spec)
		}
	}

	// Given one more machine of every pool in every zone, the scheduler must reject the same pods. New
	// copies ask it at once, where the old ones would sit out their back-off.
	for i, spec := range probes {
		s.apply("MachineSet", fmt.Sprint("probe", i), spec)
		machines += int(*s.set(fmt.Sprint("probe", i)).Spec.Replicas)
	}
	s.Must(s.Remuda.MachineV1beta1().MachineAutoscalers(s.Namespace).DeleteCollection(s.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.WaitRunning(machines)
	s.Eventually("the new Nodes to take pods", func() error { return scalingWant(s.openNodes(), machines) })
	for app := range stuck {
		s.createPods(1, templates[app])
	}
	s.Eventually("the scheduler's decisions", func() error {
		_, pending := s.pods("app!=daemon")
		return scalingWant(slices.ContainsFunc(pending, func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 }), false)
	})
	after, _ := s.pods("app!=daemon")
	for _, pod := range after {
		if !slices.ContainsFunc(scheduled, func(known corev1.Pod) bool { return known.UID == pod.UID }) {
			s.T.Errorf("%s was left pending, but fits %s: %+v", pod.Name, pod.Spec.NodeName, pod.Spec)
		}
	}
}

// waitConverged waits until every pod is scheduled or has been turned down, and every machine has a pod.
func (s scaling) waitConverged() (scheduled, pending []corev1.Pod, machines int) {
	s.T.Helper()
	var calmSince time.Time
	var last string
	s.Eventually("the pools to converge", func() error {
		s.openNodes()
		scheduled, pending = s.pods("app!=daemon")
		busy, rejected := sets.New[string](), sets.New[string]()
		for _, pod := range scheduled {
			busy.Insert(pod.Spec.NodeName)
		}
		for _, event := range s.events("NotTriggerScaleUp") {
			rejected.Insert(event.InvolvedObject.Name)
		}
		list, err := s.Sets().List(s.Ctx, metav1.ListOptions{})
		s.Must(err)
		replicas := 0
		for _, set := range list.Items {
			replicas += int(*set.Spec.Replicas)
		}
		machines = len(s.ListMachines())
		state := fmt.Sprintf("%d replicas, %d machines, %d of them with pods, %d pods pending", replicas, machines, len(busy), len(pending))
		if state != last || replicas != machines || machines != len(busy) ||
			slices.ContainsFunc(pending, func(pod corev1.Pod) bool { return !rejected.Has(pod.Name) }) {
			calmSince = time.Time{}
		} else if calmSince.IsZero() {
			// A pod that was turned down once may get a machine in the very next decision.
			s.waitDecided()
			calmSince = time.Now()
			return fmt.Errorf("before the last decision there were %s", state)
		}
		if last = state; calmSince.IsZero() || time.Since(calmSince) < 5*time.Second {
			return fmt.Errorf("there are %s", state)
		}
		return nil
	})
	return scheduled, pending, machines
}

// openNodes lifts daemonFirst from the Nodes that have their daemon, and returns how many were open to pods already.
func (s scaling) openNodes() (open int) {
	s.T.Helper()
	daemons, _ := s.pods("app=daemon")
	nodes, err := s.Kube.CoreV1().Nodes().List(s.Ctx, metav1.ListOptions{LabelSelector: v1beta1.NamespaceLabel + "=" + s.Namespace})
	s.Must(err)
	for _, node := range nodes.Items {
		taint := func(key string) int {
			return slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
		}
		switch i := taint(daemonFirst); {
		case i < 0 && taint(corev1.TaintNodeNotReady) < 0:
			open++
		case i >= 0 && slices.ContainsFunc(daemons, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name }):
			node.Spec.Taints = slices.Delete(node.Spec.Taints, i, i+1)
			if _, err := s.Kube.CoreV1().Nodes().Update(s.Ctx, &node, metav1.UpdateOptions{}); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				s.Must(err)
			}
		}
	}
	return open
}
