package autoscaler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/controller/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const (
	size  = `{cpu: "4", memory: 16Gi, pods: "110"}`
	ready = `conditions: [{type: Ready, status: "True"}]`
)

func workers(metadata string, replicas int) *v1beta1.MachineSet {
	return fc.Make[v1beta1.MachineSet]("a/workers", `metadata: {%s}, spec: {replicas: %d, template: {spec: {account: lab, provider: {simulated: {}}}}},
		status: {shape: {capacity: %s, allocatable: %[3]s, labels: {pool: workers}}}`, metadata, replicas, size)
}

func bounds(name, more string) *v1beta1.MachineAutoscaler {
	return fc.Make[v1beta1.MachineAutoscaler](name, `spec: {scaleTargetRef: {kind: MachineSet, name: workers}, maxReplicas: 3, %s}`, more)
}

func config(spec string) *v1beta1.ClusterAutoscaler {
	return fc.Make[v1beta1.ClusterAutoscaler]("default", `spec: {%s}`, spec)
}

func start(c *fc.Cluster) {
	gate := disruption.New(c.Env)
	controller, err := New(c.Env, gate)
	c.Must(err)
	c.Start(gate, controller)
}

func lab(spec string) fc.Object {
	return fc.Make[v1beta1.CloudAccount]("lab", `spec: {provider: simulated, allowedNamespaces: {}, %s}, status: {%s}`, spec, ready)
}

// pending returns pods of which each needs a machine of its own.
func pending(namespace string, count int) []fc.Object {
	objects := []fc.Object{fc.Make[corev1.Namespace](namespace, `metadata: {labels: {kubernetes.io/metadata.name: %s}}`, namespace)}
	for i := range count {
		objects = append(objects, fc.Make[corev1.Pod](fmt.Sprint(namespace, "/web-", i), `spec: {containers: [{name: c, resources: {requests: {cpu: "3"}}}]},
			status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`))
	}
	return objects
}

func TestAPoolGrowsForPendingPods(t *testing.T) {
	hpa := func(apiVersion string) fc.Object {
		return fc.Make[autoscalingv2.HorizontalPodAutoscaler]("a/hpa", `spec: {scaleTargetRef: {apiVersion: %s, kind: MachineSet, name: workers}}`, apiVersion)
	}
	const working = "True/Autoscaling"
	for name, tc := range map[string]struct {
		pods                     []fc.Object
		also                     fc.Object
		replicas                 int32
		ready, conflict, blocked string
	}{
		"by what they need":             {pending("a", 2), nil, 2, working, "", ""},
		"up to its maximum":             {pending("a", 5), nil, 3, working, "", ""},
		"up to the cluster's limit":     {pending("a", 5), config("resourceLimits: {cores: {max: 5}}"), 1, working, "", ""},
		"to its minimum":                {nil, bounds("a/workers", "minReplicas: 2"), 2, working, "", ""},
		"not for another namespace":     {pending("b", 2), nil, 0, working, "", ""},
		"for a namespace that it names": {pending("b", 2), bounds("a/workers", "podNamespaces: {}"), 2, working, "", ""},
		"not during a hold":             {pending("a", 2), fc.Installation("moving"), 0, "False/Hold", "", ""},
		"not in a paused account":       {pending("a", 2), lab("paused: true"), 0, working, "", "True/CannotGrow"},
		"not beside an HPA":             {pending("a", 2), hpa("machine.remuda.io/v1beta1"), 0, "False/ConflictWithHPA", "True/ConflictWithHPA", ""},
		"beside another API's HPA":      {pending("a", 2), hpa("cluster.x-k8s.io/v1beta2"), 2, working, "", ""},
		"not if a deployment owns it":   {pending("a", 2), workers(fc.OwnedBy("MachineDeployment", "d"), 0), 0, "False/TargetOwned", "", ""},
		"not if it is being deleted":    {pending("a", 2), workers(`deletionTimestamp: "2000-01-01T00:00:00Z"`, 0), 0, "False/TargetNotFound", "", ""},
		"not with the upstream engine":  {pending("a", 2), config("engine: External"), 0, "True/ExternalEngine", "", ""},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			c.Put(lab(""), config(""), workers("", 0), bounds("a/workers", ""))
			if c.Put(tc.pods...); tc.also != nil {
				c.Put(tc.also)
			}
			start(c)
			if got := *fc.Get[v1beta1.MachineSet](c, "a/workers").Spec.Replicas; got != tc.replicas {
				t.Errorf("it has %d replicas, want %d; the events are %q", got, tc.replicas, c.Events())
			}
			got := fc.Get[v1beta1.MachineAutoscaler](c, "a/workers").Status.Conditions
			if fc.Condition(got, "Ready") != tc.ready || fc.Condition(got, "Conflict") != tc.conflict || fc.Condition(got, "Blocked") != tc.blocked {
				t.Errorf("the conditions are %+v", got)
			}
		})
	}
}

