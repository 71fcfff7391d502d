package pool

// tally counts Machines.
type tally struct {
	zones map[string]int
	// sizes is by slot, and has only Machines that have a size. It and placements are nil in a tally of zones alone.
	sizes, placements map[placement]int
}

// slot is a Machine's size and zone, whatever its fallback.
func (m *member) slot() placement { return placement{Zone: m.Zone, Size: m.Size} }

func (t tally) add(at placement, n int) {
	t.zones[at.Zone] += n
	if t.placements == nil {
		return
	}
	if t.placements[at] += n; at.Size != "" {
		t.sizes[placement{Zone: at.Zone, Size: at.Size}] += n
	}
}

func (t tally) with(groups [][]*member) tally {
	for _, members := range groups {
		for _, m := range members {
			t.add(m.placement, 1)
		}
	}
	return t
}

func perZone(groups ...[]*member) tally { return tally{zones: map[string]int{}}.with(groups) }

func tallyOf(groups ...[]*member) tally {
	return tally{map[string]int{}, map[placement]int{}, map[placement]int{}}.with(groups)
}
