package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// drainShare is the share of a pool's machines that consolidation drains at once. It is at least one.
	drainShare = 0.05
	// loadDip is the share by which a pool's load may fall without restarting the wait for consolidation.
	loadDip = 0.1
	// forgiven is how many consolidations may be given up, without any saving between them, before drains pause.
	forgiven = 2
	// searchBudget is how many moves one decision packs or rehearses before it leaves further pools to the next.
	searchBudget = 150
)

func (s *shrinking) consolidates(pool *poolPlan) bool {
	return s.Policy.Consolidation == v1beta1.AutoscalerEnabled || (s.Policy.Consolidation == "" && pool.sizes > 1)
}

func (pool *poolPlan) drainsAtOnce() int {
	return min(max(1, int(drainShare*float64(pool.Replicas))), maxRemovals)
}

// awaitsMachines reports whether any of a pool's replicas is not there for pods yet.
func (pool *poolPlan) awaitsMachines() bool {
	arrived := 0
	for _, m := range pool.members {
		if !m.Leaving && m.NodeName != "" && !m.coming && !m.Warming {
			arrived++
		}
	}
	return arrived < pool.Replicas
}

// consolidate looks for a move in each pool, and begins the first that is due. A pool whose clock runs is looked at
// every time. The search of the others is a round that may take several decisions.
func (s *shrinking) consolidate(settled map[*poolPlan][]candidate) {
	work, unfinished := 0, false
	for _, pool := range s.pools {
		h := pool.history
		switch {
		case !pool.Autoscaled || len(pool.open) == 0 || h.searched:
		case len(pool.Consolidating) > 0 || s.resizes(pool) || s.draining[pool] || s.removed[pool] > 0 || pool.awaitsMachines():
		case s.decision.Consolidation != nil || (work >= searchBudget && h.worthSince.IsZero()):
			unfinished = true
		default:
			search := s.newSearch(pool, settled[pool])
			best, roundOver := search.run()
			if work, h.searched = work+search.work, roundOver; best != nil || roundOver {
				s.propose(search, best)
			} else {
				unfinished = true
			}
		}
	}
	if unfinished {
		s.before(s.Now.Add(time.Second))
		return
	}
	for _, pool := range s.pools {
		pool.history.searched = false
	}
}

// propose keeps the pool's clock, and begins the move once that has run out.
func (s *shrinking) propose(search *search, best *move) {
	pool, h := search.pool, search.pool.history
	if best == nil {
		h.worthSince, h.firstBegan, s.decision.Savings[pool.Pool] = time.Time{}, time.Time{}, 0
		return
	}
	if s.decision.Savings[pool.Pool] = 0; pool.priced {
		s.decision.Savings[pool.Pool] = search.estimate(best)
	}
	if h.load = max(h.load, search.load); h.worthSince.IsZero() || search.load < (1-loadDip)*h.load {
		h.worthSince, h.firstBegan, h.load = s.Now, time.Time{}, search.load
	}
	if !s.consolidates(pool) {
		return
	}
	if pool.Unsettled != "" {
		s.poolEvent(pool, v1beta1.ReasonNotConsolidated, "The pool could cost less, but %s", pool.Unsettled)
		return
	}
	if wait := cmp.Or(s.againstShrinkingYet(pool, h.worthSince), s.againstDrainingYet(pool, false)); wait != "" {
		s.poolEvent(pool, v1beta1.ReasonNotConsolidated, "The pool could cost less; it will be consolidated %s", wait)
		return
	}
	h.noteCost(search.cost, search.load)
	c := &Consolidation{Resize: Resize{Pool: pool.Pool, Why: best.String()}}
	for _, t := range best.in {
		s.grow(t)
	}
	for _, out := range best.out {
		c.Machines = append(c.Machines, out.Machine)
	}
	if c.Replicas = pool.size; len(best.in) > 0 {
		c.Wanted = pool.wantedCounts()
	}
	s.decision.Consolidation = c
}

// continueConsolidation drains the next of the machines that the pool's consolidation names, if their pods still fit.
// The names are only a plan: each machine must pass the same tests as any other.
func (s *shrinking) continueConsolidation(pool *poolPlan, settled []candidate) {
	if len(pool.Consolidating) == 0 {
		return
	}
	var out []candidate
	for _, name := range pool.Consolidating {
		if i := slices.IndexFunc(settled, func(c candidate) bool { return c.Name == name }); i >= 0 && settled[i].node.Open() {
			out = append(out, settled[i])
		}
	}
	h := pool.history
	h.began = cmp.Or(h.began, s.Now)
	left := slices.ContainsFunc(pool.members, func(m *member) bool { return !m.Leaving && slices.Contains(pool.Consolidating, m.Name) })
	if !left || !pool.Autoscaled || !s.consolidates(pool) {
		s.decision.Consolidated = append(s.decision.Consolidated, pool.Pool)
		return
	}
	for _, c := range out {
		c.node.Avoided = true
	}
	failure := s.drainNext(pool, out)
	if progress := slices.MaxFunc([]time.Time{h.began, h.shrank}, time.Time.Compare); failure == "" && s.removed[pool] == 0 && !s.before(progress.Add(2*s.Policy.ProvisionTime)) {
		failure = fmt.Sprintf("it has not advanced for %s", 2*s.Policy.ProvisionTime)
	}
	if failure != "" {
		// A cloud without capacity has cost nothing, and has shown no mistake.
		if h.worthSince = s.Now; len(pool.Exhausted) == 0 {
			if h.abandoned++; h.abandoned > forgiven {
				h.regret(s.Now, "a consolidation could not be finished")
			}
		}
		s.poolEvent(pool, v1beta1.ReasonNotConsolidated, "The consolidation is given up, as %s", failure)
		s.decision.Consolidated = append(s.decision.Consolidated, pool.Pool)
		return
	}
	// Other pools' machines must not count on the same room.
	for _, c := range out {
		s.decision.Avoided = append(s.decision.Avoided, c.NodeName)
		s.reschedule(s.cluster.Drain(c.node))
	}
}

// drainNext removes the next machines, unless they must wait. It says why they never can, or returns "".
func (s *shrinking) drainNext(pool *poolPlan, out []candidate) (failure string) {
	if pool.Unsettled != "" || s.resizes(pool) || pool.awaitsMachines() || s.againstDrainingYet(pool, false) != "" {
		return ""
	}
	if len(out) == 0 {
		return "its machines are not ready"
	}
	var turn []*member
	next := out[:min(len(out), pool.drainsAtOnce())]
	if pool.Replicas-len(next) < pool.Min {
		return fmt.Sprintf("the pool keeps its minimum of %d", pool.Min)
	}
	for _, c := range next {
		if blocker := s.againstRemoving(c); blocker != "" {
			s.poolEvent(pool, v1beta1.ReasonNotConsolidated, "Node %s waits, as %s", c.NodeName, blocker)
			return ""
		}
		turn = append(turn, c.member)
	}
	if failure = s.explainStranded(s.rehearse([][]*member{turn}, nil, finalGuesses)); failure != "" {
		return failure
	}
	for _, c := range next {
		s.limits.stay(c.node.Node, -1)
		s.remove(c, v1beta1.DisruptionConsolidation, "its pods fit on fewer or cheaper machines")
	}
	return ""
}
