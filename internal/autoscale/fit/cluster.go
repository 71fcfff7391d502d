// Package fit tells where the scheduler could put a pod. It models the filters of kube-scheduler's
// default profile on a cluster to which nodes and pods can be added, and taken back.
package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Cluster is a set of nodes and the pods on them. It never changes the objects that it is given.
type Cluster struct {
	objects Objects
	nodes   []*Node

	classes           map[classKey]*Class
	identities        map[identityKey]*identity
	counters          map[string]*counter
	antiAffinityTerms map[string]*antiAffinityTerm
	// replicas contains a pod for each list of containers, by the address of its first.
	replicas map[*corev1.Container]*Pod

	trials int
	undo   []func()
	// scratch is where each pod's requests are added up.
	scratch corev1.ResourceList
}

// Node is a node in a Cluster.
type Node struct {
	// Free is what is allocatable and not requested.
	Free Resources
	*corev1.Node
	Pods []*Pod
	// Extras may be set while the node is empty.
	Extras Extras
	// Admits, unless it is nil, picks the pods that may count on the node. Pods of one class get one answer.
	Admits func(*Pod) bool
	// Avoided is true if the scheduler uses the node only when it has to.
	Avoided     bool
	allocatable Resources
	// attached counts the pods that use each volume, by driver.
	attached map[string]map[string]int

	ports           []corev1.ContainerPort
	closed, drained bool
	// seenBy are the spread counters that have caught up with the node.
	seenBy []*counter
}

// NewCluster returns an empty cluster.
func NewCluster(objects Objects) *Cluster {
	return &Cluster{
		objects: objects, classes: map[classKey]*Class{}, identities: map[identityKey]*identity{}, replicas: map[*corev1.Container]*Pod{},
		counters: map[string]*counter{}, antiAffinityTerms: map[string]*antiAffinityTerm{}, scratch: corev1.ResourceList{},
	}
}

// Try keeps the changes that trial makes only if it returns true. Trials can be nested.
func (c *Cluster) Try(trial func() bool) bool {
	start := len(c.undo)
	c.trials++
	keep := trial()
	c.trials--
	if !keep {
		for _, undo := range slices.Backward(c.undo[start:]) {
			undo()
		}
	}
	if !keep || c.trials == 0 {
		c.undo = c.undo[:start]
	}
	return keep
}

func (c *Cluster) onUndo(undo func()) {
	if c.trials > 0 {
		c.undo = append(c.undo, undo)
	}
}

// AddNode adds an empty node. Place prefers the nodes that were added first.
func (c *Cluster) AddNode(object *corev1.Node) *Node {
	node := &Node{Node: object, Free: ResourcesOf(object.Status.Allocatable), Extras: c.objects.Extras[object.Name]}
	node.allocatable = Resources{MilliCPU: node.Free.MilliCPU, Memory: node.Free.Memory}
	c.nodes = append(c.nodes, node)
	c.onUndo(func() {
		node.count(-1)
		for _, counter := range node.seenBy {
			counter.seen--
		}
		c.nodes = c.nodes[:len(c.nodes)-1]
	})
	return node
}

// Nodes returns all that have been added. The list must not be changed.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Close lets no further pod on a node. It cannot be undone.
func (n *Node) Close() { n.closed = true }

// Open reports whether further pods may come.
func (n *Node) Open() bool { return !n.closed && !n.drained }

// Drain takes the pods off a node, returns them, and lets no others on it. The node is still there while those pods
// look for another, so it stays a domain of their spread constraints, and the emptiest.
func (c *Cluster) Drain(node *Node) []*Pod {
	pods := node.Pods
	for _, p := range pods {
		c.countPod(p, node, -1)
		before := p.drainedFrom
		p.drainedFrom = cmp.Or(before, node)
		c.onUndo(func() { p.drainedFrom = before })
		if c.hasDevices(p) {
			c.onUndo(c.objects.Devices.Release(p.Pod))
		}
	}
	node.count(-1)
	node.Pods, node.drained = nil, true
	node.count(1)
	// The pods that were removed may have been all that kept others out of their zone.
	c.forgetSkips()
	c.onUndo(func() {
		node.count(-1)
		node.Pods, node.drained = pods, false
		node.count(1)
		for _, p := range pods {
			c.countPod(p, node, 1)
		}
		c.forgetSkips()
	})
	return pods
}

func (c *Cluster) forgetSkips() {
	for _, class := range c.classes {
		class.skip = 0
	}
}

// Bind puts a pod on a node, whether or not it fits.
func (c *Cluster) Bind(p *Pod, node *Node) {
	node.Pods = append(node.Pods, p)
	node.ports = append(node.ports, p.ports...)
	c.countPod(p, node, 1)
	if c.hasDevices(p) {
		c.onUndo(c.objects.Devices.Take(p.Pod, node.Node, node.Extras.Slices))
	}
	c.onUndo(func() {
		c.countPod(p, node, -1)
		node.ports = node.ports[:len(node.ports)-len(p.ports)]
		node.Pods = node.Pods[:len(node.Pods)-1]
	})
}

