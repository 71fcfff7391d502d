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
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// plan is one decision in the making: the cluster as it will be once all machines have come.
type plan struct {
	*Snapshot
	engine  *Engine
	cluster *fit.Cluster
	limits  limits
	// quotas are by namespace.
	quotas  map[string]quota
	pools   []*poolPlan
	daemons []*fit.Pod
	pending []*fit.Pod
	members map[*fit.Node]*member
	// unready counts Nodes, and nodeless the machines whose Nodes have been deleted.
	unready, nodeless int
	imagined          int
	decision          Decision
}

// poolPlan is a pool's part of a plan.
type poolPlan struct {
	*Pool
	history *history
	// size is the replicas that the plan has come to.
	size int
	// zoneSizes counts the machines that work or are expected to, and counts all of them.
	zoneSizes map[string]int
	counts    map[v1beta1.Placement]int
	// wanted contains the placements that the pool is to be told of.
	wanted map[v1beta1.Placement]bool
	// rechosen is true if a placement that was wanted has closed.
	rechosen bool
	policy   Policy
	// admits is fit.Node's, for the machines that have yet to come.
	admits func(*fit.Pod) bool
	catalogue
	members []*member
	// failing are the machines that are not coming up, and withdrawable is how many of them the pool can do without.
	failing      []*member
	withdrawable int
	// grownFor are the pods on the machines that the plan adds.
	grownFor []*corev1.Pod
	// grownToSpare is true if it adds any to keep capacity free.
	grownToSpare bool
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
	// spare is true if it is one of the pool's spare machines.
	spare bool
}

func newPlan(engine *Engine, snapshot *Snapshot) *plan {
	p := &plan{
		Snapshot: snapshot, engine: engine, cluster: fit.NewCluster(snapshot.Objects), limits: limitsOf(snapshot.Policy.Limits),
		members: map[*fit.Node]*member{}, quotas: map[string]quota{},
		decision: Decision{Blocked: map[*Pool]string{}, Savings: map[*Pool]float64{}, AtMaximum: map[*Pool]int{}},
	}
	for _, set := range p.DaemonSets {
		p.daemons = append(p.daemons, p.cluster.NewPod(daemonPod(set)))
	}
	slices.SortFunc(p.daemons, func(a, b *fit.Pod) int {
		return cmp.Or(cmp.Compare(a.Requests.Weight(), b.Requests.Weight()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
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
	planned := &poolPlan{
		Pool: pool, history: p.engine.historyOf(pool), size: pool.Replicas, policy: p.Policy.with(pool.Delays),
		zoneSizes: map[string]int{}, counts: map[v1beta1.Placement]int{}, wanted: map[v1beta1.Placement]bool{},
	}
	planned.history.firstDrainPause = max(planned.policy.UnneededTime, time.Second)
	// A pool's owner decides what its machines promise and whether they ever come, so others' pods do not wait for them.
	if !pool.PodNamespaces.Empty() {
		planned.admits = func(pod *fit.Pod) bool { return pod.Spec.NodeName != "" || p.serves(planned, pod) }
	}
	p.pools = append(p.pools, planned)
	if p.quotas[pool.Namespace] == nil {
		p.quotas[pool.Namespace] = maps.Clone(pool.Quota)
	}
	for _, machine := range pool.Machines {
		planned.members = append(planned.members, &member{Machine: machine, pool: planned})
		planned.history.learn(machine.Placement, p.Objects.Extras[machine.NodeName])
	}
	if pool.Shape != nil {
		p.openCatalogue(planned)
	}
	return planned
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
		p.limits.pay(p.withinInstance(object, m))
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
			if !p.Instances[object.Name].MayBeDown {
				p.unready++
			}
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
	// The cache has no order, and the same cluster should give the same decision.
	for _, pods := range bound {
		slices.SortFunc(pods, func(a, b *fit.Pod) int { return cmp.Compare(a.UID, b.UID) })
	}
	return bound
}

func (p *plan) stillStarting(m *member, node *corev1.Node) bool {
	if m.Leaving || m.pool.Shape == nil || !p.Now.Before(m.Created.Add(p.Policy.ProvisionTime)) {
		return false
	}
	t := p.templateAt(m.pool, m.Placement)
	awaitsDevices := len(t.extras.Slices) > 0 && len(p.Objects.Extras[node.Name].Slices) == 0
	return (m.Untried || awaitsDevices || !Settled(node, t.node, m.StartupTaints, p.Policy.StartupTaints)) && p.before(m.Created.Add(p.Policy.ProvisionTime))
}

// addStarting adds a Node as it will be when it has settled.
func (p *plan) addStarting(m *member, object *corev1.Node, pods []*fit.Pod) {
	t := p.templateAt(m.pool, m.Placement)
	settled := *t.node
	settled.Name, settled.Labels = object.Name, labels.Merge(t.node.Labels, object.Labels)
	m.node, m.coming = p.cluster.AddNode(&settled), true
	m.node.Extras, m.node.Admits = t.extras, m.pool.admits
	p.members[m.node] = m
	p.limits.pay(t.node)
	for _, pod := range slices.Concat(t.daemons, slices.DeleteFunc(pods, func(pod *fit.Pod) bool { return fit.BelongsToNode(pod.Pod) })) {
		p.cluster.Bind(pod, m.node)
	}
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
