package autoscale

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// shortlisted is how many sizes are tried on the pods, of those that promise most.
const shortlisted = 6

// nodePenalty is the share of an average pod that each further node is taken to waste, beyond what a packing shows.
const nodePenalty = 0.5

// bin is a node of a trial, with the cheapest template that its pods fit.
type bin struct {
	tried, cheapest *template
	pods            []*fit.Pod
}

// packCheapest chooses among a pool's sizes. It packs all the pods into each of a few sizes, shrinks each node to what its
// pods need, and keeps the best outcome but for its last nodes. Their pods get another round, where smaller sizes may win.
func (p *plan) packCheapest(packed *packing, pods []*fit.Pod) {
	for pods = mixed(pods); ; {
		pods = p.placeAll(pods, func(pod *fit.Pod) bool { return p.placeFor(packed, pod) })
		bins := p.bestBins(packed, pods)
		bound := map[*fit.Pod]bool{}
		for _, b := range bins[:min(len(bins), max(1, len(bins)-2))] {
			t := b.cheapest
			if !packed.allows(t) {
				if t = b.tried; !packed.allows(t) {
					break
				}
			}
			node := p.addTemplateNode(t)
			packed.add(t, node)
			for _, pod := range b.pods {
				p.cluster.Bind(pod, node)
				packed.placements, bound[pod] = append(packed.placements, placement{pod, node}), true
			}
		}
		if pods = slices.DeleteFunc(pods, func(pod *fit.Pod) bool { return bound[pod] }); len(bound) == 0 {
			packed.left = pods
			return
		}
	}
}

// mixed returns pods by priority, and otherwise in an order that is as good as random and always the same. The scheduler
// gives each node a mixture of what is pending, so a plan that sorts pods onto nodes of their own shapes would not come true.
func mixed(pods []*fit.Pod) []*fit.Pod {
	lots := make(map[*fit.Pod]uint32, len(pods))
	for _, pod := range pods {
		sum := sha256.Sum256([]byte(pod.UID))
		lots[pod] = binary.BigEndian.Uint32(sum[:])
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *fit.Pod) int {
		return cmp.Or(cmp.Compare(schedulinghelpers.PodPriority(b.Pod), schedulinghelpers.PodPriority(a.Pod)), cmp.Compare(lots[a], lots[b]))
	})
}

// bestBins returns the nodes of the trial that places most, at the least cost.
func (p *plan) bestBins(packed *packing, pods []*fit.Pod) (best []bin) {
	if len(pods) == 0 {
		return nil
	}
	pool := packed.group[0]
	penalty := nodePenalty * pool.worthOf(pods) / float64(len(pods))
	fewestLeft, leastCost := len(pods), math.Inf(1)
	for _, size := range p.shortlist(packed, pods) {
		p.cluster.Try(func() bool {
			trial := packed.fork()
			trial.preferred = size
			p.packFirstFit(trial, pods)
			bins, cost := make([]bin, len(trial.launches)), 0.0
			for i, l := range trial.launches {
				bins[i] = bin{l.template, p.cheapestFor(l), slices.Clone(l.node.Pods[len(l.template.daemons):])}
				cost += bins[i].cheapest.cost + penalty
			}
			if len(bins) > 0 && cmp.Or(len(trial.left)-fewestLeft, cmp.Compare(cost, leastCost)) < 0 {
				best, fewestLeft, leastCost = bins, len(trial.left), cost
			}
			return false
		})
	}
	return best
}

func (pool *poolPlan) worthOf(pods []*fit.Pod) (worth float64) {
	for _, pod := range pods {
		worth += pool.lowest.of(&pod.Requests)
	}
	return worth
}

// cheapestFor returns the cheapest template in the same zone on which a new node's pods could run.
func (p *plan) cheapestFor(l launch) *template {
	pods := l.node.Pods[len(l.template.daemons):]
	var need fit.Resources
	for _, pod := range pods {
		need.Add(&pod.Requests, 1)
	}
	best := l.template
	for _, size := range l.template.pool.byCost {
		for _, t := range size {
			if t.cost < best.cost && t.Zone == best.Zone && t.room.Lacks(&need) == "" && l.node.Interchangeable(t.extras) &&
				!slices.ContainsFunc(pods, func(pod *fit.Pod) bool { return !p.cluster.Suits(pod, t.node) }) {
				best = t
			}
		}
	}
	return best
}

// shortlist returns the sizes that would cost least if the pods could be cut to fit, and the one that needs fewest nodes.
func (p *plan) shortlist(packed *packing, pods []*fit.Pod) (sizes [][]*template) {
	type kind struct {
		sample *fit.Pod
		count  int64
	}
	var kinds []kind
	index := map[*fit.Class]int{}
	for _, pod := range pods {
		class := p.cluster.ClassOf(pod)
		if _, known := index[class]; !known {
			index[class], kinds = len(kinds), append(kinds, kind{sample: pod})
		}
		kinds[index[class]].count++
	}
	type estimate struct {
		size                 []*template
		served, nodes, price float64
	}
	var estimates []estimate
	mostServed := 0.0
	for _, size := range packed.group[0].byCost {
		t := slices.MinFunc(size, func(a, b *template) int { return cmp.Compare(a.cost, b.cost) })
		var demand fit.Resources
		for _, k := range kinds {
			if t.room.Lacks(&k.sample.Requests) == "" && slices.ContainsFunc(size, func(t *template) bool { return p.cluster.Suits(k.sample, t.node) }) {
				demand.Add(&k.sample.Requests, k.count)
			}
		}
		if demand.Pods == 0 || !packed.allows(t) {
			continue
		}
		nodes := max(share(demand.MilliCPU, t.room.MilliCPU), share(demand.Memory, t.room.Memory), share(demand.Pods, t.room.Pods), share(gpus(demand), gpus(t.room)))
		// Each node is left with about half a pod's room.
		nodes *= 1 + nodes/float64(demand.Pods)/2
		served := t.pool.lowest.of(&demand) + math.SmallestNonzeroFloat32*float64(demand.Pods)
		estimates, mostServed = append(estimates, estimate{size, served, nodes, t.cost * max(nodes, 0.7) / served}), max(mostServed, served)
	}
	if estimates = slices.DeleteFunc(estimates, func(e estimate) bool { return e.served < mostServed/2 }); len(estimates) == 0 {
		return nil
	}
	roomiest := slices.MinFunc(estimates, func(a, b estimate) int {
		return cmp.Or(cmp.Compare(b.served, a.served), cmp.Compare(max(a.nodes, 1), max(b.nodes, 1)))
	})
	slices.SortStableFunc(estimates, func(a, b estimate) int { return cmp.Compare(a.price, b.price) })
	sizes = [][]*template{roomiest.size}
	for _, e := range estimates[:min(len(estimates), shortlisted)] {
		if e.size[0] != roomiest.size[0] {
			sizes = append(sizes, e.size)
		}
	}
	return sizes
}
