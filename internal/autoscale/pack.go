package autoscale

import (
	"cmp"
	"slices"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// packing is what comes of growing a group of pools for as many pods as it can take.
type packing struct {
	group      []*poolPlan
	launches   []launch
	placements []placement
	left       []*fit.Pod
	limits     limits

	addedTo map[*poolPlan]int
	addedIn map[*template]int
	// rejected contains the templates on which a class has failed, and the number of placements at that time.
	rejected map[rejection]int
}

type launch struct {
	template *template
	node     *fit.Node
}

type placement struct {
	pod  *fit.Pod
	node *fit.Node
}

type rejection struct {
	class    *fit.Class
	template *template
}

// pack places pods first-fit, adding a node whenever one fits nowhere. It changes the cluster, but not the pools.
func (p *plan) pack(group []*poolPlan, pods []*fit.Pod) *packing {
	packed := &packing{
		group: group, limits: p.limits.clone(),
		addedTo: map[*poolPlan]int{}, addedIn: map[*template]int{}, rejected: map[rejection]int{},
	}
	packed.left = p.placeAll(pods, func(pod *fit.Pod) bool {
		node := p.cluster.Place(pod)
		if node == nil {
			node = p.launchFor(packed, pod)
		}
		if node != nil {
			packed.placements = append(packed.placements, placement{pod, node})
		}
		return node != nil
	})
	return packed
}

// launchFor adds a node for a pod, in the smallest pool and the smallest zone that can run it.
func (p *plan) launchFor(packed *packing, pod *fit.Pod) *fit.Node {
	class := p.cluster.ClassOf(pod)
	for _, t := range packed.openTemplates() {
		at, rejected := packed.rejected[rejection{class, t}]
		if rejected && (!class.DependsOnOthers() || at == len(packed.placements)) {
			continue
		}
		if p.againstGrowingFor(t.pool, pod) != "" || !p.cluster.Wants(pod, t.node) || packed.limits.againstAdding(t.node) != "" {
			continue
		}
		var node *fit.Node
		fits := p.cluster.Try(func() bool {
			node = p.addTemplateNode(t)
			return p.cluster.Check(pod, node).Rule == ""
		})
		if !fits {
			packed.rejected[rejection{class, t}] = len(packed.placements)
			continue
		}
		p.cluster.Bind(pod, node)
		packed.launches = append(packed.launches, launch{t, node})
		packed.limits.pay(t.node)
		packed.addedTo[t.pool]++
		packed.addedIn[t]++
		return node
	}
	return nil
}

func (packed *packing) openTemplates() []*template {
	poolSize := func(pool *poolPlan) int { return pool.size + packed.addedTo[pool] }
	zoneSize := func(t *template) int { return t.pool.zoneSizes[t.zone] + packed.addedIn[t] }
	var open []*template
	for _, pool := range packed.group {
		if poolSize(pool) < pool.Max {
			open = append(open, pool.templates...)
		}
	}
	slices.SortStableFunc(open, func(a, b *template) int {
		return cmp.Or(cmp.Compare(poolSize(a.pool), poolSize(b.pool)), cmp.Compare(zoneSize(a), zoneSize(b)))
	})
	return open
}