func TestOnlyTheOldestAutoscalerOfAPoolCounts(t *testing.T) {
	fc.Test(t, "once there is a ClusterAutoscaler", func(t *testing.T, c *fc.Cluster) {
		c.Put(lab(""), workers("", 0), bounds("a/older", "minReplicas: 1"))
		start(c)
		if got := fc.Condition(fc.Get[v1beta1.MachineAutoscaler](c, "a/older").Status.Conditions, "Ready"); got != "False/NoClusterAutoscaler" {
			t.Errorf("Ready is %q", got)
		}
		c.Put(config(""), bounds("a/newer", "minReplicas: 3"))
		c.Settle()
		conflict := fc.Condition(fc.Get[v1beta1.MachineAutoscaler](c, "a/newer").Status.Conditions, "Conflict")
		if replicas := *fc.Get[v1beta1.MachineSet](c, "a/workers").Spec.Replicas; replicas != 1 || conflict != "True/ConflictWithMachineAutoscaler" {
			t.Errorf("there are %d replicas, and the newer one's Conflict is %q", replicas, conflict)
		}
	})
}

func TestTheUpstreamAutoscalerGetsBoundsAndShape(t *testing.T) {
	fc.Test(t, "until it is turned off", func(t *testing.T, c *fc.Cluster) {
		c.Put(config("engine: External"), workers("annotations: {example.com/own: kept}", 0),
			bounds("a/bounds", `minReplicas: 1, shape: {allocatable: {nvidia.com/gpu: "2"}, taints: [{key: gpu, value: "on", effect: NoSchedule}]}`))
		start(c)
		// The keys are those of the README of the upstream autoscaler's provider clusterapi, with CAPI_GROUP.
		const capacity = "capacity.cluster-autoscaler.kubernetes.io/"
		want := map[string]string{
			"example.com/own": "kept", "machine.remuda.io/autoscaler": "bounds",
			"machine.remuda.io/cluster-api-autoscaler-node-group-min-size": "1", "machine.remuda.io/cluster-api-autoscaler-node-group-max-size": "3",
			capacity + "cpu": "4", capacity + "memory": "16Gi", capacity + "maxPods": "110", capacity + "gpu-type": "nvidia.com/gpu", capacity + "gpu-count": "2",
			capacity + "labels": "pool=workers", capacity + "taints": "gpu=on:NoSchedule",
		}
		if got := fc.Get[v1beta1.MachineSet](c, "a/workers").Annotations; !maps.Equal(got, want) {
			t.Errorf("the annotations are %v, want %v", got, want)
		}
		c.WantIdle()
		c.Remove(config(""))
		c.Settle()
		if got := fc.Get[v1beta1.MachineSet](c, "a/workers").Annotations; !maps.Equal(got, map[string]string{"example.com/own": "kept"}) {
			t.Errorf("afterwards the annotations are %v", got)
		}
	})
	fc.Test(t, "and a user's own bounds stay", func(_ *testing.T, c *fc.Cluster) {
		c.Put(workers(`annotations: {machine.remuda.io/cluster-api-autoscaler-node-group-min-size: "1"}`, 0))
		start(c)
		c.WantWrites()
	})
}

// startIdle starts a pool with one Machine, whose Node is empty. It returns the Machines that have been removed.
func startIdle(c *fc.Cluster, rejection error) func() []string {
	var mu sync.Mutex
	var removed []string
	c.Remuda.PrependReactor("create", "machinesets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if rejection != nil {
			return true, nil, rejection
		}
		mu.Lock()
		defer mu.Unlock()
		removed = append(removed, action.(clienttesting.CreateAction).GetObject().(*v1beta1.RemoveRequest).Machine)
		shrunk := workers("", 0)
		shrunk.Status.PendingRemovals = []v1beta1.PendingRemoval{{Machine: "m", UID: "uid-m"}}
		c.Put(shrunk)
		return true, fc.Get[v1beta1.MachineSet](c, "a/workers"), nil
	})
	c.Remuda.PrependReactor("delete", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
		m := fc.Get[v1beta1.Machine](c, "a/m")
		m.DeletionTimestamp = new(metav1.Now())
		c.Put(m)
		return true, m, nil
	})
	c.Put(lab(""), config(""), workers("", 1), bounds("a/workers", ""),
		fc.Make[v1beta1.Machine]("a/m", `metadata: {%s}, spec: {instanceName: node}, status: {nodeRef: {name: node, uid: uid-node}, %s}`, fc.OwnedBy("MachineSet", "workers"), ready),
		fc.Make[corev1.Node]("node", `status: {capacity: %s, allocatable: %[1]s, %s}`, size, ready))
	start(c)
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(removed)
	}
}

