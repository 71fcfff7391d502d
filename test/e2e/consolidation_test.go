package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const neverUnneeded = "scaleDown: {unneededTime: 1h}"

func simulatedSizes(names ...string) string {
	var sizes []string
	for _, name := range names {
		sizes = append(sizes, fmt.Sprintf("{name: %s, provider: {simulated: {size: %[1]s}}}", name))
	}
	return "sizes: [" + strings.Join(sizes, ", ") + "]"
}

func (s scaling) scaleReplicaSet(app string, replicas int) {
	s.T.Helper()
	_, err := s.Kube.AppsV1().ReplicaSets(s.Namespace).Patch(s.Ctx, app, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
	s.Must(err)
	s.waitScheduled(app, replicas)
}

// waitSizes waits until the Machines that exist all run, and have these sizes.
func (s scaling) waitSizes(want string) {
	s.T.Helper()
	s.Eventually("machines of the sizes "+want, func() error {
		var sizes []string
		for _, m := range s.ListMachines() {
			if sizes = append(sizes, m.Spec.Size); m.Status.NodeRef == nil || m.DeletionTimestamp != nil {
				return fmt.Errorf("%s is %s", m.Name, m.Status.Phase)
			}
		}
		slices.Sort(sizes)
		return scalingWant(strings.Join(sizes, " "), want)
	})
}

func scalingBySize(s scaling) {
	s.pool("MachineDeployment", "pool", simulatedSizes("small", "medium", "large")+", "+simulatedTemplate("simulated", "", ""), "maxReplicas: 9")
	s.createReplicaSet(1, s.template("big", "10", ""))
	s.waitSizes("large")
	large := s.waitScheduled("big", 1)[0].Spec.NodeName
	node, err := s.Kube.CoreV1().Nodes().Get(s.Ctx, large, metav1.GetOptions{})
	s.Must(err)
	s.Must(scalingWant(node.Labels[v1beta1.SizeLabel], "large"))
	s.createReplicaSet(1, s.template("web", "1", ""))
	s.waitScheduled("web", 1)
	s.Eventually("the pool's price", func() error {
		out, err := s.TryPlugin("cost")
		if err == nil && !strings.Contains(out, "0.76") {
			return fmt.Errorf("cost prints %s", out)
		}
		return err
	})

	s.scaleReplicaSet("big", 0)
	s.waitSizes("small")
	s.waitScheduled("web", 1)
	s.waitNothingStranded(func(pod string) bool { return strings.HasPrefix(pod, "big") })
}

func replacementKeepsItsSize(s scaling) {
	spec := func(image string, sizes ...string) string {
		return simulatedSizes(sizes...) + ", " + simulatedTemplate("simulated", "image: "+image, "")
	}
	s.apply("MachineDeployment", "pool", "replicas: 1, "+spec("one", "small", "large"))
	s.waitSizes("small")
	first := s.ListMachines()[0]
	// The first size is for new machines. Another size, or another order, replaces nothing.
	s.apply("MachineDeployment", "pool", "replicas: 2, "+spec("one", "large", "medium", "small"))
	s.waitSizes("large small")
	s.Must(s.Machines().Delete(s.Ctx, first.Name, metav1.DeleteOptions{}))
	s.WaitGone(first.Name)
	s.waitSizes("large small")

	s.apply("MachineDeployment", "pool", "replicas: 2, "+spec("two", "large", "medium", "small"))
	s.WaitMachines(2, "of the new image", func(m *v1beta1.Machine) bool { return m.Spec.Provider.Simulated.Image == "two" })
	s.waitSizes("large small")
}

func scalingBySchedule(s scaling) {
	const target, always = "scaleTargetRef: {kind: MachineSet, name: pool}, maxReplicas: 5, ", "schedule: '* * * * *', duration: 1h"
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", ""), "maxReplicas: 5, spare: {machines: 2}")
	s.WaitRunning(2)
	s.apply("MachineAutoscaler", "pool", target+"schedules: [{"+always+", minReplicas: 3}]")
	s.WaitRunning(3)
	s.apply("MachineAutoscaler", "pool", target+"minReplicas: 1, schedules: [{"+always+", maxReplicas: 0}]")
	s.WaitRunning(0)
	s.createPods(1, s.template("web", "1", ""))
	s.waitBounds("pool", v1beta1.ConditionScalingLimited, metav1.ConditionTrue, v1beta1.ReasonAtMaximum)

	s.apply("MachineAutoscaler", "pool", target+"minReplicas: 1, paused: true")
	s.waitBounds("pool", v1beta1.ConditionReady, metav1.ConditionFalse, v1beta1.ReasonAutoscalerPaused)
	s.waitDecided()
	s.Must(scalingWant(*s.set("pool").Spec.Replicas, 0))
}

// scalingForDevices plays a driver that publishes one device on each Node.
func scalingForDevices(s scaling) {
	driver, api := s.Namespace+".example.com", s.Kube.ResourceV1()
	s.Apply(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %[1]s}, spec: {selectors: [{cel: {expression: 'device.driver == "%[1]s"'}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: one, exactly: {deviceClassName: %[1]s}}]}}}}`, driver))
	s.T.Cleanup(func() { _ = api.DeviceClasses().Delete(s.Ctx, driver, metav1.DeleteOptions{}) })
	published := sets.New[string]()
	publish := func(machines int) {
		for _, m := range s.WaitRunning(machines) {
			if node := m.Status.NodeRef.Name; !published.Has(node) {
				published.Insert(node)
				_, err := api.ResourceSlices().Create(s.Ctx, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: resourcev1.ResourceSliceSpec{
					Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "only"}},
				}}, metav1.CreateOptions{})
				s.Must(err)
				s.T.Cleanup(func() { _ = api.ResourceSlices().Delete(s.Ctx, node, metav1.DeleteOptions{}) })
			}
		}
	}
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", ""), "minReplicas: 1, maxReplicas: 9, "+neverUnneeded)
	publish(1)
	s.createReplicaSet(3, s.template("user", "100m", "resourceClaims: [{name: device, resourceClaimTemplateName: one}]"))
	s.WaitRunning(3)
	// The new Nodes have no devices yet, and are still counted on.
	s.waitDecided()
	publish(3)
	s.waitScheduled("user", 3)

	s.apply("MachineAutoscaler", "pool", "scaleTargetRef: {kind: MachineSet, name: pool}, maxReplicas: 9")
	s.waitEvent(v1beta1.ReasonNotScaledDown, "fits on no other node")
	s.scaleReplicaSet("user", 1)
	s.WaitRunning(1)
}

// shrinkingAgainstTheScheduler has the real scheduler judge scale-down and consolidation: each pod that they move must
// find a Node without a scale-up. Even seeds have a choice of sizes.
func shrinkingAgainstTheScheduler(s scaling, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	spec := simulatedZones(strings.Split(pick("a", "a,b", "a,b,c"), ",")...) + ", " + simulatedTemplate("simulated", "", "")
	if seed%2 == 0 {
		spec += ", " + simulatedSizes("small", "medium", "large")
	}
	s.pool("MachineSet", "pool", spec, "maxReplicas: 50, "+neverUnneeded)

	replicas := map[string]int{}
	for i := range 5 {
		app := fmt.Sprint("app", i)
		fellows := "{labelSelector: {matchLabels: {app: " + app + "}}, topologyKey: "
		template := s.template(app, pick("200m", "400m", "700m", "1100m"), pick("", "",
			"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+fellows+corev1.LabelHostname+"}]}}",
			"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+fellows+corev1.LabelTopologyZone+"}]}}",
			"topologySpreadConstraints: ["+fellows+pick(corev1.LabelHostname, corev1.LabelTopologyZone)+", maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]"))
		replicas[app] = 4 + random.IntN(5)
		s.createReplicaSet(int32(replicas[app]), template)
		if random.IntN(3) == 0 {
			_, err := s.Kube.PolicyV1().PodDisruptionBudgets(s.Namespace).Create(s.Ctx, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: app},
				Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}},
			}, metav1.CreateOptions{})
			s.Must(err)
		}
	}
	original, left := sets.New[string](), 0
	for app, count := range replicas {
		for _, pod := range s.waitScheduled(app, count) {
			original.Insert(pod.Name)
		}
	}
	for app, count := range replicas {
		s.scaleReplicaSet(app, count/3)
		left += count / 3
	}
	before := s.waitSettled(left, func(float64) bool { return true })

	s.apply("MachineAutoscaler", "pool", "scaleTargetRef: {kind: MachineSet, name: pool}, maxReplicas: 50")
	after := s.waitSettled(left, func(price float64) bool { return price < before })
	s.waitNothingStranded(original.Has)
	scheduled, _ := s.pods("")
	moved := slices.DeleteFunc(scheduled, func(pod corev1.Pod) bool { return original.Has(pod.Name) })
	s.T.Logf("the price has fallen from %.2f to %.2f, and %d of %d pods have moved", before, after, len(moved), left)
}

// waitSettled returns the price of the set "pool" once that is acceptable, all pods have a Node, and nothing changes.
func (s scaling) waitSettled(pods int, acceptable func(price float64) bool) (price float64) {
	s.T.Helper()
	var calmSince time.Time
	var last string
	s.Eventually("the pool to settle", func() error {
		scheduled, pending := s.pods("")
		var names []string
		price = 0
		for _, m := range s.ListMachines() {
			own, _ := strconv.ParseFloat(m.Status.Price, 64) // none yet is a state of its own
			names, price = append(names, fmt.Sprint(m.Name, m.Status.Phase)), price+own
		}
		state := fmt.Sprintf("%d pods run and %d are pending on %v, for %.2f", len(scheduled), len(pending), names, price)
		if state != last || len(scheduled) != pods || !acceptable(price+0.001) || s.set("pool").Annotations[v1beta1.ConsolidatingAnnotation] != "" {
			last, calmSince = state, time.Now()
		}
		if time.Since(calmSince) < 4*time.Second {
			return fmt.Errorf("%s", state)
		}
		return nil
	})
	return price
}

// waitNothingStranded fails if the pool has grown for any pod but the original ones.
func (s scaling) waitNothingStranded(isOriginal func(pod string) bool) {
	s.T.Helper()
	s.waitDecided()
	for _, event := range s.events(v1beta1.ReasonTriggeredScaleUp) {
		if pod := event.InvolvedObject.Name; !isOriginal(pod) && event.InvolvedObject.Kind == "Pod" {
			s.T.Errorf("%s was moved, and needed a new machine: %s", pod, event.Message)
		}
	}
}
