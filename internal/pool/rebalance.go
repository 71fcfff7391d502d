package pool

import (
	"cmp"
	"slices"
	"time"
)

// unbalanced gives each of the zones an even share of the replicas, and returns the Machines that have to move for
// that. Only those that were created until a moment do, so that a zone without capacity cannot keep a pool rolling.
// Machines in other zones stay, and keep their share.
func unbalanced(members []*member, zones []string, replicas int, until time.Time) (shares map[string]int, moving []*member) {
	byZone := map[string][]*member{}
	for _, m := range members {
		switch {
		case m.deleting || m.lost:
		case slices.Contains(zones, m.Zone):
			byZone[m.Zone] = append(byZone[m.Zone], m)
		default:
			replicas = max(0, replicas-1)
		}
	}
	// What does not divide evenly stays where it is.
	fullest := slices.SortedStableFunc(slices.Values(zones), func(a, b string) int { return len(byZone[b]) - len(byZone[a]) })
	shares = map[string]int{}
	for i, zone := range fullest {
		if shares[zone] = replicas / len(zones); i < replicas%len(zones) {
			shares[zone]++
		}
		surplus := max(0, len(byZone[zone])-shares[zone])
		movable, _ := split(byZone[zone], func(m *member) bool { return !m.created.After(until) })
		leavesAnyway := func(m *member) int { return slices.Index([]bool{!m.replaceAt.IsZero(), m.outdated, true}, true) }
		slices.SortFunc(movable, func(a, b *member) int { return cmp.Or(leavesAnyway(a)-leavesAnyway(b), byAge(a, b)) })
		moving = append(moving, movable[:min(surplus, len(movable))]...)
	}
	return shares, moving
}

// rebalance makes the Machines outdated that a deployment has been asked to move, and returns the zones' new shares. It
// returns nil if none has to move.
func (sc *scope) rebalance() map[string]int {
	if sc.Rollout == nil || sc.Rollout.RebalanceAt.IsZero() || sc.before(sc.Rollout.RebalanceAt) || len(sc.options.zones) == 0 {
		return nil
	}
	shares, moving := unbalanced(sc.members, sc.options.zones, sc.replicas(), sc.Rollout.RebalanceAt)
	for _, m := range moving {
		m.unbalanced, m.outdated = !m.outdated, true
	}
	if sc.balanced = len(moving) == 0; sc.balanced {
		return nil
	}
	return shares
}
