package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// schedulerGracePeriod is how long the scheduler gets to use a node that seems to have capacity for a pod.
	schedulerGracePeriod = time.Minute
	// uselessLaunches is how many machines may stay empty beside a pod that they were created for.
	uselessLaunches = 2
	// maxExplained is how many pools an event on a pod lists.
	maxExplained = 5
)

func (p *plan) raiseToMinimums() {
	for _, pool := range p.pools {
		if !pool.Autoscaled {
			continue
		}
		if blocked := p.againstGrowing(pool); blocked != "" {
			p.decision.Blocked[pool.Pool] = blocked
		}
		for p.Policy.EnforceMin && pool.size < pool.Min && len(pool.templates) > 0 {
			t := pool.nextTemplate()
			if limit := p.limits.againstAdding(t.node); limit != "" {
				p.decision.Blocked[pool.Pool] = "it is below its minimum, but " + limit
				break
			}
			pool.size++
			pool.zoneSizes[t.zone]++
			p.expect(&member{Machine: &Machine{}, pool: pool}, t)
		}
	}
}

// againstGrowing says why a pool should get no machine for any pod, or returns "".
func (p *plan) againstGrowing(pool *poolPlan) string {
	switch {
	case len(pool.templates) == 0:
		return pool.whyNoTemplate()
	case pool.Blocker != "":
		return "it cannot deliver: " + pool.Blocker
	case p.before(pool.history.backoff.until):
		return "it is backed off: " + pool.history.blocker
	}
	return ""
}

// placePending finds each pending pod a place: on what exists or is coming, or else on new machines.
func (p *plan) placePending() {
	waiting := p.placeOnKnown(p.worthAMachine())
	p.giveUpOnUselessLaunches(waiting)
	groups := p.groups()
	for len(waiting) > 0 {
		best := p.bestOption(groups, waiting)
		if best == nil {
			break
		}
		waiting = p.commit(best.group, waiting)
	}
	p.explain(p.waitForFailing(waiting))
}

