package disruption

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Snapshot is the fleet at one moment.
type Snapshot struct {
	Now time.Time
	// Hold is why Remuda is on hold, or empty.
	Hold string
	// Quiet is set while so many Nodes have stopped reporting that none of them is to be trusted.
	Quiet *Wait
	// InQuietZones gives the zone of each Machine for which the same holds in its zone alone.
	InQuietZones map[types.UID]string
	// Confined narrows both to some namespaces.
	Confined Confinement
	// Limit is how many voluntary replacements may be under way, and Unfiled how many each namespace has in pools
	// without a filing.
	Limit   int
	Unfiled map[string]int
	// Occupier is what the last decision returned.
	Occupier            Occupier
	DoNotDisruptTimeout time.Duration
	// Leaving holds the grants so far: Machines that are going, whatever a filing's copies of them say.
	Leaving sets.Set[types.UID]
}

// Confinement has the zones, and under "" the cluster, in which the Nodes that have stopped reporting are those of
// only a few namespaces, and names these. Anywhere else, too many such Nodes stop every namespace.
type Confinement map[string]sets.Set[string]

// Spares reports whether the silence in a zone is confined to other namespaces.
func (c Confinement) Spares(zone, namespace string) bool {
	return len(c[zone]) > 0 && !c[zone].Has(namespace)
}

// order is that in which causes get what the budgets have. Causes that share a place take turns.
var order = [][]v1beta1.DisruptionCause{
	{v1beta1.DisruptionInterruption},
	{v1beta1.DisruptionFailure, v1beta1.DisruptionRemediation},
	{v1beta1.DisruptionResize, v1beta1.DisruptionReplace},
	{v1beta1.DisruptionOverduePatch},
	{v1beta1.DisruptionRollout},
	{v1beta1.DisruptionScaleDown},
	{v1beta1.DisruptionConsolidation},
	{v1beta1.DisruptionWithdrawal},
}

// Place returns where a cause stands in the order. A lower one goes first.
func Place(cause v1beta1.DisruptionCause) int {
	return slices.IndexFunc(order, func(causes []v1beta1.DisruptionCause) bool { return slices.Contains(causes, cause) })
}

type decision struct {
	*Snapshot
	granted    map[types.UID]v1beta1.DisruptionAction
	remediated sets.Set[types.UID]
	// evicting holds the Machines with Nodes that others than the autoscaler were granted in this decision.
	evicting []types.UID
	limit    *limit
	free     map[string]Amounts
	budgets  map[*Filing]*budget
	poolOf   map[types.UID]*budget
	checks   map[string][]*checkBudget
}

// Decide answers all filings together, in their order. Each grant debits every budget that its Machine belongs to,
// whoever asked, before the next request is looked at. It changes none of its arguments.
func Decide(s *Snapshot, filings []*Filing) ([]Outcome, Occupier) {
	d := newDecision(s, filings)
	outcomes, turns := make([]Outcome, len(filings)), d.turns(filings)
	for i, f := range filings {
		outcomes[i].Answers = make([]Answer, len(f.Requests))
	}
	for _, causes := range order {
		for _, i := range turns {
			for j, r := range filings[i].Requests {
				if slices.Contains(causes, r.Cause) {
					outcomes[i].Answers[j] = d.answer(filings[i], r)
				}
			}
		}
	}
	for i, f := range filings {
		if b := d.budgets[f]; b != nil {
			outcomes[i].Replacing = b.replacing()
		}
	}
	return outcomes, d.limit.occupier(s)
}

func newDecision(s *Snapshot, filings []*Filing) *decision {
	d := &decision{
		Snapshot: s, granted: map[types.UID]v1beta1.DisruptionAction{}, remediated: sets.New[types.UID](), limit: newLimit(s),
		free: map[string]Amounts{}, budgets: map[*Filing]*budget{}, poolOf: map[types.UID]*budget{}, checks: map[string][]*checkBudget{},
	}
	for _, f := range filings {
		d.open(f)
	}
	return d
}

