package poolmetrics

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// resources are the values of the label resource. With pods among them, a pod that requests nothing still needs a machine.
var resources = [...]string{"cpu", "memory", "gpu", "pods"}

// podCount is the index of pods among the resources.
const podCount = len(resources) - 1

// amounts has one for each of the resources.
type amounts [len(resources)]float64

func amountsOf(list corev1.ResourceList) amounts {
	var gpus float64
	for name, amount := range list {
		if autoscale.IsGPU(name) {
			gpus += amount.AsApproximateFloat64()
		}
	}
	return amounts{list.Cpu().AsApproximateFloat64(), list.Memory().AsApproximateFloat64(), gpus, list.Pods().AsApproximateFloat64()}
}

func (a *amounts) add(other amounts) {
	for i := range a {
		a[i] += other[i]
	}
}

// claim is all that is cached of a pod.
type claim struct {
	metav1.ObjectMeta
	// node is empty unless the pod is bound, and waiting is nil unless it is unschedulable.
	node    string
	waiting *corev1.Pod

	requests amounts
	// overhead is true for a pod that comes and goes with its Node.
	overhead bool
}

// toClaim is the informer's transform.
func toClaim(object any) (any, error) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return object, nil
	}
	c := &claim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}}
	// The successor of a pod that is being deleted counts in its place.
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return c, nil
	}
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true})
	c.node, c.requests, c.overhead = pod.Spec.NodeName, amountsOf(requests), fit.BelongsToNode(pod)
	c.requests[podCount] = 1
	if autoscale.Unschedulable(pod) && !c.overhead {
		c.waiting = &corev1.Pod{Spec: corev1.PodSpec{
			NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations,
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
		}}
		if affinity := pod.Spec.Affinity; affinity != nil {
			c.waiting.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
		}
	}
	return c, nil
}

// nodeLoad is what the pods on one Node request.
type nodeLoad struct{ workloads, overhead amounts }

// load adds up a pool.
type load struct {
	// allocatable and requested are of the Nodes that stay.
	allocatable, requested amounts
	// demand is what workloads request, on any of the Nodes or on none yet.
	demand amounts
	// room is what the Nodes have for workloads, and offering counts those that have any.
	room, offering amounts
}

func (l *load) addNode(allocatable amounts, pods nodeLoad, leaving bool) {
	l.demand.add(pods.workloads)
	for i := range allocatable {
		if room := allocatable[i] - pods.overhead[i]; room > 0 {
			l.room[i] += room
			l.offering[i]++
		}
	}
	if !leaving {
		l.allocatable.add(allocatable)
		l.requested.add(pods.workloads)
		l.requested.add(pods.overhead)
	}
}

// machines expresses the demand for a resource in machines. It goes by the template while no Node offers the resource.
func (l *load) machines(i int, template amounts) (_ float64, known bool) {
	room := template[i]
	if l.offering[i] > 0 {
		room = l.room[i] / l.offering[i]
	}
	return l.demand[i] / room, room > 0
}
