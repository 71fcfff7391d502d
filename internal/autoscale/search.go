package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
)

const (
	// worthwhile is the share of what the moved pods are worth that a move must save.
	worthwhile = 0.05
	// attempts is how often a move is packed, each time with more room for the pods that a rehearsal has stranded.
	attempts = 4
	// largestMove is the most machines that one move replaces, in a pool that drains one at a time.
	largestMove = 12
	// paired is how many of the most wasteful machines are tried in pairs.
	paired = 8
	// window is how many machines one search looks at.
	window = 24
)

// move takes some of a pool's machines out, and puts cheaper ones, or none, in their place.
type move struct {
	out []priced
	in  []*template
	// padding stands for room that the scheduler will waste.
	padding []*fit.Pod
	// gain is what it saves beyond what its disruption is worth. That is an upper bound until it has been packed.
	gain     float64
	packed   bool
	attempts int
}

// priced is a machine with its cost, and the worth of its pods that would move.
type priced struct {
	candidate
	cost, worth float64
}

// search finds the move in one pool that gains most.
type search struct {
	*shrinking
	pool *poolPlan
	// movable are the machines that may go, from the most wasteful.
	movable []priced
	// cost is that of all the pool's machines, and load the worth of all their pods.
	cost, load float64
	// room is the worth of what all open nodes have free.
	room float64
	work int
}

