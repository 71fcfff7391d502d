package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// members reads Machines, oldest first, from a text such as "a1 b1:old,unready". A name's first letter is its zone.
func members(text string) (all []*member) {
	for i, word := range strings.Fields(text) {
		name, flags, _ := strings.Cut(word, ":")
		is := func(flag string) bool { return slices.Contains(strings.Split(flags, ","), flag) }
		m := &member{
			machine: &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name)}, Spec: v1beta1.MachineSpec{Zone: name[:1]}},
			name:    name, created: epoch.Add(time.Duration(i) * time.Minute), placement: placement{Zone: name[:1]},
			deleting: is("deleting"), gone: is("vanished"), failedBeforeJoin: is("failed"), lost: is("failed") || is("vanished") || is("removed"),
			noCapacity: is("noCapacity"), starting: is("starting") || is("noCapacity"), outdated: is("old") || is("overdue"), annotated: is("annotated"),
			named: is("removed"), overdue: is("overdue"), drained: is("drained"), objects: is("objects"),
			cordoned: is("cordoned"), untouched: is("untouched"),
		}
		m.joined = !m.starting && !m.failedBeforeJoin
		m.ready = m.joined && !m.deleting && !m.gone && !is("unready")
		m.available = m.ready
		if is("busy") {
			m.pods = 5
		}
		if is("replace") {
			m.replaceAt = m.created.Add(time.Second)
		}
		if m.failedBeforeJoin {
			m.machine.Status.FailureReason = v1beta1.ReasonInvalidConfig
		}
		all = append(all, m)
	}
	return all
}

var paused = &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: "it is paused"}

// decide plans with the real gate's decision, under a limit for the fleet.
func decide(s snapshot, limit int) plan {
	var creation disruption.Creation
	if !s.canCreate {
		creation.Refused = &disruption.Wait{Reason: v1beta1.ReasonAccountUnavailable}
	}
	p := choose(s)
	filing := p.file(disruption.Key{}, creation)
	for _, r := range filing.Requests {
		r.Occupancy = &disruption.Occupancy{}
	}
	outcomes, _ := disruption.Decide(&disruption.Snapshot{Limit: limit}, []*disruption.Filing{filing})
	result := p.grow(&outcomes[0])
	if s.lastHomes != nil {
		clear(s.lastHomes)
		maps.Copy(s.lastHomes, p.homes)
	}
	return result
}

func (p plan) String() string {
	var steps []string
	for _, at := range p.create {
		steps = append(steps, "+"+at.Zone+at.Fallback)
	}
	for _, m := range p.delete {
		steps = append(steps, "-"+m.name)
	}
	return strings.Join(steps, " ")
}

func TestAZoneLosesItsShareOnlyToAMachineThatHasComeUp(t *testing.T) {
	for text, want := range map[string]int{"b1 b2:starting": 1, "b1 b2:noCapacity": 1, "b1 b2": 0} {
		p := choose(snapshot{replicas: 2, members: members(text), zones: []string{"a", "b"}, lastHomes: map[string]int{"a": 1, "b": 1}, canCreate: true})
		if p.homes["a"] != want {
			t.Errorf("with %s, the shares are %v", text, p.homes)
		}
	}
}

func TestAZoneHasItsShareFromWhenItsMachineIsCreated(t *testing.T) {
	homes := map[string]int{}
	decide(snapshot{replicas: 3, zones: []string{"a", "b"}, lastHomes: homes, canCreate: true}, 1)
	if want := map[string]int{"a": 2, "b": 1}; !maps.Equal(homes, want) {
		t.Errorf("the shares are %v, want %v", homes, want)
	}
}

func TestAFullZoneHasItsShareAlthoughThatWasNeverRecorded(t *testing.T) {
	homes := map[string]int{}
	decide(snapshot{
		replicas: 4, members: members("a1:noCapacity a2:noCapacity b1:starting b2:starting"), zones: []string{"a", "b"},
		exhausted: map[placement]bool{{Zone: "a"}: true}, lastHomes: homes, canCreate: true,
	}, 4)
	if want := map[string]int{"a": 2, "b": 2}; !maps.Equal(homes, want) {
		t.Errorf("the shares are %v, want %v", homes, want)
	}
}

