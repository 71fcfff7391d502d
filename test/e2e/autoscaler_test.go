package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestAutoscaler(t *testing.T) {
	s := newScaling(t)
	s.pool("MachineSet", "early", simulatedTemplate("simulated", "", ""), "minReplicas: 1, maxReplicas: 2")
	s.waitBounds("early", v1beta1.ConditionReady, metav1.ConditionFalse, "NoClusterAutoscaler")
	s.Must(scalingWant(*s.set("early").Spec.Replicas, 0))
	// A pool that has never had a Node must be able to grow on what a new process finds in Remuda's etcd.
	s.pool("MachineSet", "unborn", simulatedTemplate("simulated", "size: arm, zone: far", "node: {labels: {pool: unborn}}"), "maxReplicas: 1")
	s.waitShape("unborn")
	s.Kill(sandbox.ControllerManager)
	s.createPods(1, s.template("needy", "1", "nodeSelector: {pool: unborn, kubernetes.io/arch: arm64, topology.kubernetes.io/zone: far}"))

	s.configure(quickScaleDown + ", expanders: [Priority, LeastWaste]")
	s.waitBounds("early", v1beta1.ConditionReady, metav1.ConditionTrue, "Autoscaling")
	s.Eventually("the minimum", func() error { return scalingWant(*s.set("early").Spec.Replicas, 1) })
	s.waitScheduled("needy", 1)

	s.parallel("sizes a new pool by its minimum, and keeps the size when it is applied again", scalingWithoutReplicas)
	s.parallel("grows from zero and shrinks again", scalingFromZero)
	s.parallel("skips a zone and a pool without capacity", scalingWithoutCapacity)
	s.parallel("puts a machine in the zone of a volume", scalingForAVolume)
	s.parallel("drains a node only when its pods may be evicted", scalingDownWithPods)
	s.parallel("removes exactly the empty machine in mid-rollout", scalingInMidRollout)
	s.parallel("stops when launches do not help", scalingInVain)
	s.parallel("serves the namespaces that it is told to", scalingForNamespaces)
	s.parallel("reports conflicts", scalingConflicts)
	s.parallel("chooses a size, and later a cheaper one", scalingBySize)
	s.parallel("keeps the size of a machine that is replaced", replacementKeepsItsSize)
	s.parallel("keeps spare machines, and follows schedules", scalingBySchedule)
	s.parallel("counts devices", scalingForDevices)
	for _, seed := range oracleSeeds(t) {
		s.parallel(fmt.Sprint("agrees with the scheduler on shrinking, seed ", seed), func(s scaling) { shrinkingAgainstTheScheduler(s, seed) })
		s.parallel(fmt.Sprint("agrees with the scheduler, seed ", seed), func(s scaling) { scalingAgainstTheScheduler(s, seed) })
	}
}

func scalingFromZero(s scaling) {
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", "node: {labels: {pool: general}}"), "maxReplicas: 5")
	s.waitShape("pool")
	s.Must(scalingWant(s.set("pool").Status.Shape.Allocatable.Cpu().String(), "3600m"))

	s.createPods(6, s.template("web", "1500m", "nodeSelector: {pool: general}"))
	s.createPods(1, s.template("huge", "64", ""))
	s.createPods(1, s.template("odd", "1", "volumes: [{name: data, persistentVolumeClaim: {claimName: missing}}]"))
	s.waitScheduled("web", 6)
	s.waitEvent("TriggeredScaleUp", "MachineSet "+s.Namespace+"/pool grows")
	s.waitEvent("NotTriggerScaleUp", "too little cpu")
	s.waitEvent("NotModelled", `claim "missing" does not exist`)
	s.WaitRunning(3)

	s.deletePods("app=web")
	s.WaitRunning(0)
	s.waitEvent("ScaledDown", "it is empty")
	// Of 4 CPUs, the kubelet reserves a tenth. The shape outlives the Nodes.
	set := s.set("pool")
	s.Must(scalingWant(fmt.Sprint(*set.Spec.Replicas, " replicas of ", set.Status.Shape.Allocatable.Cpu()), "0 replicas of 3600m"))
}