func (s *shrinking) newSearch(pool *poolPlan, settled []candidate) *search {
	search := &search{shrinking: s, pool: pool}
	for _, c := range settled {
		cost, worth := s.costOf(c.member), pool.worthOf(s.moving(c.pods))
		search.cost, search.load = search.cost+cost, search.load+worth
		if c.node.Open() && !c.awaited && !c.empty && s.againstRemoving(c) == "" {
			search.movable = append(search.movable, priced{c, cost, worth})
		}
	}
	slices.SortFunc(search.movable, func(a, b priced) int {
		return cmp.Or(cmp.Compare(a.worth/a.cost, b.worth/b.cost), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range s.cluster.Nodes() {
		if node.Open() {
			search.room += max(0, pool.lowest.of(&node.Free))
		}
	}
	return search
}

// costOf estimates that of a machine from before its pool had sizes.
func (s *shrinking) costOf(m *member) float64 {
	if m.Size == "" && m.pool.all[0].Size != "" {
		return m.pool.typical.ofList(m.node.Status.Capacity)
	}
	return s.templateAt(m.pool, m.Placement).cost
}

// run refines whichever move promises most, until one has passed its rehearsals or none promises anything. If that
// happens, the next search looks at the next machines. The round is over once all have been looked at since the last move.
func (s *search) run() (best *move, roundOver bool) {
	h := s.pool.history
	if h.offset >= len(s.movable) {
		h.offset = 0
	}
	moves := s.moves(s.movable[h.offset:min(len(s.movable), h.offset+window)])
	for len(moves) > 0 && s.work < searchBudget {
		m := slices.MaxFunc(moves, func(a, b *move) int { return cmp.Compare(a.gain, b.gain) })
		if s.work++; m.gain <= 0 {
			break
		} else if !m.packed {
			s.pack(m)
		} else if s.rehearses(m) {
			h.fruitless = 0
			return m, false
		}
	}
	looked := min(window, len(s.movable)-h.offset)
	if h.offset, h.fruitless = h.offset+looked, h.fruitless+looked; h.fruitless < len(s.movable) {
		return nil, false
	}
	h.offset, h.fruitless = 0, 0
	return nil, true
}

// moves returns each machine alone, pairs of the most wasteful, and ever more of the most wasteful and of the smallest.
func (s *search) moves(machines []priced) (moves []*move) {
	seen := map[string]bool{}
	add := func(out ...priced) {
		// The last drain has the least room, so it gets the machine with the most pods to fill it.
		out = slices.SortedFunc(slices.Values(out), func(a, b priced) int { return cmp.Or(len(a.pods)-len(b.pods), cmp.Compare(a.Name, b.Name)) })
		var key string
		var cost, worth, own float64
		for _, c := range out {
			key, cost, worth, own = key+" "+c.Name, cost+c.cost, worth+c.worth, own+max(0, s.pool.lowest.of(&c.node.Free))
		}
		if !seen[key] {
			seen[key], moves = true, append(moves, &move{out: out, gain: cost - max(0, worth-(s.room-own)) - worthwhile*worth})
		}
	}
	smallest := slices.SortedStableFunc(slices.Values(machines), func(a, b priced) int { return cmp.Compare(a.cost, b.cost) })
	for i, c := range machines {
		add(c)
		if i < max(largestMove, 2*s.pool.drainsAtOnce()) {
			add(machines[:i+1]...)
			add(smallest[:i+1]...)
		}
		if i < paired {
			for _, other := range machines[:i] {
				add(other, c)
			}
		}
	}
	return moves
}

// pack finds the cheapest machines for those of a move's pods that do not fit elsewhere.
func (s *search) pack(m *move) {
	m.packed, m.in, m.gain = true, nil, 0
	s.cluster.Try(func() bool {
		var pods []*fit.Pod
		staying := s.limits.clone()
		for _, c := range m.out {
			pods, m.gain = append(pods, s.cluster.Drain(c.node)...), m.gain+c.cost-worthwhile*c.worth
		}
		packed := s.newPacking(s.pool)
		if packed.left = s.reschedule(append(pods, m.padding...)); s.decision.Blocked[s.pool.Pool] == "" && !slices.ContainsFunc(packed.left, s.unmodelled) {
			s.packCheapest(packed, packed.left)
		}
		// A pool at its minimum gets the cheapest machines that keep it there.
		for t := s.pool.byCost[0][0]; s.pool.Replicas-s.unneeded[s.pool]-len(m.out)+len(packed.launches) < s.pool.Min; {
			if !packed.allows(t) || s.decision.Blocked[s.pool.Pool] != "" {
				m.gain = 0
				return false
			}
			packed.add(t, s.addTemplateNode(t))
		}
		for _, l := range packed.launches {
			m.in, m.gain = append(m.in, l.template), m.gain-l.template.cost
			staying.stay(l.template.node, 1)
		}
		for _, c := range m.out {
			if staying.againstRemoving(c.node.Node) != "" {
				m.gain = 0
			}
			staying.stay(c.node.Node, -1)
		}
		if len(packed.left) > 0 || s.lacksSpare(s.pool, packed.launches) {
			m.gain = 0
		}
		return false
	})
}

func (s *search) unmodelled(pod *fit.Pod) bool { return s.cluster.ClassOf(pod).Unmodelled != "" }

// rehearses reports whether the scheduler would follow a move. If not, the move is packed again with more room.
func (s *search) rehearses(m *move) bool {
	var out []*member
	for _, c := range m.out {
		out, c.node.Avoided = append(out, c.member), true
	}
	stranded := s.rehearse(slices.Collect(slices.Chunk(out, s.pool.drainsAtOnce())), m.in, plannedGuesses)
	for _, c := range m.out {
		c.node.Avoided = false
	}
	if len(stranded) == 0 {
		return true
	}
	if m.attempts++; m.attempts == attempts {
		m.gain = 0
		return false
	}
	// The same machines would fail in the same way, so the padding grows until they change.
	for before, tries := m.in, 0; slices.Equal(before, m.in) && m.gain > 0; tries++ {
		if tries == attempts {
			m.gain = 0
			break
		}
		for range 1 << tries {
			for _, pod := range stranded {
				m.padding = append(m.padding, s.cluster.NewPod(paddingFor(pod.Pod, len(m.padding))))
			}
		}
		s.pack(m)
	}
	return false
}

// paddingFor returns a pod that needs the same room on the same sort of node, and that no other pod's rules count.
func paddingFor(pod *corev1.Pod, number int) *corev1.Pod {
	padding := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, UID: types.UID(fmt.Sprint(pod.UID, number))},
		Spec:       corev1.PodSpec{Containers: pod.Spec.Containers, NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations},
	}
	if pod.Spec.Affinity != nil {
		padding.Spec.Affinity = &corev1.Affinity{NodeAffinity: pod.Spec.Affinity.NodeAffinity}
	}
	return padding
}

// estimate is what this move and those after it might save an hour. It counts on machines that are filled to
// attainable, which rules between pods may not allow.
func (s *search) estimate(m *move) float64 {
	const attainable = 0.9
	saving, waste := 0.0, 0.0
	for _, c := range m.out {
		saving += s.priceOf(c)
	}
	for _, t := range m.in {
		saving -= t.price
	}
	for _, c := range s.movable {
		waste += s.priceOf(c) - c.worth/attainable
	}
	if s.pool.sizes == 1 || s.pool.Min > 0 {
		waste = min(waste, saving*float64(max(0, s.pool.Replicas-s.pool.Min))/float64(len(m.out)))
	}
	return max(0, saving, waste)
}

func (s *search) priceOf(c priced) float64 {
	if c.Fallback != "" {
		return s.templateAt(s.pool, c.Placement).price
	}
	return c.cost
}

// String says what a move does, in words that change only when it does.
func (m *move) String() string {
	var out, in []string
	for _, c := range m.out {
		out = append(out, c.Name)
	}
	for _, t := range m.in {
		in = append(in, cmp.Or(strings.Trim(t.Size+" "+t.Fallback, " "), "the template"))
	}
	if len(in) == 0 {
		return "the pods of " + strings.Join(out, ", ") + " fit on the other Nodes"
	}
	return "the pods of " + strings.Join(out, ", ") + " cost less on " + strings.Join(in, ", ")
}