func TestDecide(t *testing.T) {
	rolling := func(surge, unavailable int) func(*snapshot) {
		return func(s *snapshot) {
			s.rollout = &Rollout{MaxSurge: surge, MaxUnavailable: unavailable, Rolling: true}
		}
	}
	closed := func(s *snapshot) { s.rollout.Closed = paused }
	threeZones := func(s *snapshot) { s.zones = []string{"a", "b", "c"} }
	full := func(placements ...placement) func(*snapshot) {
		return func(s *snapshot) {
			s.zones, s.fallbacks, s.exhausted = []string{"a", "b"}, []string{"2"}, map[placement]bool{}
			for _, at := range placements {
				s.exhausted[at] = true
			}
		}
	}
	accountDown := func(s *snapshot) { s.canCreate = false }
	waiting := func(s *snapshot) { s.backoff = &backoffLimit{} }
	probing := func(s *snapshot) { s.backoff = &backoffLimit{probe: true, avoid: "a"} }
	var limit int
	homes := func(a, b, c int) func(*snapshot) {
		return func(s *snapshot) {
			s.zones, s.lastHomes = []string{"a", "b", "c"}, map[string]int{"a": a, "b": b, "c": c}
		}
	}
	type with = []func(*snapshot)

	for _, test := range []struct {
		name     string
		replicas int
		members  string
		with     with
		want     string
	}{
		{"grows over the emptiest zones", 5, "a1 a2", with{threeZones}, "+b +c +b"},
		{"grows where the autoscaler asks", 4, "a1 a2", with{threeZones, func(s *snapshot) { s.wanted = map[placement]int{{Zone: "a"}: 3} }}, "+a +b"},
		{"shrinks a cordoned zone first", 3, "a1 a2 a3 d1:cordoned", with{threeZones}, "-d1"},
		{"moves what has no instance out of a closed zone", 2, "a1 d1:starting,untouched", with{threeZones}, "+b -d1"},
		{"leaves it there while no zone can build", 2, "a1 d1:starting,untouched", with{threeZones, accountDown}, ""},
		{"leaves what may have an instance in a closed zone", 2, "a1 d1:starting", with{threeZones}, ""},
		{"shrinks the fullest zones", 3, "a1 b1 b2 b3 c1", with{threeZones}, "-b1 -b2"},
		{"shrinks by rank", 1, "a1 a2:old a3:unready a4:starting a5:annotated", nil, "-a5 -a4 -a3 -a2"},
		{"shrinks the newest", 1, "a3 a1 a2", with{func(s *snapshot) { s.policy = v1beta1.DeleteNewest }}, "-a2 -a1"},
		{"shrinks the oldest", 1, "a3 a1 a2", with{func(s *snapshot) { s.policy = v1beta1.DeleteOldest }}, "-a3 -a1"},
		{"shrinks the drained first, and those that object last", 1, "a1:objects a2 a3:drained", with{func(s *snapshot) { s.policy = v1beta1.DeleteOldest }}, "-a3 -a2"},
		{"shrinks those that object if it must", 0, "a1:objects", nil, "-a1"},
		{"shrinks the idle before the busy", 1, "a1:busy a2", nil, "-a2"},
		{"shrinks by its policy, idle or not", 1, "a1:busy a2", with{func(s *snapshot) { s.policy = v1beta1.DeleteOldest }}, "-a1"},
		{"shrinks the drained in mid-rollout", 2, "a1:old a2:old a3:old,drained", with{rolling(1, 0), closed}, "-a3"},
		{"refills the zone of a Machine that has gone", 2, "b1", with{homes(0, 1, 1)}, "+c"},
		{"surges in the zone of the Machine that leaves", 2, "b1:old c1:old", with{rolling(1, 0), homes(0, 1, 1)}, "+b"},
		{"retires in the zone that has surged", 3, "a1:old a2:old b1:old b2", with{rolling(1, 0), homes(2, 1, 0)}, "-b1"},
		{"replace stays in its zone", 2, "b1 c1:replace", with{homes(0, 1, 1)}, "+c"},
		{"leaves a cordoned zone", 2, "b1", with{homes(0, 1, 1), func(s *snapshot) { s.zones = []string{"a", "b"} }}, "+a"},
		{"a set replaces what is overdue one at a time", 2, "a1:overdue a2:overdue", nil, "+a"},
		{"overdue Machines do not wait for a pause", 2, "a1:old a2:overdue", with{rolling(1, 0), closed}, "+a"},
		{"removes only the named Machine", 2, "a1:unready a2:removed a3", nil, "-a2"},
		{"counts a removal once", 2, "a1 a2:removed,deleting a3", nil, ""},
		{"a set replaces while the old one drains", 2, "a1:deleting a2:vanished", nil, "+a +a -a2"},
		{"moves out of a full zone", 1, "a1:noCapacity", with{full(placement{Zone: "a"})}, "+b -a1"},
		{"falls back in its own zone when every zone is full", 1, "b1:noCapacity", with{full(placement{Zone: "a"}, placement{Zone: "b"})}, "+b2 -b1"},
		{"waits when everything is full", 1, "b1:noCapacity", with{full(placement{Zone: "a"}, placement{Zone: "b"}, placement{Zone: "a", Fallback: "2"}, placement{Zone: "b", Fallback: "2"})}, ""},
		{"creates nothing with every zone cordoned", 1, "", with{func(s *snapshot) { s.zones = nil }}, ""},
		{"keeps the last failure", 3, "a1:failed a2:failed a3:failed", with{waiting}, "-a1 -a2"},
		{"tries one, elsewhere", 3, "a3:failed", with{threeZones, probing}, "+b"},
		{"gives the failure's place to the next try", 1, "a1:failed", with{probing}, "+a -a1"},
		{"drops a failure that is not missed", 1, "a1 a2:failed", with{waiting}, "-a2"},
		{"replace creates first", 2, "a1:replace a2", nil, "+a"},
		{"replace waits for the new one", 2, "a1 a2:replace a3:unready", nil, ""},
		{"replace keeps the new one through an outage", 2, "a1 a2:replace a3:starting", with{accountDown}, ""},
		{"so does a deployment", 2, "a1:replace a2:replace a3:starting", with{rolling(1, 1), accountDown}, ""},
		{"replace deletes no bystander in an outage", 2, "a1:unready a2:replace a3", with{rolling(1, 0), accountDown}, ""},
		{"replace ends in an outage once all others serve", 2, "a1 a2:replace a3", with{accountDown}, "-a2"},
		{"replace ends despite an unrelated failure", 2, "a1:unready a2:replace a3", nil, "-a2"},
		{"replace creates first despite maxUnavailable", 2, "a1:replace a2", with{rolling(1, 1), closed}, "+a"},
		{"replace without surge deletes first", 2, "a1:replace a2", with{rolling(0, 1)}, "-a1"},

		{"surges", 3, "a1:old a2:old a3:old", with{rolling(1, 0)}, "+a"},
		{"uses both budgets", 3, "a1:old a2:old a3:old", with{rolling(1, 1)}, "+a -a1"},
		{"counts a deleting Machine in the surge", 3, "a1:old,deleting a2:old a3:old a4", with{rolling(1, 0)}, ""},
		{"does not count a vanished one", 1, "a1:vanished", with{rolling(0, 1)}, "+a -a1"},
		{"stalls on a broken template", 2, "a1:old a2:old a3:starting", with{rolling(1, 0)}, ""},
		{"drops a broken revision", 2, "a1 a2 a3:old,starting", with{rolling(1, 0)}, "-a3"},
		{"takes unreachable Machines one at a time", 3, "a1:old,unready a2:old,unready a3:old,unready a4", with{rolling(1, 0)}, "-a1"},
		{"shrinks around a broken template", 1, "a1:old a2:old a3:starting a4:starting", with{rolling(1, 0)}, "-a1 -a3"},
		{"shrinks the annotated in mid-rollout", 2, "a1:old a2:old a3:annotated", with{rolling(1, 0), closed}, "-a3"},
		{"starts nothing while closed", 2, "a1:old a2:old", with{rolling(1, 1), closed}, ""},
		{"finishes what it started while closed", 2, "a1:old a2:old a3", with{rolling(1, 1), closed}, "-a1"},
		{"remediations while closed", 2, "a1:old", with{rolling(1, 1), closed}, "+a"},
		{"starts nothing that the account cannot build", 2, "a1:old a2:replace", with{rolling(0, 1), accountDown}, ""},
		{"keeps to the fleet's limit", 4, "a1:old a2:old a3:old a4:old a5:starting", with{rolling(4, 0), func(*snapshot) { limit = 2 }}, "+a"},
		{"OnDelete leaves old ones", 2, "a1:old a2:old", with{rolling(1, 0), func(s *snapshot) { s.rollout.Rolling = false }}, ""},
	} {
		s := snapshot{replicas: test.replicas, members: members(test.members), zones: []string{"a"}, canCreate: true}
		limit = 10
		for _, edit := range test.with {
			edit(&s)
		}
		if got := decide(s, limit).String(); got != test.want {
			t.Errorf("%s: the plan is %q, want %q", test.name, got, test.want)
		}
	}
}

