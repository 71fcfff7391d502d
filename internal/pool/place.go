package pool

import (
	"cmp"
	"slices"
)

// candidates returns where a new Machine of a size is placed: every zone that has capacity for it, or else for the
// first fallback that has some anywhere, or else for a size that stands in. If there is none, it waits as it is.
func (p *planner) candidates(size string) (placements []placement, haveCapacity bool) {
	sizes := []string{size}
	if len(p.exhausted) > 0 {
		sizes = p.standIns(size)
	}
	for _, size := range sizes {
		for _, fallback := range append([]string{""}, p.fallbacks...) {
			for _, zone := range p.zones {
				if at := (placement{Zone: zone, Size: size, Fallback: fallback}); !p.exhausted[at] {
					placements = append(placements, at)
				}
			}
			if len(placements) > 0 {
				return placements, true
			}
		}
	}
	for _, zone := range p.zones {
		placements = append(placements, placement{Zone: zone, Size: size})
	}
	return placements, false
}

// offers reports whether the pool creates Machines in a placement, capacity aside.
func (p *planner) offers(at placement) bool {
	return slices.Contains(p.zones, at.Zone) && (slices.Contains(p.sizes, at.Size) || (at.Size == "" && len(p.sizes) == 0)) &&
		(at.Fallback == "" || slices.Contains(p.fallbacks, at.Fallback))
}

// movesOn reports whether a Machine without capacity gives way to one elsewhere. What the autoscaler has chosen only
// the autoscaler changes, since another placement may suit neither the pods nor the cluster's limits.
func (p *planner) movesOn(m *member, present tally) bool {
	if _, chosen := p.wanted[m.placement]; chosen && p.wanted[m.placement] >= present.placements[m.placement] && p.offers(m.placement) {
		return false
	}
	_, elsewhere := p.candidates(m.Size)
	return elsewhere
}

// place chooses the placements of n new Machines. It adds them to the tallies, of which present also counts the
// Machines that are being replaced.
func (p *planner) place(n int, staying, present tally) (placed []placement) {
	wanted := slices.DeleteFunc(sortedSlots(p.wanted), func(at placement) bool { return !p.offers(at) })
	for range n {
		at, found := p.nextWanted(wanted, present)
		if !found {
			if at, found = p.nextBalanced(staying, present); !found {
				break
			}
		}
		staying.add(at, 1)
		present.add(at, 1)
		placed = append(placed, at)
	}
	return placed
}

// nextWanted returns the placement that is furthest below what the autoscaler has asked for.
func (p *planner) nextWanted(wanted []placement, present tally) (next placement, found bool) {
	most := 0
	for _, at := range wanted {
		avoided := p.backoff != nil && at.Zone == p.backoff.avoid && len(p.zones) > 1
		if short := p.wanted[at] - present.placements[at]; short > most && !avoided {
			next, most = at, short
		}
	}
	return next, most > 0
}

// nextBalanced returns a size that lacks one of its share, in a zone that lacks one of its share, or else where fewest stay.
func (p *planner) nextBalanced(staying, present tally) (placement, bool) {
	slot, vacant := p.vacantSlot(staying, present)
	candidates, _ := p.candidates(slot.Size)
	if p.backoff != nil && len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(at placement) bool { return at.Zone == p.backoff.avoid })
	}
	if len(candidates) == 0 {
		return placement{}, false
	}
	if i := slices.IndexFunc(candidates, func(at placement) bool { return at.Zone == slot.Zone }); vacant && i >= 0 && !p.rebalancing {
		return candidates[i], true
	}
	lacks := func(count tally, at placement) int { return min(1, max(0, p.homes[at.Zone]-count.zones[at.Zone])) }
	return slices.MinFunc(candidates, func(a, b placement) int {
		return cmp.Or(lacks(present, b)-lacks(present, a), lacks(staying, b)-lacks(staying, a), staying.zones[a.Zone]-staying.zones[b.Zone])
	}), true
}
