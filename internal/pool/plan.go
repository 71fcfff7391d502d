package pool

import (
	"math"
	"slices"
)

// planner divides a pool's living Machines into those that stay and those that leave. Machines are
// created until replicas of them stay, and those that leave are deleted as the budgets allow.
type planner struct {
	snapshot
	plan

	staying []*member
	// requested leave because someone asked for their replacement, and retiring because they are outdated.
	requested, retiring []*member
	// failed is the Machine that failed before it joined, and is kept to be looked at.
	failed *member
}

// decide returns what a pool does next.
func decide(s snapshot) plan {
	p := planner{snapshot: s}
	p.dropLost()
	p.takeRequested()
	starts := p.takeRetiring()
	p.shrink()

	forced := len(p.delete)
	p.deleteRequested()
	p.deleteRetiring()
	voluntary := len(p.delete) - forced
	p.trimSurge()
	p.grow()

	p.replacing += min(starts, len(p.create)+voluntary)
	return p.plan
}

// dropLost deletes what is of no use, whatever the budgets: it serves nothing, or is about to stop.
func (p *planner) dropLost() {
	_, capacityElsewhere := p.candidates()
	for _, m := range p.members {
		switch {
		case m.deleting:
		case m.failedBeforeJoin && p.backoff != nil && (p.failed == nil || byAge(p.failed, m) < 0):
			if p.failed != nil {
				p.delete = append(p.delete, p.failed)
			}
			p.failed = m
		case m.lost, m.noCapacity && capacityElsewhere:
			p.delete = append(p.delete, m)
		default:
			p.staying = append(p.staying, m)
		}
	}
}

// takeRequested starts no replacement while the account cannot build, but keeps those that it has begun.
func (p *planner) takeRequested() {
	p.requested, p.staying = split(p.staying, func(m *member) bool { return !m.replaceAt.IsZero() })
	if !p.canCreate {
		begun := min(len(p.requested), max(0, p.living()-p.replicas))
		p.requested, p.staying = p.requested[:begun], append(p.staying, p.requested[begun:]...)
	}
}

func (p *planner) mayStart() bool {
	return p.rollout != nil && p.rollout.Rolling && p.rollout.Open && p.canCreate
}

// takeRetiring picks the outdated Machines that leave, and returns how many of them start doing so
// now. Those beyond replicas leave even while the rollout is closed: their replacements have
// started, or the pool is shrinking.
func (p *planner) takeRetiring() (starts int) {
	if p.rollout == nil || !p.rollout.Rolling {
		return 0
	}
	outdated := count(p.staying, func(m *member) bool { return m.outdated })
	surplus := min(outdated, max(0, len(p.staying)-p.replicas))
	p.replacing = p.underWay(outdated, surplus)
	if p.mayStart() {
		starts = min(outdated-surplus, max(0, p.allowance-p.replacing))
	}
	p.retiring, p.staying = p.pick(p.staying, surplus+starts, func(m *member) bool {
		return m.outdated || (m.annotated && surplus > 0)
	})
	return starts
}

// underWay counts voluntary replacements. One is under way while its new Machine is there beside the
// old one, while the old one is being deleted, and while the pool is short because the old one was deleted first.
func (p *planner) underWay(outdated, surplus int) int {
	draining := count(p.members, func(m *member) bool { return m.deleting && m.outdated })
	if outdated+draining == 0 && !p.rollout.Replacing {
		return 0
	}
	short := max(0, p.replicas-p.living()) + max(0, count(p.staying, isStarting)-surplus)
	return surplus + max(draining, min(short, p.rollout.MaxUnavailable))
}

func (p *planner) living() int { return len(p.staying) + len(p.requested) + len(p.retiring) }

func (p *planner) available() int {
	return count(p.staying, isAvailable) + count(p.requested, isAvailable) + count(p.retiring, isAvailable)
}

func (p *planner) shrink() {
	var excess []*member
	excess, p.staying = p.pick(p.staying, len(p.staying)-p.replicas, func(*member) bool { return true })
	p.delete = append(p.delete, excess...)
}

// deleteRequested deletes one requested Machine for each replacement that has come up. A deployment
// that has no surge can only delete first.
func (p *planner) deleteRequested() {
	if len(p.requested) == 0 {
		return
	}
	floor := 0
	if p.rollout != nil {
		floor = p.replicas - p.rollout.MaxUnavailable
	}
	if !p.canCreate {
		floor = p.replicas
	}
	first := slices.MinFunc(p.requested, func(a, b *member) int { return a.replaceAt.Compare(b.replaceAt) }).replaceAt
	unproven := count(p.staying, func(m *member) bool { return !m.available && !m.created.Before(first) })
	limit := p.living() - p.replicas - unproven
	if p.rollout != nil && p.rollout.MaxSurge == 0 {
		limit = p.spare(floor)
	}
	p.requested = p.deleteWithin(p.requested, limit, floor)
}

func (p *planner) deleteRetiring() {
	if len(p.retiring) == 0 {
		return
	}
	floor := p.replicas
	if p.mayStart() {
		floor -= p.rollout.MaxUnavailable
	}
	p.retiring = p.deleteWithin(p.retiring, p.spare(floor), floor)
}

// spare is how many old Machines may be deleted. An old one counts as if it were available, and a new one
// only if it is. So when all ten Nodes of a pool become unreachable in mid-rollout, with a floor of 9, one is
// deleted and not ten; the next is deleted once a new one is up.
func (p *planner) spare(floor int) int {
	return len(p.requested) + len(p.retiring) + count(p.staying, func(m *member) bool { return m.available || m.outdated }) - floor
}

// deleteWithin deletes up to limit Machines, keeps at least floor available, and returns the others.
func (p *planner) deleteWithin(leaving []*member, limit, floor int) (left []*member) {
	available := p.available()
	for _, m := range leaving {
		if limit <= 0 || (m.available && available <= floor) {
			left = append(left, m)
			continue
		}
		p.delete = append(p.delete, m)
		limit--
		if m.available {
			available--
		}
	}
	return left
}

// trimSurge lets a deployment shrink although its new Machines are not available, so that the old
// ones have to stay.
func (p *planner) trimSurge() {
	if p.rollout == nil {
		return
	}
	surge := p.rollout.MaxSurge
	if !p.mayStart() && len(p.requested) == 0 {
		surge = min(surge, count(p.staying, isStarting))
	}
	var excess []*member
	excess, p.staying = p.pick(p.staying, p.living()-p.replicas-surge, func(m *member) bool { return !m.available })
	p.delete = append(p.delete, excess...)
}

func (p *planner) grow() {
	wanted := max(0, p.replicas-len(p.staying))
	allowed := wanted
	if p.backoff != nil {
		allowed = 0
		if p.backoff.probe {
			allowed = min(1, wanted)
		}
	}
	surge := p.surge()
	// The failed Machine takes up a place, and gives it up only if the pool has no other.
	if p.failed != nil && (allowed == wanted || allowed > surge) {
		p.delete = append(p.delete, p.failed)
	}
	p.create = p.place(min(allowed, surge))
	p.lacking = wanted - len(p.create)
}

// surge is how many more instances the surge allows. Those that are being deleted, or that this plan
// deletes, are still in the cloud.
func (p *planner) surge() int {
	if p.rollout == nil {
		return math.MaxInt
	}
	return max(0, p.replicas+p.rollout.MaxSurge-count(p.members, func(m *member) bool { return !m.gone }))
}
