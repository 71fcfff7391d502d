package pool

import (
	"cmp"
	"math"
	"slices"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// planner says which of a pool's Machines should leave, and once the gate has said which of them may, what to create.
type planner struct {
	snapshot
	plan

	// staying are the living Machines that nothing is asked about, and leaving those that something is.
	staying []*member
	leaving []departure
	// failed is the Machine that failed before it joined, and is kept to be looked at.
	failed *member
	// homes is how many of the replicas belong in each zone.
	homes map[string]int
	// shares is how many of them have each size in each zone.
	shares map[placement]int
}

// departure is a request that the pool files.
type departure struct {
	*member
	cause   v1beta1.DisruptionCause
	message string
	// useless Machines do not count as the pool's while they wait.
	useless bool
	// covered and keep are those of disruption.Request.
	covered bool
	keep    int
}

// choose returns a planner that knows which Machines should leave.
func choose(s snapshot) *planner {
	p := &planner{snapshot: s}
	p.dropLost()
	p.findHomes(p.staying)
	p.takeRequested()
	p.takeSurplus()
	p.shrink()
	p.trimSurge()
	p.takeOutdated()
	p.dropFailed()
	return p
}

func (p *planner) leave(members []*member, as departure) {
	for _, as.member = range members {
		p.leaving = append(p.leaving, as)
	}
}

// dropLost asks for what is of no use, and so needs no budget: it serves nothing, or is about to stop.
func (p *planner) dropLost() {
	useful, _ := split(p.members, func(m *member) bool { return !m.deleting && !m.lost })
	present := tallyOf(useful)
	drop := func(m *member, cause v1beta1.DisruptionCause, message string) {
		p.leaving = append(p.leaving, departure{member: m, cause: cause, message: message, useless: true})
	}
	for _, m := range p.members {
		switch failure := m.machine.Status.FailureReason; {
		case m.deleting:
		case m.failedBeforeJoin && p.backoff != nil && (p.failed == nil || byAge(p.failed, m) < 0):
			if p.failed != nil {
				drop(p.failed, v1beta1.DisruptionFailure, p.failed.machine.Status.FailureReason)
			}
			p.failed = m
		case m.lost && m.named:
			drop(m, v1beta1.DisruptionResize, "it was named to the remove subresource")
		case m.lost && m.interrupted:
			drop(m, v1beta1.DisruptionInterruption, "the cloud is taking the instance back")
		case m.discarded:
			drop(m, v1beta1.DisruptionWithdrawal, "it is not usable, and its pool has given up what it was made from")
		case m.lost:
			drop(m, v1beta1.DisruptionFailure, failure)
		case m.noCapacity && p.movesOn(m, present):
			drop(m, v1beta1.DisruptionWithdrawal, "its zone or size has no capacity")
		case m.untouched && p.canCreate && m.Zone != "" && !slices.Contains(p.zones, m.Zone) && !m.outdated:
			drop(m, v1beta1.DisruptionWithdrawal, "its zone was cordoned, or its account became unavailable, before it had an instance")
		case m.stuck && m.outdated && m.machine.Spec.ProviderID == "" && p.mayStart():
			drop(m, v1beta1.DisruptionWithdrawal, "it became outdated before it had an instance")
		default:
			p.staying = append(p.staying, m)
		}
	}
}

func (p *planner) mayStart() bool {
	return p.rollout != nil && p.rollout.Rolling && p.rollout.Closed == nil && p.canCreate
}

// due reports whether a Machine is to be replaced without anyone having named it.
func (p *planner) due(m *member) bool {
	return m.overdue || (m.outdated && p.rollout != nil && p.rollout.Rolling)
}

func (p *planner) takeRequested() {
	surplus := len(p.staying) - p.replicas
	var requested []*member
	requested, p.staying = split(p.staying, func(m *member) bool { return !m.replaceAt.IsZero() })
	covered, waiting := p.pick(requested, surplus, everyMember, p.beyondHomes(requested, p.staying))
	asked := departure{cause: v1beta1.DisruptionReplace, message: "it was named to the replace subresource", covered: true}
	p.leave(covered, asked)
	slices.SortFunc(waiting, func(a, b *member) int { return cmp.Or(a.replaceAt.Compare(b.replaceAt), byAge(a, b)) })
	asked.covered = false
	p.leave(waiting, asked)
}

// takeSurplus picks the outdated Machines beyond replicas. They leave even while the rollout is closed: their
// replacements have started, or the pool is shrinking.
func (p *planner) takeSurplus() {
	due := count(p.staying, p.due)
	surplus := min(due, max(0, len(p.staying)-p.replicas))
	surged := min(surplus, len(p.staying)-due, p.budgets().MaxSurge)
	var picked []*member
	picked, p.staying = p.pick(p.staying, surplus-surged, func(m *member) bool { return p.due(m) || m.annotated || m.drained }, perZone(p.staying))
	p.leave(picked, departure{cause: v1beta1.DisruptionResize, message: lowered, covered: true})

	p.findHomes(p.living())
	picked, p.staying = p.pick(p.staying, surged, func(m *member) bool { return p.due(m) || m.annotated }, p.beyondHomes(p.staying))
	for _, m := range picked {
		p.replace(m, true)
	}
}

const lowered = "the pool has more Machines than replicas"

func (p *planner) replace(m *member, covered bool) {
	as := departure{member: m, cause: v1beta1.DisruptionRollout, message: "it is outdated", covered: covered}
	switch {
	case covered && m.annotated:
		as.cause, as.message = v1beta1.DisruptionResize, "it has the annotation "+v1beta1.DeleteMachineAnnotation
	case m.unbalanced:
		as.message = "its zone has more than its share, and spec.rebalanceAt asks for an even spread"
	case m.overdue:
		as.cause, as.message = v1beta1.DisruptionOverduePatch, "it has drifted, and an administrator's deadline is near or has passed"
	}
	p.leaving = append(p.leaving, as)
}

func (p *planner) shrink() {
	var excess []*member
	excess, p.staying = p.pick(p.staying, len(p.staying)-p.replicas, everyMember, perZone(p.staying))
	p.leave(excess, departure{cause: v1beta1.DisruptionResize, message: lowered, keep: p.replicas})
	p.findHomes(p.living())
}

// living returns the Machines that are of use, apart from those that leave because the pool shrinks.
func (p *planner) living() []*member {
	living := slices.Clone(p.staying)
	for _, d := range p.leaving {
		if !d.useless && d.cause != v1beta1.DisruptionResize {
			living = append(living, d.member)
		}
	}
	return living
}

// trimSurge lets a deployment shrink although its new Machines are not available, so that the old ones have to stay.
// The gate looks at these last, when it knows how many of the old ones go.
func (p *planner) trimSurge() {
	if p.rollout == nil {
		return
	}
	surge, covered, wanted := p.rollout.MaxSurge, 0, p.mayStart()
	for _, d := range p.leaving {
		wanted = wanted || d.cause == v1beta1.DisruptionReplace || d.cause == v1beta1.DisruptionOverduePatch
		if d.covered {
			covered++
		}
	}
	if !wanted {
		surge = min(surge, count(p.staying, func(m *member) bool { return m.starting || m.unknown }))
	}
	var excess []*member
	excess, p.staying = p.pick(p.staying, covered-surge, func(m *member) bool { return !m.available }, perZone(p.staying))
	p.leave(excess, departure{cause: v1beta1.DisruptionWithdrawal, message: "it is not available, and the pool has no room for it", keep: p.replicas + surge})
}

func (p *planner) takeOutdated() {
	var due []*member
	due, p.staying = p.pick(p.staying, count(p.staying, p.due), p.due, perZone(p.staying))
	for _, m := range due {
		p.replace(m, false)
	}
}

// dropFailed gives up the Machine that is kept to be looked at, if it is not missed or the pool has no other place.
func (p *planner) dropFailed() {
	if p.failed == nil {
		return
	}
	wanted := max(0, p.replicas-len(p.living())) + p.waitingToStart()
	if allowed := p.allowed(wanted); allowed == wanted || allowed > p.surge() {
		p.leave([]*member{p.failed}, departure{cause: v1beta1.DisruptionFailure, message: p.failed.machine.Status.FailureReason, useless: true})
	}
}

// waitingToStart counts the Machines whose replacements the pool would create if it could.
func (p *planner) waitingToStart() (n int) {
	for _, d := range p.leaving {
		if !d.covered && ((d.cause == v1beta1.DisruptionRollout && p.mayStart()) ||
			((d.cause == v1beta1.DisruptionReplace || d.cause == v1beta1.DisruptionOverduePatch) && p.canCreate)) {
			n++
		}
	}
	return n
}

// allowed is how many of some new Machines the back-off allows.
func (p *planner) allowed(wanted int) int {
	switch {
	case p.backoff == nil:
		return wanted
	case p.backoff.probe:
		return min(1, wanted)
	}
	return 0
}

// grow completes the plan. The answers are in the order of p.leaving, and may end before it does.
func (p *planner) grow(outcome *disruption.Outcome) plan {
	staying, present := tallyOf(p.staying), tallyOf(p.staying)
	living := len(p.staying)
	for i, d := range p.leaving {
		verdict := disruption.Waits
		if i < len(outcome.Answers) {
			verdict = outcome.Answers[i].Verdict
		}
		switch {
		case verdict == disruption.Granted:
			p.delete = append(p.delete, d.member)
		case d.useless:
		default:
			living++
			present.add(d.placement, 1)
			if verdict == disruption.SurgeFirst {
				p.surged = append(p.surged, d.member)
			} else if !d.covered {
				staying.add(d.placement, 1)
			}
		}
	}
	p.missing = max(0, p.replicas-living)
	wanted := p.missing + len(p.surged)
	p.create = p.place(min(p.allowed(wanted), p.surge()), staying, present)
	p.giveHomes(present)
	p.lacking = max(wanted, max(0, p.replicas-len(p.living()))+p.waitingToStart()) - len(p.create)
	p.replacing = outcome.Replacing
	return p.plan
}

// budgets returns a deployment's. A set replaces what is overdue as a deployment with the default budgets would.
func (p *planner) budgets() *Rollout { return cmp.Or(p.rollout, &Rollout{MaxSurge: 1}) }

// surge is how many more instances the pool may create.
func (p *planner) surge() int {
	if p.rollout == nil {
		return math.MaxInt
	}
	return p.room()
}

// room is how many more instances maxSurge allows. Those that are being deleted are still in the cloud.
func (p *planner) room() int {
	return max(0, p.replicas+p.budgets().MaxSurge-count(p.members, func(m *member) bool { return !m.gone }))
}