// turns returns the filings' indexes: first the namespace that uses the least of the fleet's limit, then the longest wait.
func (d *decision) turns(filings []*Filing) []int {
	turns := make([]int, len(filings))
	for i := range turns {
		turns[i] = i
	}
	slices.SortStableFunc(turns, func(i, j int) int {
		a, b := filings[i], filings[j]
		return cmp.Or(cmp.Compare(d.limit.used[a.Key.Namespace], d.limit.used[b.Key.Namespace]), a.Since.Compare(b.Since))
	})
	return turns
}

func (d *decision) open(f *Filing) {
	if f.Pool != nil {
		b := d.newBudget(f)
		d.budgets[f] = b
		d.limit.use(b.namespace, b.slots())
		for uid := range b.members {
			d.poolOf[uid] = b
		}
	}
	for _, check := range f.Checks {
		d.checks[f.Key.Namespace] = append(d.checks[f.Key.Namespace], d.newCheckBudget(check))
	}
}

func (d *decision) leaving(m *v1beta1.Machine) bool {
	return m.DeletionTimestamp != nil || d.Leaving.Has(m.UID) || d.granted[m.UID] == v1beta1.ActionDelete
}

func (d *decision) answer(f *Filing, r *Request) Answer {
	b := d.budgets[f]
	switch {
	case d.leaving(r.Machine), d.granted[r.Machine.UID] != "", b != nil && r.Keep > 0 && b.living <= r.Keep:
		return Answer{Verdict: Moot}
	case r.Started:
		return Answer{Verdict: SurgeFirst, Wait: waitsForReplacement}
	}
	if wait := d.forbidden(f, r); wait != nil {
		return Answer{Wait: wait}
	}
	zone := r.Machine.Spec.Zone
	covered := r.Covered || (b != nil && r.voluntary() && b.spare[zone] > 0)
	verdict, wait := d.afford(b, r, covered)
	// Pods are read only for a Machine whose turn has come, but one that is known to object says so.
	if r.PodsMatter() && r.Occupancy != nil && (verdict != Waits || wait == waitsForReplacement) {
		if objection := Objection(r, r.Occupancy, d.DoNotDisruptTimeout, d.Now); objection != nil {
			if b != nil && r.Covered {
				b.spare[zone]++
			}
			return Answer{Wait: objection}
		}
	}
	if covered && !r.Covered {
		b.spare[zone]--
	}
	if verdict == Waits {
		return Answer{Wait: wait}
	}
	d.debit(b, r, verdict, covered)
	if r.PodsMatter() && r.Occupancy == nil {
		return Answer{Verdict: NeedsPods}
	}
	return Answer{Verdict: verdict, Wait: wait}
}

// forbidden returns what holds a request back whatever its pool can spare, or nil.
func (d *decision) forbidden(f *Filing, r *Request) *Wait {
	if d.Hold != "" {
		return waitf(v1beta1.ReasonHold, "Remuda is on hold: %s", d.Hold)
	}
	remediation := r.Cause == v1beta1.DisruptionRemediation
	if wait := d.quiet(r.Machine); wait != nil && (r.voluntary() || r.byAutoscaler() || remediation) {
		return wait
	}
	if remediation {
		for _, check := range d.checks[r.Machine.Namespace] {
			if wait := check.exceeded(r.Machine); wait != nil {
				return wait
			}
		}
	}
	if r.Covered || !r.Replaces() {
		if wait := d.quorum(f.EtcdVotes, r); wait != nil {
			return wait
		}
	}
	return cmp.Or(r.Blocker, d.irreplaceable(r), d.homeless(f, r))
}

