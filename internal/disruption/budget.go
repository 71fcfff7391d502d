package disruption

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Pool is a set or a deployment, as its controller sees it.
type Pool struct {
	Replicas int
	Members  []Member
	// Budgeted is false for a set, which has no budgets for what is asked by name.
	Budgeted                 bool
	MaxSurge, MaxUnavailable int
	// Room is how many more instances the surge allows.
	Room     int
	Creation Creation
	// Closed is why no rollout may start: a pause or a window.
	Closed *Wait
	// Holdback, unless it is nil, is why no more than Starts replacements may start.
	Holdback *Wait
	Starts   int
	// Unproven counts the Machines that may have been created for the replace subresource, and are not available.
	Unproven int
	// Replacing is true if voluntary replacements were under way before, and Stalled if they are past their deadline.
	Replacing, Stalled bool
}

// Member is a Machine of a pool.
type Member struct {
	Machine *v1beta1.Machine
	// Lost Machines are of no more use, and Deleting ones on their way out.
	Lost, Deleting      bool
	Available, Outdated bool
	// Starting Machines have not had the time to be available, and Stuck ones among them wait for room in the cloud.
	Starting, Stuck bool
}

// budget is a pool's account during one decision.
type budget struct {
	*Pool
	namespace string
	members   map[types.UID]*Member
	// free is shared by the pools of a namespace.
	free Amounts

	living, available int
	// counted are the Machines that count towards the floor. An old one counts as if it were available, and a new
	// one only if it is. So when all ten Nodes of a pool become unreachable in mid-rollout, with a floor of 9, one is
	// deleted and not ten; the next is deleted once a new one is up.
	counted int
	old     map[types.UID]bool
	// surged counts the voluntary replacements whose new Machine exists, and held those of them that a pod holds up.
	surged, held, draining, starting, stuck int
	room, starts                            int
	rolling                                 bool
	// spare counts, by zone, the replacements whose own Machines cannot use them yet.
	spare map[string]int
}

func (d *decision) newBudget(f *Filing) *budget {
	p := f.Pool
	b := &budget{
		Pool: p, namespace: f.Key.Namespace, members: make(map[types.UID]*Member, len(p.Members)), old: map[types.UID]bool{}, spare: map[string]int{},
		room: p.Room, starts: p.Starts, rolling: p.Replacing,
	}
	if len(d.free[f.Key.Namespace]) == 0 {
		d.free[f.Key.Namespace] = maps.Clone(p.Creation.Free)
	}
	b.free = d.free[f.Key.Namespace]
	for _, r := range f.Requests {
		b.old[r.Machine.UID] = r.Covered || r.voluntary() || r.Cause == v1beta1.DisruptionReplace
	}
	for i := range p.Members {
		m := &p.Members[i]
		b.members[m.Machine.UID] = m
		b.rolling = b.rolling || m.Outdated
		switch {
		case m.Deleting || d.leaving(m.Machine):
			b.free.credit(m.Machine)
			b.draining += count(m.Outdated)
		case !m.Lost:
			b.tally(m, 1)
		}
	}
	b.room -= b.missing()
	b.free.add(p.Creation.Need, -b.missing())
	for _, r := range f.Requests {
		switch {
		case d.leaving(r.Machine):
		case r.Started:
			b.surge(r)
		case r.Covered && r.voluntary():
			b.surged++
			b.held += count(r.Machine.Status.DoNotDisruptSince != nil)
		}
	}
	return b
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}

func (b *budget) tally(m *Member, sign int) {
	old := b.old[m.Machine.UID]
	b.living += sign
	b.available += sign * count(m.Available)
	b.counted += sign * count(m.Available || m.Outdated || old)
	b.starting += sign * count(m.Starting && !old)
	b.stuck += sign * count(m.Stuck && !old)
}

func (b *budget) missing() int { return max(0, b.Replicas-b.living) }

// replacing counts voluntary replacements. One lasts while its new Machine is there beside the old one, while the
// old one is being deleted, and while the pool is short because the old one was deleted first.
func (b *budget) replacing() int { return b.underWay(b.surged, b.missing(), b.starting) }

func (b *budget) underWay(surged, missing, starting int) int {
	if !b.rolling {
		return 0
	}
	return surged + max(b.draining, min(missing+max(0, starting-surged), b.MaxUnavailable))
}

// slots is what the pool uses of the fleet's limit. Replacements that cannot move use none, or one tenant's quota,
// pods or broken template would stop every other pool.
func (b *budget) slots() int {
	if !b.Budgeted {
		return 0
	}
	missing := b.missing()
	if b.Creation.Refused != nil || b.Creation.Full() != nil {
		missing = 0
	}
	slots := b.underWay(max(0, b.surged-b.stuck-b.held), missing, b.starting-b.stuck)
	if b.Stalled {
		return min(slots, max(0, b.Replicas-b.available))
	}
	return slots
}

