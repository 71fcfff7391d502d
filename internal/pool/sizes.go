package pool

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// findShares says how many of the replicas have each size in each zone. As with zones, a size keeps its share while
// a Machine of it is missing or being replaced.
func (p *planner) findShares(living, settled []*member) {
	last := p.shares
	if last == nil {
		last = p.lastShares
	}
	present, kept := tallyOf(living).sizes, tallyOf(settled).sizes
	p.shares = map[placement]int{}
	room := p.replicas - count(settled, func(m *member) bool { return m.Size == "" })
	// The settled Machines come first, then the others that had a share, then those that the autoscaler has asked for,
	// then the shares that stand vacant.
	for _, claim := range []func(at placement) int{
		func(at placement) int { return kept[at] },
		func(at placement) int { return min(last[at], present[at]) },
		func(at placement) int { return min(p.wantedIn(at), present[at]) },
		func(at placement) int { return last[at] },
		func(at placement) int { return present[at] },
	} {
		for _, at := range sortedSlots(last, present) {
			if more := min(room, claim(at)-p.shares[at]); more > 0 && slices.Contains(p.sizes, at.Size) {
				p.shares[at] += more
				room -= more
			}
		}
	}
}

func (p *planner) wantedIn(slot placement) int {
	count := p.wanted[slot]
	for _, slot.Fallback = range p.fallbacks {
		count += p.wanted[slot]
	}
	return count
}

func sortedSlots(counts ...map[placement]int) (slots []placement) {
	for _, some := range counts {
		slots = slices.AppendSeq(slots, maps.Keys(some))
	}
	slices.SortFunc(slots, func(a, b placement) int {
		return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Fallback, b.Fallback))
	})
	return slices.Compact(slots)
}

// vacantSlot returns a size that has fewer Machines than its share, with the zone that lacks one most. Without one it
// returns the first size.
func (p *planner) vacantSlot(staying, present tally) (slot placement, found bool) {
	slots := sortedSlots(p.shares)
	for _, count := range []tally{present, staying} {
		// A Machine that had to go to another zone still stands for its size.
		lacking := map[string]int{}
		for _, at := range sortedSlots(p.shares, count.sizes) {
			lacking[at.Size] += p.shares[at] - count.sizes[at]
		}
		if i := slices.IndexFunc(slots, func(at placement) bool { return lacking[at.Size] > 0 && p.shares[at] > count.sizes[at] }); i >= 0 {
			return slots[i], true
		}
	}
	if len(p.sizes) > 0 {
		slot.Size = p.sizes[0]
	}
	return slot, false
}

// standIns returns a size, and after it the others in the order in which they take its place: those that are at least
// as large, from the smallest, and then the rest as they are listed.
func (p *planner) standIns(size string) []string {
	own := p.capacities[size]
	covers := func(other string) bool {
		for name, amount := range own {
			if has := p.capacities[other][name]; name != corev1.ResourceEphemeralStorage && has.Cmp(amount) < 0 {
				return false
			}
		}
		return own != nil
	}
	others := slices.DeleteFunc(slices.Clone(p.sizes), func(other string) bool { return other == size })
	larger := slices.DeleteFunc(slices.Clone(others), func(other string) bool { return !covers(other) })
	slices.SortStableFunc(larger, func(a, b string) int {
		one, other := p.capacities[a], p.capacities[b]
		return cmp.Or(len(one)-len(other), one.Cpu().Cmp(*other.Cpu()), one.Memory().Cmp(*other.Memory()))
	})
	return slices.Concat([]string{size}, larger, slices.DeleteFunc(others, covers))
}

func capacitiesOf(shape *v1beta1.NodeShape) map[string]corev1.ResourceList {
	capacities := map[string]corev1.ResourceList{}
	for _, variant := range ptr.Deref(shape, v1beta1.NodeShape{}).Variants {
		if variant.Fallback == "" {
			capacities[variant.Size] = variant.Capacity
		}
	}
	return capacities
}

// Shares reads a pool's status.sizes.
func Shares(sizes []v1beta1.SizeReplicas) map[v1beta1.Placement]int {
	shares := map[placement]int{}
	for _, size := range sizes {
		shares[placement{Zone: size.Zone, Size: size.Name}] = int(size.Replicas)
	}
	return shares
}

// sizeReplicas returns the pool's status.sizes.
func (p *planner) sizeReplicas() (sizes []v1beta1.SizeReplicas) {
	for _, at := range sortedSlots(p.shares) {
		sizes = append(sizes, v1beta1.SizeReplicas{Name: at.Size, Zone: at.Zone, Replicas: int32(p.shares[at])})
	}
	return sizes
}
