package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// plan is one decision in the making: the cluster as it will be once all machines have come.
type plan struct {
	*Snapshot
	engine   *Engine
	cluster  *fit.Cluster
	limits   limits
	pools    []*poolPlan
	daemons  []*fit.Pod
	pending  []*fit.Pod
	members  map[*fit.Node]*member
	unready  int
	imagined int
	decision Decision
}

// poolPlan is a pool's part of a plan.
type poolPlan struct {
	*Pool
	history *history
	// size is the replicas that the plan has come to.
	size      int
	zoneSizes map[string]int
	templates []*template
	members   []*member
	// failing are the machines that are not coming up, and spare is how many of them can be withdrawn.
	failing []*member
	spare   int
	// grownFor are the pods on the machines that the plan adds.
	grownFor []*corev1.Pod
}

// member is a pool's machine in a plan. One that the pool has yet to create has no name.
type member struct {
	*Machine
	pool *poolPlan
	node *fit.Node
	// coming is true if node is what the machine is expected to become.
	coming bool
	// awaited is true if a pending pod is to run on it.
	awaited bool
}

// template is the node that a pool creates in one zone.
type template struct {
	pool    *poolPlan
	zone    string
	node    *corev1.Node
	daemons []*fit.Pod
}

func newPlan(engine *Engine, snapshot *Snapshot) *plan {
	p := &plan{
		Snapshot: snapshot, engine: engine, cluster: fit.NewCluster(snapshot.Objects), limits: limitsOf(snapshot.Policy.Limits),
		members: map[*fit.Node]*member{}, decision: Decision{Blocked: map[*Pool]string{}},
	}
	for _, set := range p.DaemonSets {
		p.daemons = append(p.daemons, p.cluster.NewPod(daemonPod(set)))
	}
	joined := map[string]*member{}
	for _, pool := range p.Pools {
		planned := p.addPool(pool)
		for _, m := range planned.members {
			joined[m.NodeName] = m
		}
	}
	p.addNodes(joined)
	for _, pool := range p.pools {
		p.addComing(pool)
	}
	for _, capacity := range p.Unpooled {
		p.limits.pay(&corev1.Node{Status: corev1.NodeStatus{Capacity: capacity}})
	}
	return p
}

func (p *plan) addPool(pool *Pool) *poolPlan {
	planned := &poolPlan{Pool: pool, history: p.engine.historyOf(pool), size: pool.Replicas, zoneSizes: map[string]int{}}
	p.pools = append(p.pools, planned)
	for _, machine := range pool.Machines {
		planned.members = append(planned.members, &member{Machine: machine, pool: planned})
	}
	if pool.Shape == nil {
		return planned
	}
	for _, zone := range pool.Shape.Zones {
		if !slices.Contains(pool.ClosedZones, zone.Name) {
			planned.templates = append(planned.templates, p.newTemplate(planned, zone.Name))
		}
	}
	if len(pool.Shape.Zones) == 0 {
		planned.templates = []*template{p.newTemplate(planned, "")}
	}
	return planned
}

func (p *plan) newTemplate(pool *poolPlan, zone string) *template {
	t := &template{pool: pool, zone: zone, node: expectedNode(pool.Shape, zone, "(new)")}
	for _, daemon := range p.daemons {
		if p.cluster.Wants(daemon, t.node) {
			t.daemons = append(t.daemons, daemon)
		}
	}
	return t
}

// addTemplateNode adds a node that does not exist yet, with its DaemonSets' pods.
func (p *plan) addTemplateNode(t *template) *fit.Node {
	p.imagined++
	object := *t.node
	object.Name = fmt.Sprintf("(new %d)", p.imagined)
	object.Labels = maps.Clone(object.Labels)
	object.Labels[corev1.LabelHostname] = object.Name
	node := p.cluster.AddNode(&object)
	for _, daemon := range t.daemons {
		p.cluster.Bind(daemon, node)
	}
	return node
}

// addNodes adds the Nodes that exist, with their pods. The busiest come first, so that pods are
// moved towards the nodes that stay.
func (p *plan) addNodes(joined map[string]*member) {
	bound := p.sortPods()
	nodes := slices.Clone(p.Nodes)
	slices.SortFunc(nodes, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(len(bound[b.Name]), len(bound[a.Name])), cmp.Compare(a.Name, b.Name))
	})
	for _, object := range nodes {
		m := joined[object.Name]
		if m != nil && p.stillStarting(m, object) {
			p.addStarting(m, object, bound[object.Name])
			continue
		}
		node := p.cluster.AddNode(object)
		for _, pod := range bound[object.Name] {
			p.cluster.Bind(pod, node)
		}
		p.limits.pay(object)
		if m != nil {
			m.node, p.members[node] = node, m
		}
		if m != nil && m.Leaving {
			node.Close()
			continue
		}
		p.limits.stay(object, 1)
		if !isReady(object) {
			node.Close()
			p.unready++
		} else if m != nil && m.Unusable {
			node.Close()
		}
	}
}

// sortPods collects the pending pods, and returns the others by node. A pod for which the scheduler is
// preempting others has its node already.
func (p *plan) sortPods() map[string][]*fit.Pod {
	bound := map[string][]*fit.Pod{}
	for _, pod := range p.Pods {
		node := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)
		switch {
		case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		case node != "":
			bound[node] = append(bound[node], p.cluster.NewPod(pod))
		case Unschedulable(pod) && !fit.BelongsToNode(pod):
			p.pending = append(p.pending, p.cluster.NewPod(pod))
		}
	}
	return bound
}