// worthAMachine returns the pending pods to act for, the important and the large first.
func (p *plan) worthAMachine() []*fit.Pod {
	var pods []*fit.Pod
	for _, pod := range p.pending {
		switch {
		case p.expendable(pod.Pod):
			p.podEvent(pod, v1beta1.ReasonNotTriggerScaleUp, "The pod gets no machine, as its priority is below the threshold of %d", p.Policy.PriorityThreshold)
		case p.cluster.ClassOf(pod).Unmodelled != "":
			p.podEvent(pod, v1beta1.ReasonNotModelled, "The autoscaler cannot tell whether a new machine would help, as %s", p.cluster.ClassOf(pod).Unmodelled)
		case p.Policy.NewPodDelay > 0 && p.before(pod.CreationTimestamp.Add(p.Policy.NewPodDelay)):
			p.podEvent(pod, v1beta1.ReasonNotTriggerScaleUp, "The pod gets no machine until it is %s old", p.Policy.NewPodDelay)
		default:
			pods = append(pods, pod)
		}
	}
	// A core weighs as much as 4 GiB, as it does in most instance types.
	weight := func(pod *fit.Pod) int64 { return pod.Requests.MilliCPU + pod.Requests.Memory>>22 }
	slices.SortFunc(pods, func(a, b *fit.Pod) int {
		return cmp.Or(cmp.Compare(schedulinghelpers.PodPriority(b.Pod), schedulinghelpers.PodPriority(a.Pod)),
			cmp.Compare(weight(b), weight(a)), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return pods
}

// placeAll calls place for each pod, and returns those for which it failed. It tries again for the
// pods that had to wait for others, until there is no progress.
func (p *plan) placeAll(pods []*fit.Pod, place func(*fit.Pod) bool) []*fit.Pod {
	for first := true; ; first = false {
		var left []*fit.Pod
		for _, pod := range pods {
			if worthTrying := first || p.cluster.ClassOf(pod).DependsOnOthers(); !worthTrying || !place(pod) {
				left = append(left, pod)
			}
		}
		if len(left) == len(pods) {
			return left
		}
		pods = left
	}
}

// placeOnKnown places pods without adding a machine, and returns the rest.
func (p *plan) placeOnKnown(pods []*fit.Pod) []*fit.Pod {
	return p.placeAll(pods, func(pod *fit.Pod) bool {
		node := p.cluster.Place(pod)
		if node != nil {
			p.await(pod, node)
		}
		return node != nil
	})
}

// await records that a pod should run on a node that the plan has not added for it.
func (p *plan) await(pod *fit.Pod, node *fit.Node) {
	m := p.members[node]
	if m != nil {
		m.awaited = true
	}
	if m != nil && m.coming {
		if p.engine.launches[launchKey{pod.UID, m.pool.UID}] == nil {
			p.podEvent(pod, v1beta1.ReasonWaitingForMachine, "A machine of %s is on its way, and has capacity for the pod", m.pool.Name)
		}
		return
	}
	since := unschedulableSince(pod.Pod).Time
	if m != nil && m.Created.After(since) {
		since = m.Created
	}
	if !p.before(since.Add(schedulerGracePeriod)) {
		p.podEvent(pod, v1beta1.ReasonNotModelled, "The pod gets no machine, as an existing node seems to have capacity. "+
			"If it stays pending, a rule that the autoscaler does not model keeps it off, such as a limit on attached volumes")
	}
}

// giveUpOnUselessLaunches stops growing a pool for a pod when the machines that were created for it sit
// empty. The pool's node template then promises something that its nodes do not have.
func (p *plan) giveUpOnUselessLaunches(waiting []*fit.Pod) {
	for _, pool := range p.pools {
		var empty []*member
		for _, m := range pool.members {
			if m.node != nil && !m.coming && !m.Leaving && !slices.ContainsFunc(m.node.Pods, p.needsANode) {
				empty = append(empty, m)
			}
		}
		if len(empty) == 0 {
			continue
		}
		slices.SortFunc(empty, func(a, b *member) int { return b.Created.Compare(a.Created) })
		for _, pod := range waiting {
			record := p.engine.launches[launchKey{pod.UID, pool.UID}]
			if record == nil || record.count == 0 {
				continue
			}
			for _, m := range empty[:min(len(empty), uselessLaunches)] {
				// Creation times are in whole seconds.
				if !m.Created.Before(record.first.Truncate(time.Second)) && !slices.Contains(record.useless, m.Name) {
					record.useless = append(record.useless, m.Name)
				}
			}
			if record.count >= uselessLaunches && len(record.useless) >= uselessLaunches {
				record.count, record.useless = 0, nil
				record.backoff.start(p.Now, firstLaunchBackoff, longestLaunchBackoff)
			}
		}
	}
}

// againstGrowingFor says why a pool should not grow for one pod, or returns "".
func (p *plan) againstGrowingFor(pool *poolPlan, pod *fit.Pod) string {
	if !p.serves(pool, pod) {
		return "it does not grow for this namespace"
	}
	if record := p.engine.launches[launchKey{pod.UID, pool.UID}]; record != nil && p.before(record.backoff.until) {
		return "machines that were added for this pod did not help; compare its status.shape with its Nodes"
	}
	return ""
}

func (p *plan) serves(pool *poolPlan, pod *fit.Pod) bool {
	namespace := p.Objects.Namespaces[pod.Namespace]
	return namespace != nil && pool.PodNamespaces.Matches(labels.Set(namespace.Labels))
}

// commit grows a group of pools, and returns the pods that still wait.
func (p *plan) commit(group []*poolPlan, waiting []*fit.Pod) []*fit.Pod {
	packed := p.pack(group, waiting)
	p.limits = packed.limits
	added := map[*fit.Node]bool{}
	for _, launch := range packed.launches {
		pool := launch.template.pool
		pool.size++
		pool.zoneSizes[launch.template.zone]++
		p.members[launch.node] = &member{Machine: &Machine{}, pool: pool, node: launch.node, coming: true}
		added[launch.node] = true
	}
	for _, placed := range packed.placements {
		if added[placed.node] {
			pool := p.members[placed.node].pool
			pool.grownFor = append(pool.grownFor, placed.pod.Pod)
		} else {
			p.await(placed.pod, placed.node)
		}
	}
	return packed.left
}

// waitForFailing lets pods that no other pool can take wait for machines that are not coming up. Those
// keep retrying, and come as soon as the cloud allows.
func (p *plan) waitForFailing(waiting []*fit.Pod) []*fit.Pod {
	for _, pool := range p.pools {
		if !pool.Autoscaled || pool.Shape == nil {
			continue
		}
		for i, m := range pool.failing {
			t := p.newTemplate(pool, m.Zone)
			if next := pool.nextTemplate(); m.Name == "" && next != nil {
				t = next
			}
			withdrawable := i < pool.spare
			if len(waiting) == 0 || (withdrawable && p.limits.againstAdding(t.node) != "") {
				continue
			}
			m.awaited = p.cluster.Try(func() bool {
				m.node = p.addTemplateNode(t)
				before := len(waiting)
				waiting = slices.DeleteFunc(waiting, func(pod *fit.Pod) bool { return p.waitOn(m, pod) })
				m.node.Close()
				return len(waiting) < before
			})
			if m.awaited && withdrawable {
				p.limits.pay(t.node)
			}
		}
	}
	return waiting
}

func (p *plan) waitOn(m *member, pod *fit.Pod) bool {
	if !p.serves(m.pool, pod) || p.cluster.Check(pod, m.node).Rule != "" {
		return false
	}
	p.cluster.Bind(pod, m.node)
	p.podEvent(pod, v1beta1.ReasonWaitingForMachine, "No other pool can take the pod, so it waits for %s, which cannot deliver yet: %s", m.pool.Name, m.pool.history.blocker)
	return true
}

// withdrawFailing takes back exactly those machines that are not coming up and that no pod waits for.
func (p *plan) withdrawFailing() {
	for _, pool := range p.pools {
		// Without a node template it cannot be told whether a pod waits for the machine.
		if pool.Shape == nil {
			continue
		}
		for _, m := range pool.failing[:pool.spare] {
			switch {
			case m.awaited:
			case m.Name == "":
				pool.size--
			default:
				p.decision.Withdrawals = append(p.decision.Withdrawals, Removal{Pool: pool.Pool, Machine: m.Machine, Why: p.blockerOf(m)})
			}
		}
	}
}

func (p *plan) proposeResizes() {
	for _, pool := range p.pools {
		resize := Resize{Pool: pool.Pool, Replicas: pool.size, Pods: pool.grownFor}
		switch {
		case pool.size == pool.Replicas || p.withdrawsFrom(pool):
			continue
		case pool.size < pool.Replicas:
			resize.Why = "it cannot create the machines: " + pool.history.blocker
		case len(pool.grownFor) == 0:
			resize.Why = "that is its minimum"
		default:
			resize.Why = fmt.Sprintf("%d pending pod(s) need capacity", len(pool.grownFor))
		}
		if pool.size > pool.Replicas && len(pool.Shape.Zones) > 1 {
			resize.Zones = pool.zoneSizes
		}
		p.decision.Resizes = append(p.decision.Resizes, resize)
	}
}

// withdrawsFrom reports whether withdrawals are about to change a pool's replicas.
func (p *plan) withdrawsFrom(pool *poolPlan) bool {
	return slices.ContainsFunc(p.decision.Withdrawals, func(withdrawal Removal) bool { return withdrawal.Pool == pool.Pool })
}

// explain tells each pod why no pool grows for it. It does not name the pools of other tenants.
func (p *plan) explain(waiting []*fit.Pod) {
	blockers := map[*fit.Class]map[*poolPlan]string{}
	for _, pod := range waiting {
		class := p.cluster.ClassOf(pod)
		if blockers[class] == nil {
			blockers[class] = map[*poolPlan]string{}
		}
		var reasons []string
		for _, pool := range p.pools {
			if !pool.Autoscaled || !p.serves(pool, pod) {
				continue
			}
			if len(reasons) == maxExplained {
				reasons = append(reasons, "and further pools")
				break
			}
			if blockers[class][pool] == "" {
				blockers[class][pool] = p.blockerIn(pool, pod)
			}
			reasons = append(reasons, pool.Name+": "+cmp.Or(p.againstGrowingFor(pool, pod), blockers[class][pool]))
		}
		if len(reasons) == 0 {
			reasons = []string{"no active MachineAutoscaler serves its namespace"}
		}
		p.podEvent(pod, v1beta1.ReasonNotTriggerScaleUp, "No pool can grow for the pod: %s", strings.Join(reasons, "; "))
	}
}

func (p *plan) blockerIn(pool *poolPlan, pod *fit.Pod) string {
	var blocker fit.FilterFailure
	for _, t := range pool.templates {
		p.cluster.Try(func() bool {
			blocker = p.cluster.Check(pod, p.addTemplateNode(t))
			return false
		})
		if blocker.Rule == "" {
			return cmp.Or(p.decision.Blocked[pool.Pool], p.limits.againstAdding(t.node), fmt.Sprintf("it is at its maximum of %d", pool.Max))
		}
	}
	if len(pool.templates) > 0 && len(pool.ClosedZones) > 0 {
		return fmt.Sprintf("%s (zones %s are cordoned or out of capacity)", blocker, strings.Join(pool.ClosedZones, ", "))
	}
	return cmp.Or(blocker.String(), pool.whyNoTemplate())
}
