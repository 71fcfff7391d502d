package pool

import (
	"cmp"
	"maps"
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

// findHomes says how many of the replicas belong in each zone. A zone keeps its share while a Machine of it is
// missing or being replaced, and loses it only to one that has come up elsewhere, or when the pool shrinks.
func (p *planner) findHomes(living []*member) {
	last := p.homes
	if last == nil {
		last = p.lastHomes
	}
	settled, _ := split(living, func(m *member) bool { return m.joined && !p.due(m) && m.replaceAt.IsZero() })
	present, kept, total := perZone(living), perZone(settled), 0
	p.homes = map[string]int{}
	for _, zone := range p.zones {
		p.homes[zone] = max(last[zone], kept[zone])
		total += p.homes[zone]
	}
	for _, zone := range p.zones {
		// Without a record, every Machine is taken to be at home.
		unknown := max(0, present[zone]-p.homes[zone])
		if len(last) > 0 {
			unknown = min(unknown, max(0, p.replicas-total))
		}
		p.homes[zone] += unknown
		total += unknown
	}
	for ; total > p.replicas; total-- {
		p.homes[slices.MaxFunc(p.zones, func(a, b string) int {
			vacant := func(zone string) int { return max(0, p.homes[zone]-present[zone]) }
			unsettled := func(zone string) int { return min(1, max(0, p.homes[zone]-kept[zone])) }
			return cmp.Or(vacant(a)-vacant(b), unsettled(a)-unsettled(b), p.homes[a]-p.homes[b])
		})]--
	}
}

// beyondHomes returns by how many Machines each zone exceeds its share.
func (p *planner) beyondHomes(groups ...[]*member) map[string]int {
	size := perZone(groups...)
	for zone, share := range p.homes {
		size[zone] -= share
	}
	return size
}

// place puts each of n new Machines in a zone that is short of its wanted size, or else that lacks one of its share,
// or else where fewest stay. It changes the sizes, of which present also counts the Machines that are being replaced.
func (p *planner) place(n int, staying, present map[string]int) []placement {
	candidates, _ := p.candidates()
	if p.backoff != nil && len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(at placement) bool { return at.zone == p.backoff.avoid })
	}
	if len(candidates) == 0 {
		return nil
	}
	lacks := func(size map[string]int, zone string) int { return min(1, max(0, p.homes[zone]-size[zone])) }
	short := func(zone string) int { return max(0, p.wantedZones[zone]-staying[zone]) }
	var placed []placement
	for range n {
		at := slices.MinFunc(candidates, func(a, b placement) int {
			return cmp.Or(short(b.zone)-short(a.zone), lacks(present, b.zone)-lacks(present, a.zone),
				lacks(staying, b.zone)-lacks(staying, a.zone), staying[a.zone]-staying[b.zone])
		})
		staying[at.zone]++
		present[at.zone]++
		placed = append(placed, at)
	}
	return placed
}

// pick takes up to n of the eligible members, in the order in which they should be deleted: by rank, then
// from the zone with the greatest size, which it lowers, then by the delete policy.
func (p *planner) pick(members []*member, n int, eligible func(*member) bool, size map[string]int) (picked, others []*member) {
	if n <= 0 {
		return nil, members
	}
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
// whoever set it may have drained the Node already. One whose pods object comes last.
func rank(m *member) int {
	rank := slices.Index([]bool{m.annotated, m.noCapacity, !m.joined, !m.ready, !m.available, m.drained, !m.replaceAt.IsZero(), m.outdated, true}, true)
	if m.objects && m.ready && !m.annotated {
		rank += 10
	}
	return rank
}

func (p *planner) byPolicy(a, b *member) int {
	switch p.policy {
	case v1beta1.DeleteOldest:
		return byAge(a, b)
	case v1beta1.DeleteNewest:
		return byAge(b, a)
	default:
		// The idle go first. Names end in random characters, and unlike a shuffle they give every reconcile the same answer.
		return cmp.Or(cmp.Compare(a.pods, b.pods), cmp.Compare(a.name, b.name))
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

// homesOf reads a pool's status.zones.
func homesOf(zones []v1beta1.ZoneReplicas) map[string]int {
	homes := map[string]int{}
	for _, zone := range zones {
		homes[zone.Name] = int(zone.Replicas)
	}
	return homes
}

// zoneReplicas returns the pool's status.zones.
func (p *planner) zoneReplicas() (zones []v1beta1.ZoneReplicas) {
	for _, zone := range slices.Sorted(maps.Keys(p.homes)) {
		if zone != "" && p.homes[zone] > 0 {
			zones = append(zones, v1beta1.ZoneReplicas{Name: zone, Replicas: int32(p.homes[zone])})
		}
	}
	return zones
}