func TestAnUnneededMachineIsRemoved(t *testing.T) {
	taints := func(c *fc.Cluster) []corev1.Taint { return fc.Get[corev1.Node](c, "node").Spec.Taints }
	fc.Test(t, "after ten minutes, and once", func(t *testing.T, c *fc.Cluster) {
		removed := startIdle(c, nil)
		if c.Pass(9 * time.Minute); len(removed()) > 0 || len(taints(c)) > 0 {
			t.Fatalf("after nine minutes %q are removed, and the Node has the taints %v", removed(), taints(c))
		}
		c.Pass(time.Hour)
		if got := taints(c); !slices.Equal(removed(), []string{"m"}) || !slices.ContainsFunc(got, isRemovalTaint) {
			t.Errorf("%q are removed, and the Node has the taints %v", removed(), got)
		}
		if m := fc.Get[v1beta1.Machine](c, "a/m"); m.DeletionTimestamp == nil || m.Status.Disruption.Cause != v1beta1.DisruptionScaleDown {
			t.Errorf("the Machine is %+v", m)
		}
	})
	fc.Test(t, "unless its Node asks not to be disrupted", func(t *testing.T, c *fc.Cluster) {
		removed := startIdle(c, nil)
		node := fc.Get[corev1.Node](c, "node")
		node.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		c.Put(node)
		if c.Pass(100 * time.Hour); len(removed()) > 0 || len(taints(c)) > 0 {
			t.Errorf("%q are removed, and the Node has the taints %v", removed(), taints(c))
		}
	})
	fc.Test(t, "unless a pod has come that the cache lacks", func(t *testing.T, c *fc.Cluster) {
		var asked atomic.Bool
		c.Kube.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			live := action.(clienttesting.ListAction).GetListRestrictions().Fields.String() == "spec.nodeName=node"
			asked.CompareAndSwap(false, live)
			return live, &corev1.PodList{Items: []corev1.Pod{*fc.Make[corev1.Pod]("a/late", `spec: {nodeName: node}`)}}, nil
		})
		removed := startIdle(c, nil)
		if c.Pass(11 * time.Minute); len(removed()) > 0 || !asked.Load() {
			t.Errorf("%q are removed, and the live pods were read: %v", removed(), asked.Load())
		}
	})
	fc.Test(t, "and its Node opens again if that is rejected", func(t *testing.T, c *fc.Cluster) {
		startIdle(c, apierrors.NewBadRequest("a webhook says no"))
		c.Pass(11 * time.Minute)
		if events := strings.Join(c.Events(), "\n"); !strings.Contains(events, "Warning ScalingFailed") || len(taints(c)) > 0 {
			t.Errorf("the Node has the taints %v, and the events are:\n%s", taints(c), events)
		}
	})
}

func TestABatchEndsAfter200msOfQuietOrAfterASecond(t *testing.T) {
	for pods, want := range map[int]time.Duration{1: 200 * time.Millisecond, 3: 400 * time.Millisecond, 10: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			b, began := &batcher{clock: clock.RealClock{}, after: func(time.Duration) {}}, time.Now()
			b.podWaits()
			for range pods - 1 {
				time.Sleep(100 * time.Millisecond)
				b.podWaits()
			}
			if got := time.Since(began) + b.restOfBatch(); got != want {
				t.Errorf("a batch of %d pods, 100 ms apart, lasts %v, want %v", pods, got, want)
			}
		})
	}
}

func TestCachedPodsHoldNoSecrets(t *testing.T) {
	pod := fc.Make[corev1.Pod]("a/web", `metadata: {annotations: {token: hunter2, cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}, spec: {
		initContainers: [{name: i, args: [hunter2]}], containers: [{name: c, env: [{name: P, value: hunter2}], resources: {requests: {cpu: "3"}}}],
		volumes: [{name: hunter2, secret: {}}, {name: scratch, emptyDir: {}}]}`)
	slimPod(pod)
	if strings.Contains(pod.String(), "hunter2") || len(pod.Annotations) != 1 || len(pod.Spec.Volumes) != 1 || pod.Spec.Containers[0].Resources.Requests.Cpu().Value() != 3 {
		t.Errorf("the cache contains %v", pod)
	}
}