func TestBackoffGrowsByRoundsAndEndsOnSuccess(t *testing.T) {
	now := epoch.Add(time.Hour)
	pool := members("a1:failed a2:failed")
	var backoff *v1beta1.PoolBackoff
	var delays []time.Duration
	for range 8 {
		for range 2 {
			backoff = nextBackoff(backoff, pool, 2, "spec", now)
		}
		if restrain(backoff, pool, now).probe {
			t.Fatal("it tries again at once")
		}
		delays, now = append(delays, backoff.RetryAt.Sub(now)), backoff.RetryAt.Time
		if !restrain(backoff, pool, now).probe {
			t.Fatal("it does not try again")
		}
		pool[1].created = now
		now = now.Add(time.Second)
	}
	if got := fmt.Sprint(delays); got != "[15s 30s 1m0s 2m0s 4m0s 8m0s 10m0s 10m0s]" {
		t.Errorf("the delays are %s", got)
	}
	if nextBackoff(backoff, pool, 2, "edited", now) != nil {
		t.Error("an edit does not end it")
	}

	pool = members("a1:failed a2:starting")
	pool[1].created = now
	if next := nextBackoff(backoff, pool, 2, "spec", now); next == nil || restrain(next, pool, now).probe {
		t.Error("it tries a second Machine beside the first")
	}
	pool[1].joined = true
	if nextBackoff(backoff, pool, 2, "spec", now) != nil {
		t.Error("success does not end it")
	}
}

