package controlplane

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestMain(m *testing.M) {
	// Defaults, since the command line is parsed later.
	_, _, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500"), flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// stage is how far a machine has come in joining, or in leaving.
type stage int

const (
	booting stage = iota
	learning
	voting
	serving
)

const (
	draining stage = iota + 1
	unbalanced
	terminating
)

// host is the truth about one machine, from which the decisions get only a state.
type host struct {
	id, index, revision int
	joined, left        stage
	deleting            bool
	inEtcd              bool
	// down stops everything on it, and confirmed is true once that has lasted.
	down, confirmed bool
	kubeletDown     bool
}

// world plays etcd, kubeadm and the machine controller around the decisions, and checks each of their steps.
type world struct {
	t                           *testing.T
	seed                        uint64
	replicas, revision, created int
	hosts                       []*host
	leader                      *host
}

func (h *host) name() string { return fmt.Sprint("m", h.id) }
func (h *host) votes() bool  { return h.inEtcd && h.joined >= voting }

func (w *world) add(index int, joined stage) {
	w.created++
	w.hosts = append(w.hosts, &host{id: w.created, index: index, revision: w.revision, joined: joined, inEtcd: joined > booting})
}

func (w *world) count(matches func(*host) bool) int { return len(filter(w.hosts, matches)) }
func (w *world) healthy() int                       { return w.count(func(h *host) bool { return h.votes() && !h.down }) }

// slack is how many more voters may fail. Below zero there is no quorum.
func (w *world) slack() int { return w.healthy() - (w.count((*host).votes)/2 + 1) }

func (w *world) observe() *state {
	s := &state{replicas: w.replicas, managed: true}
	if w.leader.down || !w.leader.inEtcd {
		if next := first(w.hosts, func(h *host) bool { return h.votes() && !h.down }); next != nil {
			w.leader = next
		}
	}
	for _, h := range w.hosts {
		m := &machine{name: h.name(), index: h.index, aliases: []string{h.name(), "address-" + h.name()}, built: true, joining: h.joined < serving, deleting: h.deleting}
		m.nodeReady = h.joined >= voting && !h.confirmed && !h.kubeletDown
		if !m.nodeReady || h.joined < serving || h.left >= unbalanced {
			m.unwell = "it does not serve"
		}
		if h.revision != w.revision {
			m.outdated = "provider"
		}
		s.machines = append(s.machines, m)
		if h.inEtcd {
			member := &member{id: uint64(h.id), hosts: m.aliases[1:], learner: !h.votes(), leader: h == w.leader, healthy: h.votes() && !h.down, dead: h.votes() && h.confirmed}
			if h.votes() {
				member.name = m.name
			}
			s.members = append(s.members, member)
		}
	}
	s.match()
	return s
}

func (w *world) owner(m *member) *host {
	return first(w.hosts, func(h *host) bool { return uint64(h.id) == m.id })
}

func (w *world) remove(m *member) {
	h, before := w.owner(m), w.slack()
	working := h.votes() && !h.down
	h.inEtcd = false
	switch {
	case before < 0:
		w.fail("removed %s without a quorum", h.name())
	case w.slack() < before:
		w.fail("removing %s left the quorum less slack", h.name())
	case working && (w.healthy() < w.replicas || h.left != unbalanced || h == w.leader):
		w.fail("removed %+v, which works, leaving %d healthy voters and the leader %s", h, w.healthy(), w.leader.name())
	}
}

func (w *world) runSet() {
	s := w.observe()
	if s.degraded() != nil {
		return
	}
	switch next := s.plan(policy{rolling: true, windowOpen: true}); {
	case next.remove != nil:
		w.remove(next.remove)
	case next.delete != nil:
		w.hosts[slices.Index(s.machines, next.delete)].deleting = true
	case next.create != nil:
		if len(w.hosts) > w.replicas || w.count(func(h *host) bool { return h.inEtcd && (h.down || !h.votes()) }) > 0 {
			w.fail("created a machine beside %d, or while a member was dead or learning", len(w.hosts))
		}
		w.add(*next.create, booting)
	}
}

// runJoin continues even in a deleted machine, as kubeadm does.
func (w *world) runJoin(h *host) {
	switch {
	case h.down || w.slack() < 0:
	case h.joined == booting && w.count(func(h *host) bool { return h.inEtcd && (h.down || !h.votes()) }) == 0 && h.left == 0:
		h.joined, h.inEtcd = learning, true
	case h.inEtcd && (h.joined == learning || (h.joined == voting && !h.deleting && !h.kubeletDown)):
		h.joined++
	}
}

// runDeletion asks the first question again at each reconcile, as the machine controller does.
func (w *world) runDeletion(h *host) {
	if !h.deleting {
		return
	}
	if h.left == terminating {
		if h.inEtcd {
			w.fail("destroyed %s, which is a member", h.name())
		}
		w.hosts = filter(w.hosts, func(other *host) bool { return other != h })
		return
	}
	for _, drained := range []bool{false, true} {
		s := w.observe()
		switch next := s.planRemoval(s.machines[slices.Index(w.hosts, h)], drained); {
		case next.wait != "":
			return
		case next.newLeader != nil:
			if w.leader = w.owner(next.newLeader); w.leader == h || w.leader.down {
				w.fail("moved the leadership to %+v", w.leader)
			}
			return
		case next.remove != nil:
			w.remove(next.remove)
		}
		if h.left < unbalanced {
			h.left++
			return
		}
	}
	h.left = terminating
}

func (w *world) fail(format string, args ...any) {
	for _, h := range w.hosts {
		w.t.Logf("%+v", h)
	}
	w.t.Fatalf("seed %d: %s", w.seed, fmt.Sprintf(format, args...))
}

func TestQuorumSurvivesEveryHistoryAndTheSetSettles(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := &world{t: t, seed: seed, replicas: 3 + 2*random.IntN(2)}
		for index := range w.replicas {
			w.add(index, serving)
		}
		w.leader = w.hosts[0]
		for range random.IntN(400) {
			h := w.hosts[random.IntN(len(w.hosts))]
			switch event := random.IntN(60 + int(seed%4)*100); {
			case event < 48 || event >= 60:
				[]func(){w.runSet, func() { w.runJoin(h) }, func() { w.runDeletion(h) }}[event%3]()
			case event < 50:
				w.revision = 1 - w.revision
			case event < 52:
				h.deleting = true
			case event == 52:
				for _, h := range w.hosts {
					h.deleting = true
				}
			case event == 53:
				h.down = true
			case event == 54:
				h.kubeletDown = true
			case event < 57:
				h.confirmed = h.down
			default:
				h.down, h.confirmed, h.kubeletDown = false, false, false
			}
		}

		// What is left to an administrator: to bring back a quorum and the kubelets, and to delete what stays dead.
		for _, h := range w.hosts {
			h.down = h.down && w.slack() >= 0
			h.confirmed, h.kubeletDown = h.down, false
			h.deleting = h.deleting || h.down || (h.joined > booting && !h.inEtcd)
		}
		for range 60 {
			w.runSet()
			for _, h := range slices.Clone(w.hosts) {
				w.runJoin(h)
				w.runDeletion(h)
			}
		}
		s := w.observe()
		if next := s.plan(policy{rolling: true, windowOpen: true}); next.progress.Reason != v1beta1.ReasonRolloutComplete || s.degraded() != nil ||
			len(w.hosts) != w.replicas || w.healthy() != w.replicas || w.count(func(h *host) bool { return h.revision != w.revision || h.deleting }) > 0 {
			w.fail("did not settle: %v; degraded: %v", next.progress, s.degraded())
		}
	}
}

func TestZonesAreBalancedStableAndInNoOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"})
		zones := rapid.SliceOfNDistinct(names, 1, 5, rapid.ID).Draw(t, "zones")
		s := &state{replicas: rapid.SampledFrom([]int{3, 5}).Draw(t, "replicas")}
		for index := range s.replicas {
			s.machines = append(s.machines, &machine{index: index, zone: names.Draw(t, "zone")})
		}
		placed := s.zonesByIndex(zones, nil)
		for _, zone := range placed {
			if load := len(filter(placed, func(other string) bool { return other == zone })); !slices.Contains(zones, zone) || (load-1)*len(zones) >= s.replicas {
				t.Fatalf("placed at %v", placed)
			}
		}
		// Whatever the order of the list, and at each stage of a replacement, a Machine that is in place stays so.
		for _, index := range rapid.Permutation([]int{0, 1, 2, 3, 4}[:s.replicas]).Draw(t, "order") {
			old := s.living(index)[0]
			for _, change := range []func(){
				func() { s.machines = append(s.machines, &machine{index: index, zone: placed[index]}) },
				func() { old.deleting = true },
				func() { s.machines = filter(s.machines, func(m *machine) bool { return m != old }) },
			} {
				change()
				now := s.zonesByIndex(rapid.Permutation(zones).Draw(t, "shuffled"), nil)
				if !slices.Equal(now, s.zonesByIndex(zones, nil)) || slices.ContainsFunc(s.machines, func(m *machine) bool { return m.zone == placed[m.index] && m.zone != now[m.index] }) {
					t.Fatalf("replacing index %d moved %v to %v", index, placed, now)
				}
				placed = now
			}
		}
	})
}