func scalingWithoutReplicas(s scaling) {
	s.apply("MachineAutoscaler", "pool", "scaleTargetRef: {kind: MachineSet, name: pool}, maxReplicas: 3")
	s.waitBounds("pool", v1beta1.ConditionReady, metav1.ConditionFalse, "TargetNotFound")
	s.apply("MachineSet", "pool", simulatedTemplate("simulated", "", ""))
	s.Must(scalingWant(*s.set("pool").Spec.Replicas, 0))
	s.createPods(2, s.template("web", "3", ""))
	s.waitScheduled("web", 2)
	s.apply("MachineSet", "pool", "minReadySeconds: 1, "+simulatedTemplate("simulated", "", ""))
	s.Must(scalingWant(*s.set("pool").Spec.Replicas, 2))
}

func scalingWithoutCapacity(s scaling) {
	account := s.NewAccount("simulated")
	s.Must(account.Cloud.Set(s.Ctx, simulated.Settings{Capacity: []simulated.Capacity{{Zone: "a", Size: "medium"}, {Zone: "c", Size: "medium"}}}))
	s.pool("MachineSet", "preferred", simulatedTemplate(account.Name, "zone: c", ""), "maxReplicas: 5, priority: 1")
	s.pool("MachineSet", "zoned", simulatedZones("a", "b")+", "+simulatedTemplate(account.Name, "", ""), "maxReplicas: 5")
	s.waitShape("preferred")
	s.waitShape("zoned")

	s.createPods(2, s.template("web", "3", ""))
	s.waitScheduled("web", 2)
	for _, m := range s.WaitRunning(2) {
		s.Must(scalingWant(m.Spec.Zone, "b"))
	}
	s.waitEvent("Withdrawn", "")
	s.waitBounds("preferred", v1beta1.ConditionBlocked, metav1.ConditionTrue, "CannotGrow")
	s.Must(scalingWant(*s.set("preferred").Spec.Replicas, 0))
}

func scalingForAVolume(s scaling) {
	s.pool("MachineDeployment", "pool", simulatedZones("a", "b", "c")+", "+simulatedTemplate("simulated", "", ""), "maxReplicas: 5")
	s.Apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disks.example.com, volumeHandle: one}
  claimRef: {namespace: %[1]s, name: data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [c]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: %[1]s}
