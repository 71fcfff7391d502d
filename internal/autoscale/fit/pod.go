package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Pod is a pod in a Cluster.
type Pod struct {
	*corev1.Pod
	Requests Resources

	ports       []corev1.ContainerPort
	attachments []attachment
	identity    *identity
	repels      []*antiAffinityTerm
	class       *Class
	// drainedFrom is the node that a Drain has taken it off, or nil.
	drainedFrom *Node
}

// Class is what pods have in common that the scheduler cannot tell apart.
type Class struct {
	// Unmodelled says why it cannot be told where such a pod fits. It is empty for most.
	Unmodelled string

	nodeAffinity nodeaffinity.RequiredNodeAffinity
	volumes      []volumeRule
	affinity     []*counter
	// attractsItself lets the first pod of a group that wants to be together run anywhere.
	attractsItself bool
	antiAffinity   []*counter
	spread         []spread
	// skip is the number of leading nodes that are known to have insufficient capacity for such a pod.
	skip int
}

// NewPod prepares a pod for this cluster. It is on no node yet.
func (c *Cluster) NewPod(pod *corev1.Pod) *Pod {
	p := &Pod{Pod: pod, ports: hostPorts(pod), attachments: c.objects.attachmentsOf(pod)}
	var first *corev1.Container
	if len(pod.Spec.Containers) > 0 {
		first = &pod.Spec.Containers[0]
	}
	if sibling := c.replicas[first]; sibling != nil && alike(pod, sibling.Pod) {
		p.Requests, p.identity = sibling.Requests, sibling.identity
	} else {
		p.Requests = ResourcesOf(resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: resizing(pod), Reuse: c.scratch}))
		p.Requests.Pods, p.identity, c.replicas[first] = 1, c.identityOf(pod), p
	}
	for _, term := range antiAffinityTerms(pod) {
		p.repels = append(p.repels, c.antiAffinityOf(pod.Namespace, term))
	}
	return p
}

// alike reports whether two pods are sure to have the same requests and identity. It looks only for the parts that
// a cache has let them share, since comparing those would cost more than adding them up.
func alike(a, b *corev1.Pod) bool {
	plain := func(pod *corev1.Pod) bool {
		return pod.Spec.Overhead == nil && pod.Spec.Resources == nil && pod.DeletionTimestamp == nil &&
			!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending })
	}
	return plain(a) && plain(b) && a.Namespace == b.Namespace && maps.Equal(a.Labels, b.Labels) &&
		shared(a.Spec.Containers, b.Spec.Containers) && shared(a.Spec.InitContainers, b.Spec.InitContainers) &&
		shared(a.Status.ContainerStatuses, b.Status.ContainerStatuses) && shared(a.Status.InitContainerStatuses, b.Status.InitContainerStatuses)
}

func shared[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// resizing reports whether a container has other resources than it asks for. Adding up what is allocated
// costs several times as much, so it is done only then.
func resizing(pod *corev1.Pod) bool {
	differs := func(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
		for i := range statuses {
			status := &statuses[i]
			at := slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == status.Name })
			other := func(allocated corev1.ResourceList) bool {
				return allocated != nil && (at < 0 || !maps.EqualFunc(allocated, containers[at].Resources.Requests, apiresource.Quantity.Equal))
			}
			if other(status.AllocatedResources) || (status.Resources != nil && other(status.Resources.Requests)) {
				return true
			}
		}
		return false
	}
	return differs(pod.Spec.Containers, pod.Status.ContainerStatuses) || differs(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
}

// ClassOf returns a pod's class. Most pods never move, so it is worked out on demand.
func (c *Cluster) ClassOf(p *Pod) *Class {
	if p.class != nil {
		return p.class
	}
	key := classKey{identity: p.identity, constraints: constraintsOf(p), bound: p.Spec.NodeName != ""}
	if p.class = c.classes[key]; p.class == nil {
		p.class = c.newClass(p)
		c.classes[key] = p.class
	}
	return p.class
}

type classKey struct {
	identity    *identity
	constraints string
	// bound tells the pods that move from those that are pending, as Node.Admits may.
	bound bool
}

func constraintsOf(p *Pod) string {
	spec := corev1.PodSpec{
		NodeSelector: p.Spec.NodeSelector, Affinity: p.Spec.Affinity, Tolerations: p.Spec.Tolerations,
		TopologySpreadConstraints: p.Spec.TopologySpreadConstraints, Containers: []corev1.Container{{Ports: p.ports}},
	}
	encoded, _ := spec.Marshal() // encoding into memory cannot fail
	var own types.UID
	if len(p.Spec.ResourceClaims) > 0 {
		own = p.UID
	}
	return fmt.Sprint(p.Requests, claimNames(p.Pod), own, directDisk(p.Pod), string(encoded))
}

func (c *Cluster) newClass(p *Pod) *Class {
	class := &Class{nodeAffinity: nodeaffinity.GetRequiredNodeAffinity(p.Pod), Unmodelled: cmp.Or(directDisk(p.Pod), c.unmodelledDevices(p))}
	if class.Unmodelled == "" {
		class.volumes, class.Unmodelled = c.objects.volumeRules(p.Pod)
	}
	c.addAffinity(class, p)
	c.addSpread(class, p)
	return class
}

func directDisk(pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.ISCSI != nil || volume.RBD != nil || volume.GCEPersistentDisk != nil || volume.AWSElasticBlockStore != nil {
			return fmt.Sprintf("its volume %q names a disk directly, not through a claim", volume.Name)
		}
	}
	return ""
}

// hostPorts returns the ports that a pod occupies while it runs, which includes those of its sidecars.
func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	collect := func(container *corev1.Container) {
		for _, port := range container.Ports {
			// The API server fills this in for a pod, but not for a DaemonSet's template.
			if pod.Spec.HostNetwork && port.HostPort == 0 {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if policy := pod.Spec.InitContainers[i].RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			collect(&pod.Spec.InitContainers[i])
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return ports
}

func portsClash(a, b corev1.ContainerPort) bool {
	everyAddress := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	tcp := func(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }
	return a.HostPort == b.HostPort && (a.Protocol == b.Protocol || tcp(a.Protocol) && tcp(b.Protocol)) &&
		(a.HostIP == b.HostIP || everyAddress(a.HostIP) || everyAddress(b.HostIP))
}

// untolerated returns the key of a taint that keeps the pod off the node, or "".
func untolerated(pod *corev1.Pod, node *corev1.Node) string {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	for i := range taints {
		if taints[i].Effect != corev1.TaintEffectPreferNoSchedule &&
			!schedulinghelpers.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taints[i], true) {
			return taints[i].Key
		}
	}
	return ""
}

// BelongsToNode reports whether a pod lives and ends with its node: a DaemonSet's, or a static one.
func BelongsToNode(pod *corev1.Pod) bool {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// Wants reports whether a pod's selectors and tolerations admit a node, whatever else runs there. That is
// how a DaemonSet chooses its nodes.
func (c *Cluster) Wants(p *Pod, node *corev1.Node) bool {
	return c.ClassOf(p).selects(node) && untolerated(p.Pod, node) == ""
}

func (class *Class) selects(node *corev1.Node) bool {
	matches, _ := class.nodeAffinity.Match(node) // the scheduler, too, takes a malformed term as no match
	return matches
}
