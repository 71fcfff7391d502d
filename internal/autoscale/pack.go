package autoscale

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// packing is what comes of growing a group of pools for as many pods as it can take.
type packing struct {
	group      []*poolPlan
	launches   []launch
	placements []placement
	left       []*fit.Pod
	// limits and quotas are those that the launches leave.
	limits limits
	quotas map[string]quota
	// preferred is the size that is tried first, or nil.
	preferred []*template

	addedTo map[*poolPlan]int
	addedIn map[poolZone]int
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

type poolZone struct {
	pool *poolPlan
	zone string
}

type rejection struct {
	class    *fit.Class
	template *template
}

func (p *plan) newPacking(group ...*poolPlan) *packing {
	return (&packing{group: group, limits: p.limits, quotas: p.quotas}).fork()
}

// fork returns an empty packing that starts where this one has come to.
func (packed *packing) fork() *packing {
	next := &packing{
		group: packed.group, limits: packed.limits.clone(), quotas: map[string]quota{},
		addedTo: map[*poolPlan]int{}, addedIn: map[poolZone]int{}, rejected: map[rejection]int{},
	}
	for _, pool := range packed.group {
		next.quotas[pool.Namespace] = maps.Clone(packed.quotas[pool.Namespace])
	}
	maps.Copy(next.addedTo, packed.addedTo)
	maps.Copy(next.addedIn, packed.addedIn)
	return next
}

func (packed *packing) allows(t *template) bool {
	return t.pool.size+packed.addedTo[t.pool] < t.pool.Max && packed.limits.againstAdding(t.node) == "" && packed.quotas[t.pool.Namespace].againstAdding(t.node) == ""
}

func (packed *packing) add(t *template, node *fit.Node) {
	packed.launches = append(packed.launches, launch{t, node})
	packed.limits.pay(t.node)
	packed.quotas[t.pool.Namespace].charge(t.node, 1)
	packed.addedTo[t.pool]++
	packed.addedIn[poolZone{t.pool, t.Zone}]++
}

// pack adds the nodes that pods need. It changes the cluster, but not the pools.
func (p *plan) pack(group []*poolPlan, pods []*fit.Pod) *packing {
	packed := p.newPacking(group...)
	if len(group[0].open) > 1 {
		p.packCheapest(packed, pods)
	} else {
		p.packFirstFit(packed, pods)
	}
	return packed
}

// packFirstFit adds a node whenever a pod fits nowhere.
func (p *plan) packFirstFit(packed *packing, pods []*fit.Pod) {
	packed.left = p.placeAll(pods, func(pod *fit.Pod) bool {
		return p.placeFor(packed, pod) || p.launchFor(packed, pod)
	})
}

func (p *plan) placeFor(packed *packing, pod *fit.Pod) bool {
	node := p.cluster.Place(pod)
	if node != nil {
		packed.placements = append(packed.placements, placement{pod, node})
	}
	return node != nil
}

// launchFor adds a node for a pod, in the smallest pool and the smallest zone that can run it.
func (p *plan) launchFor(packed *packing, pod *fit.Pod) bool {
	class := p.cluster.ClassOf(pod)
	hopeless := rejection{class: class}
	if _, known := packed.rejected[hopeless]; known && !class.DependsOnOthers() {
		return false
	}
	pausedFor := false
	for t := range packed.openTemplates() {
		if t.room.Lacks(&pod.Requests) != "" {
			continue
		}
		at, rejected := packed.rejected[rejection{class, t}]
		if (rejected && (!class.DependsOnOthers() || at == len(packed.placements))) || !p.cluster.Suits(pod, t.node) || !packed.allows(t) {
			continue
		}
		if p.againstGrowingFor(t.pool, pod) != "" {
			pausedFor = true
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
		packed.add(t, node)
		packed.placements = append(packed.placements, placement{pod, node})
		return true
	}
	if !pausedFor {
		packed.rejected[hopeless] = 0
	}
	return false
}

// openTemplates yields the preferred size, and then the others from the cheapest. Similar pools have one size each.
func (packed *packing) openTemplates() iter.Seq[*template] {
	poolSize := func(t *template) int { return t.pool.size + packed.addedTo[t.pool] }
	zoneSize := func(t *template) int { return t.pool.zoneSizes[t.Zone] + packed.addedIn[poolZone{t.pool, t.Zone}] }
	sizes := packed.group[0].byCost
	if len(packed.group) > 1 {
		sizes = [][]*template{nil}
		for _, pool := range packed.group {
			sizes[0] = append(sizes[0], pool.open[0]...)
		}
	}
	return func(yield func(*template) bool) {
		for i := -1; i < len(sizes); i++ {
			size := packed.preferred
			if i >= 0 {
				size = sizes[i]
			}
			if len(size) > 1 {
				size = slices.Clone(size)
				slices.SortStableFunc(size, func(a, b *template) int {
					return cmp.Or(a.rank-b.rank, poolSize(a)-poolSize(b), zoneSize(a)-zoneSize(b), cmp.Compare(a.cost, b.cost))
				})
			}
			for _, t := range size {
				if !yield(t) {
					return
				}
			}
		}
	}
}