func (n *Node) count(change int) {
	for _, counter := range n.seenBy {
		counter.countNode(n, change)
	}
}

func (c *Cluster) countPod(p *Pod, node *Node, change int) {
	node.Free.Add(&p.Requests, int64(-change))
	node.attach(p.attachments, change)
	adjust(p.identity.nodes, node, change)
	for _, counter := range p.identity.countedBy {
		counter.countPods(node, change)
	}
	for _, antiAffinityTerm := range p.repels {
		if domain, found := node.Labels[antiAffinityTerm.key]; found {
			adjust(antiAffinityTerm.owners, domain, change)
		}
	}
}

// Place binds a pod to the first node that it fits, and returns that node, or nil.
func (c *Cluster) Place(p *Pod) *Node {
	class := c.ClassOf(p)
	skipped := class.skip
	c.onUndo(func() { class.skip = skipped })
	for i := class.skip; i < len(c.nodes); i++ {
		node := c.nodes[i]
		// Most nodes are full, so the cheapest test comes first.
		if node.Free.Lacks(&p.Requests) != "" || !node.Open() || p.permanentFailure(node).Rule != "" {
			if i == class.skip {
				class.skip++
			}
		} else if c.transientFailure(p, node).Rule == "" {
			c.Bind(p, node)
			return node
		}
	}
	return nil
}

// FilterFailure is why a pod does not fit a node. It is zero if the pod fits.
type FilterFailure struct{ Rule, Subject string }

// String describes the failure to a person.
func (f FilterFailure) String() string { return f.Rule + f.Subject }

// Check returns what keeps a pod off a node.
func (c *Cluster) Check(p *Pod, node *Node) FilterFailure {
	c.ClassOf(p)
	if blocker := p.permanentFailure(node); blocker.Rule != "" {
		return blocker
	}
	if resource := node.Free.Lacks(&p.Requests); resource != "" {
		return FilterFailure{"too little ", string(resource)}
	}
	return c.transientFailure(p, node)
}

// Suits reports whether a pod could run on a node as far as its labels and taints go.
func (c *Cluster) Suits(p *Pod, node *corev1.Node) bool {
	c.ClassOf(p)
	return p.mismatch(node).Rule == ""
}

func (p *Pod) mismatch(node *corev1.Node) FilterFailure {
	if !p.class.selects(node) {
		return FilterFailure{Rule: "no match for the node selector or affinity"}
	}
	if taint := untolerated(p.Pod, node); taint != "" {
		return FilterFailure{"untolerated taint ", taint}
	}
	for _, volume := range p.class.volumes {
		if !volume.reaches(node) {
			return FilterFailure{"out of reach of the claim ", volume.claim}
		}
	}
	return FilterFailure{}
}

// permanentFailure applies the rules, other than resources, that no further pod can come to satisfy.
func (p *Pod) permanentFailure(node *Node) FilterFailure {
	if failure := p.mismatch(node.Node); failure.Rule != "" {
		return failure
	}
	if node.Admits != nil && !node.Admits(p) {
		return FilterFailure{Rule: "meant for other pods"}
	}
	for _, wanted := range p.ports {
		if slices.ContainsFunc(node.ports, func(taken corev1.ContainerPort) bool { return portsClash(wanted, taken) }) {
			return FilterFailure{Rule: "a host port is taken"}
		}
	}
	if driver := node.overLimit(p.attachments); driver != "" {
		return FilterFailure{"too many volumes of ", driver}
	}
	if p.repelledFrom(node) {
		return FilterFailure{Rule: "ruled out by pod anti-affinity"}
	}
	return FilterFailure{}
}

// transientFailure applies the rules that may be satisfied once other pods have been placed.
func (c *Cluster) transientFailure(p *Pod, node *Node) FilterFailure {
	if !p.satisfiesAffinity(node) {
		return FilterFailure{Rule: "no match for the pod affinity"}
	}
	for _, constraint := range p.class.spread {
		if constraint.catchUp(c.nodes); !constraint.allows(node) {
			return FilterFailure{"ruled out by the spread over ", constraint.key}
		}
	}
	// This costs most, so it comes last.
	if c.hasDevices(p) && !c.objects.Devices.Fits(p.Pod, node.Node, node.Extras.Slices) {
		return FilterFailure{Rule: "no devices for its resource claims"}
	}
	return FilterFailure{}
}

// DependsOnOthers reports whether placing other pods can let such a pod fit.
func (class *Class) DependsOnOthers() bool { return len(class.affinity)+len(class.spread) > 0 }
