package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// schedulerGracePeriod is how long the scheduler gets to use a node that seems to have capacity for a pod.
	schedulerGracePeriod = time.Minute
	// uselessLaunches is how many machines may stay empty beside a pod that they were created for.
	uselessLaunches = 2
)

func (p *plan) raiseToMinimums() {
	for _, pool := range p.pools {
		if !pool.Autoscaled {
			continue
		}
		if blocked := p.againstGrowing(pool); blocked != "" {
			p.decision.Blocked[pool.Pool] = blocked
		}
		for (p.Policy.EnforceMin || pool.size < pool.Replicas) && pool.size < pool.Min && len(pool.open) > 0 {
			t := pool.firstTemplate()
			if limit := p.againstAdding(t); limit != "" {
				p.decision.Blocked[pool.Pool] = "it is below its minimum, but " + limit
				break
			}
			p.expect(p.grow(t))
		}
	}
}

// againstGrowing says why a pool should get no machine for any pod, or returns "".
func (p *plan) againstGrowing(pool *poolPlan) string {
	switch {
	case len(pool.open) == 0:
		return pool.whyNoTemplate()
	case pool.Blocker != "":
		return "it cannot deliver: " + pool.Blocker
	case p.before(pool.history.growth.until):
		return "it is backed off: " + pool.history.growth.cause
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
		before := len(waiting)
		if waiting = p.commit(best.group, waiting); len(waiting) == before {
			break
		}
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
	slices.SortFunc(pods, func(a, b *fit.Pod) int {
		return cmp.Or(cmp.Compare(schedulinghelpers.PodPriority(b.Pod), schedulinghelpers.PodPriority(a.Pod)),
			cmp.Compare(b.Requests.Weight(), a.Requests.Weight()), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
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

// placeOnKnown places pods without adding a machine, and returns the rest. Where sizes were chosen for a mixture of the
// pods, they may fit only as that.
func (p *plan) placeOnKnown(pods []*fit.Pod) []*fit.Pod {
	leaves := func(pods []*fit.Pod) (left int) {
		p.cluster.Try(func() bool {
			left = len(p.placeAll(pods, func(pod *fit.Pod) bool { return p.cluster.Place(pod) != nil }))
			return false
		})
		return left
	}
	order := pods
	if slices.ContainsFunc(p.pools, func(pool *poolPlan) bool { return pool.sizes > 1 }) {
		if mixture := mixed(pods); leaves(mixture) <= leaves(pods) {
			order = mixture
		}
	}
	left := sets.New(p.placeAll(order, func(pod *fit.Pod) bool {
		node := p.cluster.Place(pod)
		if node != nil {
			p.await(pod, node)
		}
		return node != nil
	})...)
	return slices.DeleteFunc(pods, func(pod *fit.Pod) bool { return !left.Has(pod) })
}

// await records that a pod should run on a node that the plan has not added for it.
func (p *plan) await(pod *fit.Pod, node *fit.Node) {
	m := p.members[node]
	if m != nil {
		m.awaited = true
	}
	if m != nil && m.coming {
		if !p.engine.triggered[pod.UID] {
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
			"If it stays pending, a rule that the autoscaler does not model keeps it off")
	}
}

// giveUpOnUselessLaunches stops growing a pool for a workload when machines that came after its pods sit empty,
// although the pool's node template promises that the pods fit them.
func (p *plan) giveUpOnUselessLaunches(waiting []*fit.Pod) {
	for _, pool := range p.pools {
		empty := slices.DeleteFunc(slices.Clone(pool.members), func(m *member) bool {
			return m.node == nil || m.coming || m.Leaving || slices.ContainsFunc(m.node.Pods, p.needsANode)
		})
		if len(empty) == 0 || !pool.Autoscaled || pool.Shape == nil {
			continue
		}
		slices.SortFunc(empty, func(a, b *member) int { return b.Created.Compare(a.Created) })
		seen := map[types.UID]bool{}
		for _, pod := range waiting {
			uid := workloadOf(pod.Pod)
			if seen[uid] || !p.serves(pool, pod) {
				continue
			}
			seen[uid] = true
			record := cmp.Or(pool.history.workloads[uid], &workload{})
			for _, m := range empty[:min(len(empty), uselessLaunches)] {
				// Creation times are in whole seconds.
				if !m.Created.Before(pod.CreationTimestamp.Time) && !m.Created.Before(record.until.Truncate(time.Second)) &&
					!slices.Contains(record.useless, m.Name) && p.checkOn(p.templateAt(pool, m.Placement), pod).Rule == "" {
					record.useless, pool.history.workloads[uid] = append(record.useless, m.Name), record
				}
			}
			if len(record.useless) >= uselessLaunches {
				record.useless = nil
				record.start(p.Now, firstLaunchBackoff, longestLaunchBackoff)
			}
		}
	}
}

// checkOn returns what would keep a pod off a new node.
func (p *plan) checkOn(t *template, pod *fit.Pod) (failure fit.FilterFailure) {
	p.cluster.Try(func() bool {
		failure = p.cluster.Check(pod, p.addTemplateNode(t))
		return false
	})
	return failure
}

// againstGrowingFor says why a pool should not grow for one pod, or returns "".
func (p *plan) againstGrowingFor(pool *poolPlan, pod *fit.Pod) string {
	if !p.serves(pool, pod) {
		return "it does not grow for this namespace"
	}
	if record := pool.history.workloads[workloadOf(pod.Pod)]; record != nil && p.before(record.until) {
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
		m := p.grow(launch.template)
		m.node, p.members[launch.node] = launch.node, m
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
			t := p.templateAt(pool, m.Placement)
			if next := pool.nextTemplate(); m.Name == "" && next != nil {
				t = next
			}
			withdrawable := i < pool.withdrawable
			if len(waiting) == 0 || (withdrawable && (pool.history.withdrawalFailed || p.limits.againstAdding(t.node) != "")) {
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
			// Replicas that have no Machine come last and are all alike, and there may be thousands.
			if !m.awaited && m.Name == "" {
				break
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
	p.podEvent(pod, v1beta1.ReasonWaitingForMachine, "No other pool can take the pod, so it waits for %s, which cannot deliver yet: %s", m.pool.Name, m.pool.history.growth.cause)
	return true
}

// withdrawFailing takes back exactly those machines that are not coming up and that no pod waits for.
func (p *plan) withdrawFailing() {
	for _, pool := range p.pools {
		// Without a node template it cannot be told whether a pod waits for the machine.
		if pool.Shape == nil {
			continue
		}
		for _, m := range pool.failing[:pool.withdrawable] {
			switch {
			case m.awaited:
			case m.Name == "":
				pool.size--
			default:
				p.decision.Withdrawals = append(p.decision.Withdrawals, Removal{Pool: pool.Pool, Machine: m.Machine, Cause: v1beta1.DisruptionWithdrawal, Why: p.blockerOf(m)})
			}
		}
	}
}

func (p *plan) proposeResizes() {
	for _, pool := range p.pools {
		if _, known := p.decision.AtMaximum[pool.Pool]; !known && pool.Autoscaled && pool.size >= pool.Max {
			p.decision.AtMaximum[pool.Pool] = 0
		}
		resize := Resize{Pool: pool.Pool, Replicas: pool.size, Pods: pool.grownFor, Wanted: pool.wantedCounts()}
		switch {
		case !p.resizes(pool) || p.withdrawsFrom(pool):
			continue
		case pool.rechosen:
			resize.Why = "a size or zone that was chosen takes no new machines now"
		case pool.size < pool.Replicas:
			resize.Why = "it cannot create the machines: " + pool.history.growth.cause
		case len(pool.grownFor) > 0:
			resize.Why = fmt.Sprintf("%d pending pod(s) need capacity", len(pool.grownFor))
		case pool.grownToSpare:
			resize.Why = "it keeps spare capacity"
		default:
			resize.Why = "that is its minimum"
		}
		p.decision.Resizes = append(p.decision.Resizes, resize)
	}
}

// resizes reports whether the plan so far changes a pool.
func (p *plan) resizes(pool *poolPlan) bool {
	return pool.size != pool.Replicas || pool.rechosen || p.withdrawsFrom(pool)
}

// withdrawsFrom reports whether withdrawals are about to change a pool's replicas.
func (p *plan) withdrawsFrom(pool *poolPlan) bool {
	return slices.ContainsFunc(p.decision.Withdrawals, func(withdrawal Removal) bool { return withdrawal.Pool == pool.Pool })
}