func (p *plan) stillStarting(m *member, node *corev1.Node) bool {
	return !m.Leaving && m.pool.Shape != nil && (m.Untried || !Settled(node, m.pool.Shape, m.StartupTaints, p.Policy.StartupTaints)) &&
		p.before(m.Created.Add(p.Policy.ProvisionTime))
}

// addStarting adds a Node as it will be when it has settled.
func (p *plan) addStarting(m *member, object *corev1.Node, pods []*fit.Pod) {
	t := p.newTemplate(m.pool, m.Zone)
	t.node.Name, t.node.Labels = object.Name, labels.Merge(t.node.Labels, object.Labels)
	m.node, m.coming = p.cluster.AddNode(t.node), true
	p.members[m.node] = m
	p.limits.pay(t.node)
	for _, pod := range slices.Concat(t.daemons, slices.DeleteFunc(pods, func(pod *fit.Pod) bool { return fit.BelongsToNode(pod.Pod) })) {
		p.cluster.Bind(pod, m.node)
	}
}

// addComing adds a pool's machines that have no Node yet, including those that it has yet to create.
// Those that are not coming up are marked as failing.
func (p *plan) addComing(pool *poolPlan) {
	counted, working := 0, 0
	for _, m := range pool.members {
		if m.Leaving {
			continue
		}
		counted++
		blocker := p.blockerOf(m)
		if blocker != "" {
			p.markFailing(m, blocker)
			continue
		}
		working++
		pool.zoneSizes[m.Zone]++
		if m.NodeName == "" && pool.Shape != nil {
			p.expect(m, p.newTemplate(pool, m.Zone))
		}
	}
	for range pool.Replicas - counted {
		m := &member{Machine: &Machine{}, pool: pool}
		t := pool.nextTemplate()
		if pool.Blocker != "" || t == nil {
			p.markFailing(m, cmp.Or(pool.Blocker, pool.whyNoTemplate()))
			continue
		}
		working++
		pool.zoneSizes[t.zone]++
		p.expect(m, t)
	}

	pool.history.failing = nil
	for _, m := range pool.failing {
		pool.history.failing = append(pool.history.failing, m.Name)
	}

	// In a rollout a failing machine may be the surge, and withdrawing that would cost a working one.
	if pool.Autoscaled {
		pool.spare = max(0, min(len(pool.failing), pool.Replicas-max(working, pool.Min)))
	}
	if pool.Shape != nil {
		for range len(pool.failing) - pool.spare {
			p.limits.pay(expectedNode(pool.Shape, "", ""))
		}
	}
}

func (p *plan) blockerOf(m *member) string {
	switch {
	case m.NodeName != "":
		return ""
	case m.Blocker != "":
		return m.Blocker
	case !p.before(m.Created.Add(p.Policy.ProvisionTime)):
		return fmt.Sprintf("a machine has not joined within %s", p.Policy.ProvisionTime)
	}
	return ""
}

func (p *plan) markFailing(m *member, blocker string) {
	m.pool.failing = append(m.pool.failing, m)
	// A machine counts against its pool once, or one that is stuck would keep the pool from ever growing.
	if m.pool.Shape != nil && (m.Name == "" || !slices.Contains(m.pool.history.failing, m.Name)) {
		m.pool.history.backOff(blocker, p.Now)
	}
}

func (p *plan) expect(m *member, t *template) {
	m.node, m.coming = p.addTemplateNode(t), true
	p.members[m.node] = m
	p.limits.pay(t.node)
}

// nextTemplate predicts the zone of the pool's next machine: one that was asked for, or else the smallest.
func (pool *poolPlan) nextTemplate() *template {
	if len(pool.templates) == 0 {
		return nil
	}
	shortfall := func(t *template) int { return max(0, pool.WantedZones[t.zone]-pool.zoneSizes[t.zone]) }
	return slices.MinFunc(pool.templates, func(a, b *template) int {
		return cmp.Or(cmp.Compare(shortfall(b), shortfall(a)), cmp.Compare(pool.zoneSizes[a.zone], pool.zoneSizes[b.zone]))
	})
}

func (pool *poolPlan) whyNoTemplate() string {
	if pool.Shape == nil {
		return "the size of its machines is not known yet; spec.shape.allocatable of its MachineAutoscaler can supply it"
	}
	return "all its zones are cordoned or out of capacity"
}

// before reports whether a time is still to come, and if so asks for another decision then.
func (p *plan) before(deadline time.Time) bool {
	wait := deadline.Sub(p.Now)
	if wait > 0 && (p.decision.RequeueAfter == 0 || wait < p.decision.RequeueAfter) {
		p.decision.RequeueAfter = wait
	}
	return wait > 0
}

func (p *plan) expendable(pod *corev1.Pod) bool {
	return schedulinghelpers.PodPriority(pod) < p.Policy.PriorityThreshold
}

func (p *plan) podEvent(pod *fit.Pod, reason, format string, args ...any) {
	p.decision.Events = append(p.decision.Events, Event{Pod: pod.Pod, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (p *plan) poolEvent(pool *poolPlan, reason, format string, args ...any) {
	p.decision.Events = append(p.decision.Events, Event{Pool: pool.Pool, Reason: reason, Message: fmt.Sprintf(format, args...)})
}