func TestMachinesThatNeverJoinCauseBackoffFromTheSecond(t *testing.T) {
	pool := members("a1:starting,deleting")
	if nextBackoff(nil, pool, 1, "", epoch) != nil {
		t.Error("an ordinary deletion counts as a failure")
	}
	pool[0].machine.Annotations = map[string]string{v1beta1.RemediatedAnnotation: "no Node joined"}
	first := nextBackoff(nil, pool, 1, "", epoch.Add(time.Minute))
	pool[0].created = epoch.Add(2 * time.Minute)
	second := nextBackoff(first, pool, 1, "", epoch.Add(time.Hour))
	if first.RetryAt != nil || second.RetryAt == nil || second.Reason != v1beta1.ReasonNeverJoined {
		t.Errorf("the back-offs are %+v and %+v", first, second)
	}
}

func BenchmarkHalvingTenThousand(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "%c%d ", 'a'+i%3, i)
	}
	s := snapshot{replicas: 5_000, members: members(text.String()), zones: []string{"a", "b", "c"}}
	for b.Loop() {
		decide(s, 10)
	}
}

func TestRebalancingMovesTheFewestMachines(t *testing.T) {
	for _, test := range []struct {
		members  string
		replicas int
		moving   string
		shares   map[string]int
	}{
		{"a1 a2 a3 a4 b1 b2", 6, "a1 a2", map[string]int{"a": 2, "b": 2, "c": 2}},
		{"a1 b1 b2 c1", 4, "", map[string]int{"a": 1, "b": 2, "c": 1}},
		{"a1 a2:old a3:replace", 3, "a3 a2", map[string]int{"a": 1, "b": 1, "c": 1}},
		{"a1 a2 b1 d1:cordoned", 4, "a1", map[string]int{"a": 1, "b": 1, "c": 1}},
		{"a1 a2:deleting b1 c1", 3, "", map[string]int{"a": 1, "b": 1, "c": 1}},
		{"b1 b2 c1 c2 a1 a2 a3 a4", 6, "a1", map[string]int{"a": 2, "b": 2, "c": 2}}, // the rest of a is newer than the request
	} {
		shares, moving := unbalanced(members(test.members), []string{"a", "b", "c"}, test.replicas, epoch.Add(4*time.Minute))
		var names []string
		for _, m := range moving {
			names = append(names, m.name)
		}
		if strings.Join(names, " ") != test.moving || !maps.Equal(shares, test.shares) {
			t.Errorf("of %s, %v move to the shares %v", test.members, names, shares)
		}
	}
}
