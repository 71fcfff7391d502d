package pool

import (
	"cmp"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// candidates returns where new Machines are placed: every zone that has capacity for the template, or else
// for the first fallback that has some anywhere. If there is none, they wait with the template.
func (p *planner) candidates() (placements []placement, haveCapacity bool) {
	for _, fallback := range append([]string{""}, p.fallbacks...) {
		for _, zone := range p.zones {
			if at := (placement{zone, fallback}); !p.exhausted[at] {
				placements = append(placements, at)
			}
		}
		if len(placements) > 0 {
			return placements, true
		}
	}
	for _, zone := range p.zones {
		placements = append(placements, placement{zone: zone})
	}
	return placements, false
}

// place puts each of n new Machines in a zone that is short of its wanted size, or else where fewest
// stay, and among equals where most leave.
func (p *planner) place(n int) []placement {
	candidates, _ := p.candidates()
	if p.backoff != nil && len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(at placement) bool { return at.zone == p.backoff.avoid })
	}
	if len(candidates) == 0 {
		return nil
	}
	staying, leaving := perZone(p.staying), perZone(p.requested, p.retiring)
	short := func(zone string) int { return max(0, p.wantedZones[zone]-staying[zone]) }
	var placed []placement
	for range n {
		at := slices.MinFunc(candidates, func(a, b placement) int {
			return cmp.Or(short(b.zone)-short(a.zone), staying[a.zone]-staying[b.zone], leaving[b.zone]-leaving[a.zone])
		})
		staying[at.zone]++
		placed = append(placed, at)
	}
	return placed
}

// pick takes up to n of the eligible members, in the order in which they should be deleted: by rank, then
// from the fullest zone, then by the delete policy.
func (p *planner) pick(members []*member, n int, eligible func(*member) bool) (picked, others []*member) {
	if n <= 0 {
		return nil, members
	}
	size := perZone(members)
	members, others = split(members, eligible)
	slices.SortFunc(members, func(a, b *member) int { return cmp.Or(rank(a)-rank(b), p.byPolicy(a, b)) })
	lines := map[string][]*member{}
	for _, m := range members {
		lines[m.zone] = append(lines[m.zone], m)
	}
	for range min(n, len(members)) {
		var next *member
		for _, line := range lines {
			if len(line) == 0 {
				continue
			}
			if m := line[0]; next == nil || cmp.Or(rank(m)-rank(next), size[next.zone]-size[m.zone], p.byPolicy(m, next)) < 0 {
				next = m
			}
		}
		lines[next.zone] = lines[next.zone][1:]
		size[next.zone]--
		picked = append(picked, next)
	}
	return picked, append(others, slices.DeleteFunc(members, among(picked))...)
}

func among(members []*member) func(*member) bool {
	set := make(map[*member]bool, len(members))
	for _, m := range members {
		set[m] = true
	}
	return func(m *member) bool { return set[m] }
}

// rank is lower for a Machine that should be deleted earlier. The annotation outranks everything, because
// whoever set it may have drained the Node already.
func rank(m *member) int {
	return slices.Index([]bool{m.annotated, m.noCapacity, !m.joined, !m.ready, !m.available, !m.replaceAt.IsZero(), m.outdated, true}, true)
}

func (p *planner) byPolicy(a, b *member) int {
	switch p.policy {
	case v1beta1.DeleteOldest:
		return byAge(a, b)
	case v1beta1.DeleteNewest:
		return byAge(b, a)
	default:
		// Names end in random characters, and unlike a shuffle they give every reconcile the same answer.
		return cmp.Compare(a.name, b.name)
	}
}

func byAge(a, b *member) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.name, b.name))
}

func perZone(groups ...[]*member) map[string]int {
	size := map[string]int{}
	for _, members := range groups {
		for _, m := range members {
			size[m.zone]++
		}
	}
	return size
}