// surge debits the creation of a Machine's replacement.
func (b *budget) surge(r *Request) {
	b.living++
	b.starting++
	b.room--
	b.free.add(b.Creation.NeedFor(r.Machine), -1)
	if r.voluntary() {
		b.surged++
		b.starts--
	}
}

// remove debits a deletion, and the creation that follows if the pool is short then.
func (b *budget) remove(m *Member, r *Request, covered bool) {
	if m.Lost {
		return
	}
	missing := b.missing()
	b.tally(m, -1)
	b.draining += count(m.Outdated)
	b.surged -= count(covered && r.voluntary())
	b.held -= count(covered && r.voluntary() && r.Machine.Status.DoNotDisruptSince != nil)
	if b.missing() > missing {
		b.room--
		b.starts--
		b.free.credit(m.Machine)
		b.free.add(b.Creation.NeedFor(m.Machine), -1)
	}
}

// spares reports whether the pool keeps a floor without a Machine.
func (b *budget) spares(m *Member, floor int) bool {
	return b.counted > floor && (!m.Available || b.available > floor)
}

// full returns why the pool has no room for the replacement of a Machine beside it, or nil.
func (b *budget) full(m *Member) *Wait {
	if b.Creation.Crowded == nil && !b.free.Fits(b.Creation.NeedFor(m.Machine), nil) {
		return b.Creation.OverQuota
	}
	return b.Creation.Crowded
}

// closed returns why a request's replacement may not start, or nil.
func (b *budget) closed(r *Request) *Wait {
	switch {
	case b.Closed != nil && r.voluntary() && r.Cause != v1beta1.DisruptionOverduePatch:
		return b.Closed
	case b.Creation.Refused != nil:
		return cannotCreate(b.Creation.Refused)
	case b.Holdback != nil && r.voluntary() && b.starts <= 0:
		return b.Holdback
	}
	return nil
}

var waitsForReplacement = &Wait{v1beta1.ReasonWaitingForReplacement, "its pool cannot spare it until a new Machine is available; the pool's conditions say how those are doing"}

// finish decides about a Machine in whose place the pool has another.
func (b *budget) finish(m *Member, r *Request) *Wait {
	floor := b.Replicas
	if b.closed(r) == nil && b.Creation.Crowded == nil && (r.Cause != v1beta1.DisruptionResize || b.Closed == nil) {
		floor -= b.MaxUnavailable
	}
	if r.Cause == v1beta1.DisruptionReplace && (!b.Budgeted || b.MaxSurge > 0) {
		// Whoever asks for it is promised the new Machine first, whatever else is wrong with the pool.
		if !b.Budgeted && b.Creation.Refused == nil {
			floor = 0
		}
		if b.living-b.Replicas > b.Unproven && (!m.Available || b.available > floor) {
			return nil
		}
		return waitsForReplacement
	}
	if overdue := r.Cause == v1beta1.DisruptionOverduePatch; b.Creation.Crowded != nil && b.Creation.Refused == nil && (overdue || b.closed(r) == nil) {
		// Its replacement waits for what it holds.
		floor = b.Replicas - max(b.MaxUnavailable, count(overdue))
	}
	if b.spares(m, floor) {
		return nil
	}
	return waitsForReplacement
}

// start decides how the replacement of a Machine could begin: Granted if the Machine can go first.
func (b *budget) start(m *Member, r *Request) (Verdict, *Wait) {
	if wait := b.closed(r); wait != nil {
		return Waits, wait
	}
	full, unavailable := b.full(m), b.MaxUnavailable
	switch {
	case r.Cause == v1beta1.DisruptionReplace && (!b.Budgeted || b.MaxSurge > 0):
		unavailable = 0
	case r.Cause == v1beta1.DisruptionOverduePatch && full != nil && b.draining == 0:
		unavailable = max(unavailable, 1)
	}
	fits := b.free.Fits(b.Creation.NeedFor(m.Machine), m.Machine)
	switch {
	case unavailable > 0 && fits && b.spares(m, b.Replicas-unavailable):
		return Granted, nil
	case full == nil && (b.room > 0 || (!b.Budgeted && !r.voluntary())):
		return SurgeFirst, waitsForReplacement
	case full != nil && (b.replacing() == 0 || !fits):
		return Waits, cannotCreate(full)
	}
	return Waits, waitsForReplacement
}
