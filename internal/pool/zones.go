package pool

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// findHomes says how many of the replicas belong in each zone. A zone keeps its share while a Machine of it is
// missing or being replaced, and loses it only to one that has come up elsewhere, or when the pool shrinks.
func (p *planner) findHomes(living []*member) {
	last := p.homes
	if last == nil {
		last = p.lastHomes
	}
	settled, _ := split(living, func(m *member) bool { return m.joined && !p.due(m) && m.replaceAt.IsZero() })
	p.findShares(living, settled)
	present, kept, total := perZone(living).zones, perZone(settled).zones, 0
	if len(last) == 0 {
		// The write after the first creates can lose a conflict, and the zones that were full must still get their shares.
		for _, d := range p.leaving {
			if d.noCapacity {
				present[d.Zone]++
			}
		}
	}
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

// giveHomes gives the shares that no zone has to those of the new Machines. The next reconcile may already find one of
// those without capacity, and its zone would then never have had a share.
func (p *planner) giveHomes(present tally) {
	free := p.replicas
	for _, share := range p.homes {
		free -= share
	}
	for _, at := range p.create {
		if free > 0 && p.homes[at.Zone] < present.zones[at.Zone] {
			p.homes[at.Zone]++
			free--
		}
	}
}

// beyondHomes returns by how many Machines each zone, and each size in it, exceeds its share.
func (p *planner) beyondHomes(groups ...[]*member) tally {
	size := tallyOf(groups...)
	for zone, share := range p.homes {
		size.zones[zone] -= share
	}
	for at, share := range p.shares {
		size.sizes[at] -= share
	}
	return size
}

// pick takes up to n of the eligible members, in the order in which they should be deleted: by rank, then
// from the size and the zone with the greatest count, which it lowers, then by the delete policy.
func (p *planner) pick(members []*member, n int, eligible func(*member) bool, size tally) (picked, others []*member) {
	if n <= 0 {
		return nil, members
	}
	members, others = split(members, eligible)
	slices.SortFunc(members, func(a, b *member) int { return cmp.Or(rank(a)-rank(b), p.byPolicy(a, b)) })
	lines := map[placement][]*member{}
	for _, m := range members {
		lines[m.slot()] = append(lines[m.slot()], m)
	}
	for range min(n, len(members)) {
		var next *member
		for _, line := range lines {
			if len(line) == 0 {
				continue
			}
			if m := line[0]; next == nil || cmp.Or(rank(m)-rank(next), size.sizes[next.slot()]-size.sizes[m.slot()], size.zones[next.Zone]-size.zones[m.Zone], p.byPolicy(m, next)) < 0 {
				next = m
			}
		}
		lines[next.slot()] = lines[next.slot()][1:]
		size.add(next.placement, -1)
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
	rank := slices.Index([]bool{m.annotated, m.noCapacity, !m.joined, !m.ready, !m.available, m.drained, m.cordoned, !m.replaceAt.IsZero(), m.outdated, true}, true)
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