// quiet returns why the silence of Nodes around a Machine is not to be trusted, or nil.
func (d *decision) quiet(m *v1beta1.Machine) *Wait {
	if d.Quiet != nil && !d.Confined.Spares("", m.Namespace) {
		return d.Quiet
	}
	if zone := d.InQuietZones[m.UID]; zone != "" && !d.Confined.Spares(zone, m.Namespace) {
		return waitf(v1beta1.ReasonRemediationStopped, "too many Nodes in zone %s have stopped reporting; the wait ends when they report again, or FleetConfig's spec.remediation.maxQuietNodes is raised", zone)
	}
	return nil
}

// homeless returns why a Machine's pods may find no other Node, or nil. The asker has placed the pods of all its
// requests together, on Nodes that stay for all it knew. A grant to anyone else may have taken one of those, or its room.
func (d *decision) homeless(f *Filing, r *Request) *Wait {
	if !r.byAutoscaler() {
		return nil
	}
	if r.Unplaced != "" {
		return waitf(v1beta1.ReasonNoRoomForPods, "%s would fit on no other Node; the wait ends when there is room for it", r.Unplaced)
	}
	unexpected := func(uid types.UID) bool { return !f.KnownLeaving.Has(uid) }
	if r.Displaces && (slices.ContainsFunc(d.evicting, unexpected) || slices.ContainsFunc(d.Leaving.UnsortedList(), unexpected)) {
		return waitf(v1beta1.ReasonNoRoomForPods, "another Machine is about to be drained; the autoscaler then looks for room for its pods again")
	}
	return nil
}

// afford asks the budgets of the filing's pool, which is nil if it has none, and the fleet's limit.
func (d *decision) afford(b *budget, r *Request, covered bool) (Verdict, *Wait) {
	switch {
	case b == nil && r.Cause == v1beta1.DisruptionConsolidation && !d.limit.admit(r.Machine.Namespace):
		return Waits, d.limitReached()
	case !covered && r.Replaces() && b == nil:
		return SurgeFirst, waitsForReplacement
	case b == nil, !covered && !r.Replaces():
		return Granted, nil
	}
	m := b.members[r.Machine.UID]
	if covered {
		if wait := b.finish(m, r); wait != nil {
			return Waits, wait
		}
		return Granted, nil
	}
	verdict, wait := b.start(m, r)
	if verdict == Waits || !r.voluntary() || r.Cause == v1beta1.DisruptionOverduePatch || d.limit.admit(b.namespace) {
		return verdict, wait
	}
	if b.slots() > 0 {
		return Waits, waitsForReplacement
	}
	return Waits, d.limitReached()
}

func (d *decision) limitReached() *Wait {
	return waitf(v1beta1.ReasonDisruptionLimit, "FleetConfig's spec.disruption.maxConcurrent allows %d replacements at once, and leaves none for this pool", d.Limit)
}

func (d *decision) debit(own *budget, r *Request, verdict Verdict, covered bool) {
	uid := r.Machine.UID
	if b := cmp.Or(own, d.poolOf[uid]); b != nil {
		d.limit.use(b.namespace, -b.slots())
		if verdict == SurgeFirst {
			b.surge(r)
		} else if m := b.members[uid]; m != nil && r.Action == v1beta1.ActionDelete {
			b.remove(m, r, covered)
		} else if m != nil {
			b.available -= count(m.Available)
		}
		d.limit.use(b.namespace, b.slots())
	}
	if verdict != Granted {
		return
	}
	d.granted[uid] = r.Action
	d.limit.use(r.Machine.Namespace, count(own == nil && r.Cause == v1beta1.DisruptionConsolidation))
	if r.Cause == v1beta1.DisruptionRemediation {
		d.remediated.Insert(uid)
	}
	if !r.byAutoscaler() && r.Machine.Status.NodeRef != nil {
		d.evicting = append(d.evicting, uid)
	}
	for _, check := range d.checks[r.Machine.Namespace] {
		if check.Selected.Has(uid) {
			check.unhealthy[uid] = r.Machine
		}
	}
}
