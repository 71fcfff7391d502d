package disruption

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// overstay is how long one namespace may keep the others from the fleet's limit. The clock is the gate's own, because
// a tenant sets its progress deadlines, and restarts them and its Machines' ages with an edit.
const overstay = time.Hour

// Occupier is a namespace that uses more than half of the fleet's limit, and has started no replacement since others
// began to wait for it. From Until it counts for only that half, when others ask. There is at most one, so that a
// cause which stalls every namespace, such as a broken image, still does not reach them all.
type Occupier struct {
	Namespace string
	Until     time.Time
}

// limit is the account of the fleet's limit during one decision.
type limit struct {
	allowed, total int
	used           map[string]int
	// overstayer is the Occupier's namespace once its time is up.
	overstayer        string
	admitted, waiting sets.Set[string]
}

func newLimit(s *Snapshot) *limit {
	l := &limit{allowed: s.Limit, used: map[string]int{}, admitted: sets.New[string](), waiting: sets.New[string]()}
	for namespace, slots := range s.Unfiled {
		l.use(namespace, slots)
	}
	if !s.Now.Before(s.Occupier.Until) {
		l.overstayer = s.Occupier.Namespace
	}
	return l
}

func (l *limit) use(namespace string, slots int) {
	l.total += slots
	l.used[namespace] += slots
}

func (l *limit) excess(namespace string) int { return max(0, l.used[namespace]-l.allowed/2) }

// admit reports whether a namespace may start a replacement, and notes the answer.
func (l *limit) admit(namespace string) bool {
	total := l.total
	if l.overstayer != "" && l.overstayer != namespace {
		total -= l.excess(l.overstayer)
	}
	if total >= l.allowed {
		l.waiting.Insert(namespace)
		return false
	}
	l.admitted.Insert(namespace)
	return true
}

func (l *limit) occupies(namespace string) bool {
	othersWait := l.waiting.Len() > count(l.waiting.Has(namespace))
	return l.excess(namespace) > 0 && !l.admitted.Has(namespace) && (othersWait || namespace == l.overstayer)
}

// occupier returns who that is once all requests are answered, if anyone.
func (l *limit) occupier(s *Snapshot) Occupier {
	if last := s.Occupier; last.Namespace != "" && l.occupies(last.Namespace) {
		return last
	}
	for _, namespace := range slices.Sorted(maps.Keys(l.used)) {
		if l.occupies(namespace) {
			return Occupier{namespace, s.Now.Add(overstay)}
		}
	}
	return Occupier{}
}
