package disruption

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type causes = []v1beta1.DisruptionCause

// The columns of the gate's table.
var (
	rollouts    = causes{v1beta1.DisruptionRollout, v1beta1.DisruptionConsolidation}
	overdue     = causes{v1beta1.DisruptionOverduePatch}
	scaleDown   = causes{v1beta1.DisruptionScaleDown}
	remediation = causes{v1beta1.DisruptionRemediation}
	replace     = causes{v1beta1.DisruptionReplace}
	everyCause  = slices.Concat(rollouts, overdue, scaleDown, remediation, replace, causes{v1beta1.DisruptionResize, v1beta1.DisruptionInterruption})
)

// rule is a row of the table. While it holds, the causes that it lists wait. Every other cause must be seen to go.
type rule struct {
	name  string
	waits causes
	holds func(*modelFleet, *modelMachine, *Request, Verdict) bool
}

var rules = []rule{
	{"hold", everyCause, func(f *modelFleet, _ *modelMachine, _ *Request, _ Verdict) bool { return f.Hold != "" }},
	{"no replacement", slices.Concat(rollouts, overdue, remediation, replace), func(_ *modelFleet, m *modelMachine, r *Request, _ Verdict) bool {
		p := m.pool
		needsNone := r.Covered || r.Action != v1beta1.ActionDelete || (r.Cause == v1beta1.DisruptionRemediation && m.Status.InstanceState == v1beta1.InstanceStopped)
		return !needsNone && (p.refused || (p.quota >= 0 && p.living() > p.quota))
	}},
	{"replacement not available", slices.Concat(rollouts, overdue, replace), func(_ *modelFleet, m *modelMachine, r *Request, verdict Verdict) bool {
		unavailable := max(m.pool.unavailable, count(r.Cause == v1beta1.DisruptionOverduePatch && m.pool.quota >= 0))
		return verdict != SurgeFirst && m.available() && m.pool.count((*modelMachine).available) <= m.pool.replicas-unavailable
	}},
	{"canary", slices.Concat(rollouts, overdue), func(_ *modelFleet, m *modelMachine, r *Request, _ Verdict) bool { return m.pool.canary && !r.Covered }},
	{"quiet", slices.Concat(rollouts, overdue, scaleDown, remediation), func(f *modelFleet, _ *modelMachine, _ *Request, _ Verdict) bool { return f.Quiet != nil }},
	{"quiet zone", slices.Concat(rollouts, overdue, scaleDown, remediation), func(f *modelFleet, m *modelMachine, _ *Request, _ Verdict) bool {
		return f.InQuietZones[m.UID] != ""
	}},
	{"maxUnhealthy", remediation, func(_ *modelFleet, m *modelMachine, _ *Request, _ Verdict) bool {
		return m.pool.count(func(other *modelMachine) bool { return other == m || other.unhealthy || other.leaves }) > m.pool.maxUnhealthy
	}},
	{"do not disrupt", slices.Concat(rollouts, scaleDown), func(f *modelFleet, m *modelMachine, r *Request, _ Verdict) bool {
		since := m.Status.DoNotDisruptSince
		return m.objects && (r.byAutoscaler() || since == nil || f.Now.Sub(since.Time) < f.DoNotDisruptTimeout)
	}},
	{"no room for pods", append(causes{v1beta1.DisruptionConsolidation}, scaleDown...), func(_ *modelFleet, m *modelMachine, _ *Request, _ Verdict) bool { return m.unplaced }},
	{"window", rollouts, func(_ *modelFleet, m *modelMachine, r *Request, _ Verdict) bool { return m.pool.closed && !r.Covered }},
	{"fleet's limit", rollouts, func(f *modelFleet, _ *modelMachine, r *Request, _ Verdict) bool {
		draining := 0
		for _, p := range f.pools {
			draining += p.count(func(m *modelMachine) bool { return m.leaves && m.outdated() })
		}
		return !r.Covered && draining >= f.Limit
	}},
}

