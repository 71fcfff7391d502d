package autoscale

import (
	"cmp"
	"slices"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

// spareSearch is how many more of a pool's idlest machines are looked at than it wants to have spare.
const spareSearch = 10

// keepSpare grows the pools that have less free than they are to keep.
func (p *plan) keepSpare() {
	for _, pool := range p.pools {
		if !pool.Autoscaled || len(pool.open) == 0 || (pool.Spare.Machines == 0 && len(pool.Spare.Resources) == 0) {
			continue
		}
		missing, free := p.findSpareMachines(pool), p.freeIn(pool)
		for wanted := fit.ResourcesOf(pool.Spare.Resources); pool.size < pool.Max && p.decision.Blocked[pool.Pool] == ""; missing-- {
			t := pool.firstTemplate()
			// No number of machines would bring a resource that they do not offer.
			offered := t.node.Status.Allocatable[free.Lacks(&wanted)]
			if (missing <= 0 && offered.IsZero()) || p.againstAdding(t) != "" {
				break
			}
			p.expect(p.grow(t))
			free.Add(&t.room, 1)
			pool.grownToSpare = true
		}
	}
}

// findSpareMachines marks them, and returns how many are missing. The scheduler gives new pods to the emptiest Node, so a
// machine stays spare for as long as its pods would fit on the others.
func (p *plan) findSpareMachines(pool *poolPlan) (missing int) {
	missing = int(pool.Spare.Machines)
	if missing == 0 || pool.Replicas > pool.Max {
		return 0
	}
	var idlest []*member
	for node, m := range p.members {
		if m.pool == pool && node.Open() && (m.Size == pool.open[0][0].Size || m.Size == pool.all[0].Size) {
			idlest = append(idlest, m)
		}
	}
	slices.SortFunc(idlest, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.node.Free.Weight(), a.node.Free.Weight()), compareBool(a.coming, b.coming), cmp.Compare(a.Name, b.Name))
	})
	p.cluster.Try(func() bool {
		for _, m := range idlest[:min(len(idlest), missing+spareSearch)] {
			if missing > 0 && p.cluster.Try(func() bool { return len(p.reschedule(p.cluster.Drain(m.node))) == 0 }) {
				m.spare = true
				missing--
			}
		}
		return false
	})
	return missing
}

// freeIn adds up what a pool's Nodes have free for further pods, with those that are coming.
func (p *plan) freeIn(pool *poolPlan) (free fit.Resources) {
	for node, m := range p.members {
		if m.pool == pool && node.Open() {
			free.Add(&node.Free, 1)
		}
	}
	return free
}

// lacksSpare reports whether a pool, with some further nodes, has less free than its spare resources.
func (p *plan) lacksSpare(pool *poolPlan, further []launch) bool {
	if len(pool.Spare.Resources) == 0 {
		return false
	}
	free := p.freeIn(pool)
	for _, l := range further {
		free.Add(&l.node.Free, 1)
	}
	return free.Lacks(new(fit.ResourcesOf(pool.Spare.Resources))) != ""
}