`, s.Namespace))
	s.T.Cleanup(func() { _ = s.Kube.CoreV1().PersistentVolumes().Delete(s.Ctx, s.Namespace, metav1.DeleteOptions{}) })

	s.createPods(1, s.template("db", "1", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	s.waitScheduled("db", 1)
	s.Must(scalingWant(s.WaitRunning(1)[0].Spec.Zone, "c"))
	s.waitEvent("ScaledUp", "")
	s.Must(scalingWant(len(s.events("ScaledUp")), 1))
}

func scalingDownWithPods(s scaling) {
	s.Apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}")
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", ""), "maxReplicas: 5")
	s.createPods(1, s.template("anchor", "2", ""))
	kept := s.waitScheduled("anchor", 1)[0].Spec.NodeName
	s.createPods(1, s.template("filler", "1500m", ""))
	s.waitScheduled("filler", 1)
	s.createReplicaSet(1, s.template("web", "1", ""))
	s.waitScheduled("web", 1)

	s.deletePods("app=filler")
	s.waitEvent("NotScaledDown", "PodDisruptionBudget web, which allows no disruption")
	s.WaitRunning(2)
	s.Kubectl("patch", "pdb", "web", "-p", `{"spec":{"maxUnavailable":1}}`)
	s.Must(scalingWant(s.WaitRunning(1)[0].Spec.InstanceName, kept))
	s.Must(scalingWant(s.waitScheduled("web", 1)[0].Spec.NodeName, kept))
}

func scalingInMidRollout(s scaling) {
	s.pool("MachineDeployment", "pool", simulatedTemplate("simulated", "", ""), "maxReplicas: 5")
	s.createPods(3, s.template("web", "3", ""))
	pods := s.waitScheduled("web", 3)
	s.WaitRunning(3)
	s.Guests.KeepOut(nil)
	_, err := s.Remuda.MachineV1beta1().MachineDeployments(s.Namespace).Patch(s.Ctx, "pool", types.MergePatchType,
		[]byte(`{"spec":{"template":{"spec":{"provider":{"simulated":{"image":"next"}}}}}}`), metav1.PatchOptions{})
	s.Must(err)
	s.WaitMachines(4, "with the surge", func(*v1beta1.Machine) bool { return true })

	s.Must(s.Kube.CoreV1().Pods(s.Namespace).Delete(s.Ctx, pods[1].Name, *metav1.NewDeleteOptions(0)))
	s.WaitMachines(3, "without the empty one", func(m *v1beta1.Machine) bool { return m.Spec.InstanceName != pods[1].Spec.NodeName })
	s.waitDecided()
	s.WaitObserved()
	s.Consistently(2*time.Second, "the other two staying", func() error {
		scheduled, _ := s.pods("app=web")
		return scalingWant(len(scheduled), 2)
	})
	s.Must(scalingWant(s.Kubectl("get", "md", "pool", "-o", "jsonpath={.spec.replicas}"), "2"))
}

func scalingInVain(s scaling) {
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", `node: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}`),
		"maxReplicas: 10, shape: {labels: {promised: but-absent}}")
	s.createPods(1, s.template("web", "1", "nodeSelector: {promised: but-absent}"))
	s.waitEvent("NotTriggerScaleUp", "did not help")
	s.waitEvent("NotScaledDown", "scale-down-disabled")
	s.WaitRunning(2)
}

func scalingForNamespaces(s scaling) {
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", ""), "maxReplicas: 1")
	s.waitShape("pool")
	s.waitBounds("pool", v1beta1.ConditionReady, metav1.ConditionTrue, "Autoscaling")
	guest := scaling{s.In(s.T, s.NewNamespace())}
	guest.createPods(1, s.template("web", "1", ""))
	guest.waitEvent("NotTriggerScaleUp", "no active MachineAutoscaler serves its namespace")
	s.Must(scalingWant(*s.set("pool").Spec.Replicas, 0))

	s.Kubectl("create", "rolebinding", "tenant", "--clusterrole=remuda-tenant", "--user=tenant")
	s.Eventually("a tenant to be rejected other namespaces' pods", func() error {
		_, err := s.TryKubectl("", "--as=tenant", "patch", "mas/pool", "--type=merge", "-p", `{"spec":{"podNamespaces":{}}}`)
		if !strings.Contains(fmt.Sprint(err), "privileged") {
			return fmt.Errorf("got %v", err)
		}
		return nil
	})
	s.apply("MachineAutoscaler", "pool", "scaleTargetRef: {kind: MachineSet, name: pool}, maxReplicas: 1, "+
		"podNamespaces: {matchLabels: {kubernetes.io/metadata.name: "+guest.Namespace+"}}")
	guest.waitScheduled("web", 1)
}

func scalingConflicts(s scaling) {
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "", ""), "maxReplicas: 1")
	s.apply("MachineAutoscaler", "second", "scaleTargetRef: {kind: MachineSet, name: pool}, minReplicas: 1, maxReplicas: 1")
	s.apply("MachineAutoscaler", "stray", "scaleTargetRef: {kind: MachineDeployment, name: pool}, maxReplicas: 1")
	s.waitBounds("second", v1beta1.ConditionConflict, metav1.ConditionTrue, "ConflictWithMachineAutoscaler")
	s.waitBounds("stray", v1beta1.ConditionReady, metav1.ConditionFalse, "TargetNotFound")

	s.Apply("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: pool}, " +
		"spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: machine.remuda.io/v1beta1, kind: MachineSet, name: pool}}}")
	s.waitBounds("pool", v1beta1.ConditionConflict, metav1.ConditionTrue, "ConflictWithHPA")
	s.createPods(1, s.template("web", "1", ""))
	s.waitEvent("NotTriggerScaleUp", "no active MachineAutoscaler")
	s.Must(scalingWant(*s.set("pool").Spec.Replicas, 0))
}

func TestAutoscalerLimits(t *testing.T) {
	s := newScaling(t)
	// The limits count the whole cluster, so they are set above what earlier tests have left in it.
	var nodes int
	var used corev1.ResourceList
	s.Eventually("earlier tests' machines to be deleted", func() error {
		machines, err := s.Remuda.MachineV1beta1().Machines("").List(s.Ctx, metav1.ListOptions{})
		s.Must(err)
		for _, m := range machines.Items {
			if m.DeletionTimestamp != nil || m.Status.NodeRef == nil {
				return fmt.Errorf("%s/%s is %s", m.Namespace, m.Name, m.Status.Phase)
			}
		}
		list, err := s.Kube.CoreV1().Nodes().List(s.Ctx, metav1.ListOptions{})
		s.Must(err)
		nodes, used = len(list.Items), corev1.ResourceList{}
		for _, node := range list.Items {
			for name, amount := range node.Status.Capacity {
				amount.Add(used[name])
				used[name] = amount
			}
		}
		return nil
	})
	cores, memory, gpus := used.Cpu().Value(), used.Memory().Value()>>30, used.Name("nvidia.com/gpu", resource.DecimalSI).Value()
	limit := func(limits string, args ...any) {
		s.configure("scaleDown: {enabled: false, unneededTime: 0s, delayAfterAdd: 0s}, podPriorityThreshold: 0, resourceLimits: {" + fmt.Sprintf(limits, args...) + "}")
	}
	isTrue := func(machines int, why string) {
		t.Helper()
		s.waitEvent("NotTriggerScaleUp", why)
		s.Must(scalingWant(int(*s.set("pool").Spec.Replicas), machines))
	}

	// Each machine has 8 cores, 32 GiB and one GPU, and runs one pod.
	limit("maxNodesTotal: %d", nodes+1)
	s.pool("MachineSet", "pool", simulatedTemplate("simulated", "size: gpu", ""), "maxReplicas: 5")
	s.createPods(7, s.template("train", "5", ""))
	isTrue(1, "limit on maxNodesTotal")
	limit("cores: {max: %d}", cores+23)
	isTrue(2, "limit on cores")
	limit("memory: {max: %d}", memory+127)
	isTrue(3, "limit on memory")
	limit("gpus: [{type: nvidia.com/gpu, max: %d}]", gpus+4)
	isTrue(4, "limit on gpus of type nvidia.com/gpu")
	limit("")
	isTrue(5, "its maximum of 5")
	s.waitScheduled("train", 5)

	s.deletePods("app=train")
	s.Apply(fmt.Sprintf("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: -1}", s.Namespace))
	t.Cleanup(func() { _ = s.Kube.SchedulingV1().PriorityClasses().Delete(s.Ctx, s.Namespace, metav1.DeleteOptions{}) })
	s.pool("MachineSet", "large", simulatedTemplate("simulated", "size: large", ""), "maxReplicas: 5")
	s.waitShape("large")
	s.createPods(1, s.template("spare", "10", "priorityClassName: "+s.Namespace))
	s.waitEvent("NotTriggerScaleUp", "below the threshold of 0")
	s.waitDecided()
	s.Consistently(2*time.Second, "five empty machines and no other", func() error {
		return scalingWant([2]int32{*s.set("pool").Spec.Replicas, *s.set("large").Spec.Replicas}, [2]int32{5, 0})
	})

	s.configure(fmt.Sprintf("%s, podPriorityThreshold: 0, resourceLimits: {cores: {min: %d, max: 9999}}", quickScaleDown, cores+9))
	s.waitEvent("NotScaledDown", "minimum of cores")
	s.WaitRunning(2)
}