// round decides once, and checks each answer against the fleet as the answers before it have left it.
func (f *modelFleet) round(t *testing.T, seed uint64, seen map[string]bool) (requests int) {
	filings, behind := f.file()
	outcomes, _ := Decide(&f.Snapshot, filings)
	turns := newDecision(&f.Snapshot, filings).turns(filings)
	surged, replicas := map[*modelPool]int{}, map[*modelPool]int{}
	for _, p := range f.pools {
		replicas[p] = p.replicas
	}
	lowered := map[*modelPool]int{}
	for _, place := range order {
		for _, i := range turns {
			for j, r := range filings[i].Requests {
				if !slices.Contains(place, r.Cause) {
					continue
				}
				m, answer := behind[r], outcomes[i].Answers[j]
				f.judge(t, seed, m, r, answer, seen)
				surged[m.pool] += f.apply(m, r, answer)
				// A pool learns of its new replicas only afterwards.
				lowered[m.pool] += replicas[m.pool] - m.pool.replicas
				m.pool.replicas = replicas[m.pool]
			}
		}
	}
	for p, by := range lowered {
		if p.replicas = max(0, p.replicas-by); !p.controlPlane && surged[p] > 0 && len(p.machines)+surged[p] > replicas[p]+p.surge {
			t.Fatalf("seed %d: %s surges by %d beyond its %d Machines: %+v", seed, p.name, surged[p], len(p.machines), p)
		}
	}
	f.advance(surged)
	return len(behind)
}

func (f *modelFleet) judge(t *testing.T, seed uint64, m *modelMachine, r *Request, answer Answer, seen map[string]bool) {
	goes := answer.Verdict == Granted || answer.Verdict == SurgeFirst
	if answer.Verdict == Waits && answer.Wait.Reason == "" {
		t.Fatalf("seed %d: %s waits for no reason", seed, m.Name)
	}
	if goes && m.leaves {
		t.Fatalf("seed %d: %s goes twice", seed, m.Name)
	}
	if !goes && answer.Verdict != Moot && f.Hold == "" && (r.Cause == v1beta1.DisruptionInterruption || r.Cause == v1beta1.DisruptionResize) {
		t.Fatalf("seed %d: the %s of %s waits for %+v", seed, r.Cause, m.Name, answer.Wait)
	}
	// One that takes over the replacement of a Machine whose pod objects is under way, as that one was.
	spare := m.pool.living() > m.pool.replicas && m.pool.count(func(m *modelMachine) bool { return m.objects && !m.leaves }) > 0
	judged := *r
	judged.Covered = r.Covered || (spare && r.voluntary() && answer.Verdict == Granted)
	for _, rule := range rules {
		if answer.Verdict == Moot || !rule.holds(f, m, &judged, answer.Verdict) {
			continue
		}
		waits := slices.Contains(rule.waits, r.Cause)
		if waits && goes {
			t.Fatalf("seed %d: the %s of %s goes despite %q: %+v in %+v", seed, r.Cause, m.Name, rule.name, m, m.pool)
		}
		seen[rule.name+"/"+string(r.Cause)] = seen[rule.name+"/"+string(r.Cause)] || waits || goes
	}
	if m.pool.controlPlane && m.available() {
		voters := m.pool.living() - count(r.Action == v1beta1.ActionDelete)
		risky := m.pool.count((*modelMachine).available)-1 <= voters/2
		if seen["quorum"] = seen["quorum"] || risky; risky && goes {
			t.Fatalf("seed %d: %s takes etcd's quorum with it", seed, m.Name)
		}
	}
}

