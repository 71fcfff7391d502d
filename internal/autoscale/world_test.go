package autoscale

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// world builds snapshots for one engine.
type world struct {
	testing.TB
	Snapshot
	engine  *Engine
	last    Decision
	created int
}

func newWorld(t testing.TB) *world {
	w := &world{TB: t, engine: NewEngine(1)}
	w.Now, w.Policy = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), PolicyOf(&v1beta1.ClusterAutoscalerSpec{})
	w.Objects.Namespaces = map[string]*corev1.Namespace{"team": {}}
	return w
}

func size(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory), "pods": DefaultMaxPods}
}

func (w *world) pool(name, cpu, memory string, zones ...string) *Pool {
	pool := &Pool{
		UID: types.UID(name), Name: name, Autoscaled: true, Max: 10, PodNamespaces: labels.Everything(),
		Shape: &v1beta1.NodeShape{Capacity: size(cpu, memory), Allocatable: size(cpu, memory), Labels: map[string]string{}},
	}
	for _, zone := range zones {
		pool.Shape.Zones = append(pool.Shape.Zones, v1beta1.ZoneShape{Name: zone, Labels: map[string]string{"zone": zone}})
	}
	w.Pools = append(w.Pools, pool)
	return pool
}

// machine adds one that was created just now.
func (w *world) machine(pool *Pool) *Machine {
	machine := &Machine{Name: fmt.Sprint(pool.Name, "-", len(pool.Machines)), Created: w.Now}
	if zones := pool.Shape.Zones; len(zones) > 0 {
		machine.Zone = zones[len(pool.Machines)%len(zones)].Name
	}
	pool.Machines = append(pool.Machines, machine)
	pool.Replicas++
	return machine
}

func (w *world) join(pool *Pool, machine *Machine) *corev1.Node {
	machine.NodeName = machine.Name
	node := expectedNode(pool.Shape.DeepCopy(), machine.Placement, machine.Name)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	w.Nodes = append(w.Nodes, node)
	return node
}

// node adds a machine that joined a day ago, with a pod for each amount of CPU.
func (w *world) node(pool *Pool, cpus ...string) *corev1.Node {
	machine := w.machine(pool)
	machine.Created = w.Now.Add(time.Duration(len(pool.Machines))*time.Second - 24*time.Hour)
	node := w.join(pool, machine)
	for _, cpu := range cpus {
		w.running(node, cpu)
	}
	return node
}

func (w *world) running(node *corev1.Node, cpu string) *corev1.Pod {
	pod := w.pending(1, cpu)[0]
	pod.Spec.NodeName, pod.Status = node.Name, corev1.PodStatus{Phase: corev1.PodRunning}
	return pod
}

func (w *world) pending(count int, cpu string) []*corev1.Pod {
	for range count {
		w.created++
		name := fmt.Sprint("pod-", w.created)
		w.Pods = append(w.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.Now), Labels: map[string]string{"app": "web"},
				OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}}},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(w.Now)},
			}},
		})
	}
	return w.Pods[len(w.Pods)-count:]
}

// expect decides, and compares the actions with a list such as "small=3 withdraw:big-0 remove:small-1".
func (w *world) expect(want string) {
	w.Helper()
	w.last = w.engine.Decide(&w.Snapshot)
	var actions []string
	for _, resize := range w.last.Resizes {
		actions = append(actions, fmt.Sprint(resize.Pool.Name, "=", resize.Replicas))
		w.engine.Resized(resize, w.Now)
	}
	for _, withdrawal := range w.last.Withdrawals {
		actions = append(actions, "withdraw:"+withdrawal.Machine.Name)
	}
	for _, removal := range w.last.Removals {
		actions = append(actions, "remove:"+removal.Machine.Name)
		w.engine.Removed(removal, w.Now)
	}
	if got := strings.Join(actions, " "); got != want {
		w.Fatalf("decided %q, want %q; events: %q", got, want, w.events())
	}
}

func (w *world) events() []string {
	var events []string
	for _, event := range w.last.Events {
		events = append(events, event.Reason+": "+event.Message)
	}
	return events
}

func (w *world) expectEvent(part string) {
	w.Helper()
	if !slices.ContainsFunc(w.events(), func(event string) bool { return strings.Contains(event, part) }) {
		w.Fatalf("no event says %q: %q", part, w.events())
	}
}

func (w *world) wait(d time.Duration) { w.Now = w.Now.Add(d) }

func runCases(t *testing.T, cases map[string]func(*world)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(newWorld(t)) })
	}
}
