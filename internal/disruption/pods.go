package disruption

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Occupancy is what a decision needs to know of a Node and its pods.
type Occupancy struct {
	// Pods counts those that a drain would evict.
	Pods     int
	Cordoned bool
	// Objector is a pod or the Node, if one asks not to be disrupted, and Annotation the key by which it asks.
	Objector, Annotation string
	// Err is why the pods could not be read.
	Err error
}

// NewOccupancy describes a Node, which may be nil, before its pods are added.
func NewOccupancy(node *corev1.Node) *Occupancy {
	o := &Occupancy{}
	if node != nil {
		o.Cordoned = node.Spec.Unschedulable
		if o.Annotation = v1beta1.DoNotDisruptKey(node.Annotations); o.Annotation != "" {
			o.Objector = "Node " + node.Name
		}
	}
	return o
}

// Add counts a pod of the Node.
func (o *Occupancy) Add(pod *corev1.Pod) {
	if !autoscale.Evicted(pod) {
		return
	}
	o.Pods++
	if key := v1beta1.DoNotDisruptKey(pod.Annotations); key != "" && o.Objector == "" {
		o.Objector, o.Annotation = fmt.Sprintf("pod %s/%s", pod.Namespace, pod.Name), key
	}
}

// Drained reports whether someone has emptied the Node, and closed it.
func (o *Occupancy) Drained() bool { return o.Err == nil && o.Cordoned && o.Pods == 0 }

// Objection returns why what runs on a request's Node holds it back, or nil.
func Objection(r *Request, o *Occupancy, timeout time.Duration, now time.Time) *Wait {
	expires := !r.byAutoscaler()
	since := r.Machine.Status.DoNotDisruptSince
	switch {
	case o.Err != nil:
		return waitf(v1beta1.ReasonPodsUnreadable, "its Node's pods cannot be read, which is tried again: %v", o.Err)
	case o.Objector == "", expires && (timeout == 0 || (since != nil && !now.Before(since.Add(timeout)))):
		return nil
	}
	wait := waitf(v1beta1.ReasonDoNotDisrupt, "%s has the annotation %s; the wait ends when that has gone", o.Objector, o.Annotation)
	if expires {
		wait.Message += fmt.Sprintf(", or %s after the Machine's status.doNotDisruptSince (FleetConfig's spec.disruption.doNotDisruptTimeout)", timeout)
	}
	return wait
}