func TestEveryCellOfTheTableHoldsAndEveryRequestEndsOnceFaultsDo(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(2000) {
		f := newModelFleet(seed)
		for range 6 {
			f.round(t, seed, seen)
		}
		f.heal()
		for rounds := 0; f.round(t, seed, seen) > 0; rounds++ {
			if rounds == 300 {
				filings, _ := f.file()
				outcomes, _ := Decide(&f.Snapshot, filings)
				t.Fatalf("seed %d: requests remain: %+v", seed, outcomes)
			}
		}
	}
	for _, rule := range rules {
		for _, cause := range everyCause {
			if !seen[rule.name+"/"+string(cause)] {
				t.Errorf("no run shows whether %s waits for %q", cause, rule.name)
			}
		}
	}
	if !seen["quorum"] {
		t.Error("no run puts the quorum at risk")
	}
}

// outdatedPool files for the replacement of all of a pool's Machines.
func outdatedPool(name string, replicas int, cause v1beta1.DisruptionCause, edit func(*Pool)) *Filing {
	f := &Filing{Key: Key{Namespace: name}, Pool: &Pool{Replicas: replicas, Budgeted: true, MaxSurge: replicas, Room: replicas}}
	for i := range replicas {
		m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: name, UID: types.UID(fmt.Sprint(name, i))}}
		f.Pool.Members = append(f.Pool.Members, Member{Machine: m, Available: true, Outdated: true})
		f.Requests = append(f.Requests, &Request{Machine: m, Cause: cause, Action: v1beta1.ActionDelete})
	}
	if edit != nil {
		edit(f.Pool)
	}
	return f
}

func TestWhoGetsTheFleetsLimit(t *testing.T) {
	quota := func(free int64) func(*Pool) {
		return func(p *Pool) {
			p.Creation = Creation{Free: Amounts{QuotaCount: free * 1000}, Need: Amounts{QuotaCount: 1000}, OverQuota: &Wait{}}
		}
	}
	pausedAndFull := func(p *Pool) { quota(0)(p); p.Closed = &Wait{} }
	older := outdatedPool("b", 2, v1beta1.DisruptionRollout, nil)
	older.Since = older.Since.Add(-1)
	const rollout = v1beta1.DisruptionRollout
	for name, test := range map[string]struct {
		a, b *Filing
		want string
	}{
		"the oldest":                     {outdatedPool("a", 2, rollout, nil), older, "-- SS"},
		"the earlier cause":              {outdatedPool("a", 2, v1beta1.DisruptionConsolidation, nil), outdatedPool("b", 2, rollout, nil), "-- SS"},
		"not a pool at its quota":        {outdatedPool("a", 2, rollout, quota(0)), outdatedPool("b", 2, rollout, nil), "-- SS"},
		"only what a quota has room for": {outdatedPool("a", 2, rollout, quota(1)), outdatedPool("b", 2, rollout, nil), "S- S-"},
		"one that frees its own quota":   {outdatedPool("a", 2, rollout, func(p *Pool) { quota(0)(p); p.MaxUnavailable = 1 }), outdatedPool("b", 2, rollout, nil), "G- S-"},
		"one overdue Machine at a time":  {outdatedPool("a", 3, v1beta1.DisruptionOverduePatch, pausedAndFull), outdatedPool("b", 2, rollout, nil), "G-- S-"},
		"none that passes its quota":     {outdatedPool("a", 2, v1beta1.DisruptionOverduePatch, quota(-1)), outdatedPool("b", 2, rollout, nil), "-- SS"},
	} {
		outcomes, _ := Decide(&Snapshot{Limit: 2}, []*Filing{test.a, test.b})
		if got := verdicts(outcomes); got != test.want {
			t.Errorf("%s: the verdicts are %q, want %q", name, got, test.want)
		}
	}
}

func verdicts(outcomes []Outcome) string {
	var got []byte
	for _, outcome := range outcomes {
		for _, answer := range outcome.Answers {
			got = append(got, "-GS?M"[answer.Verdict])
		}
		got = append(got, ' ')
	}
	return string(got[:len(got)-1])
}

func BenchmarkDecidingTenThousandRequests(b *testing.B) {
	filings := []*Filing{outdatedPool("a", 10_000, v1beta1.DisruptionRollout, nil)}
	for b.Loop() {
		Decide(&Snapshot{Limit: 2000}, filings)
	}
}
