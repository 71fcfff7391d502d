package pool

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// world is a deployment, its Machines as they are, and a cache of them that lags by any number of
// events. Its reconciles use the real poolState, expectations, back-off, planner and gate.
type world struct {
	t    *testing.T
	seed uint64
	*rand.Rand
	now time.Time

	replicas, allowance int
	rollout             Rollout
	revision            string
	homes               map[string]int
	backoff             *v1beta1.PoolBackoff
	// removed were named to the remove subresource, and deleted were deleted by a reconcile.
	removed, deleted map[types.UID]bool

	created      int
	truth, cache store
	// unseen are the events that the cache has not had yet. A deletion has no Machine.
	unseen   []event
	expected *expectations
}

type event struct {
	uid     types.UID
	machine *v1beta1.Machine
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, seed: seed, Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, revision: "0", expected: newExpectations(), homes: map[string]int{},
		removed: map[types.UID]bool{}, deleted: map[types.UID]bool{},
	}
	w.replicas = w.IntN(10)
	w.editStrategy()
	return w
}

func (w *world) editStrategy() {
	w.rollout = Rollout{MaxSurge: w.IntN(4), MaxUnavailable: w.IntN(3), Rolling: true}
	if w.rollout.MaxSurge == 0 {
		w.rollout.MaxUnavailable++
	}
	w.allowance = 1 + w.IntN(6)
}

// store contains Machines in a fixed order, so that a seed always gives the same run.
type store []*v1beta1.Machine

func (s store) index(uid types.UID) int {
	return slices.IndexFunc(s, func(m *v1beta1.Machine) bool { return m.UID == uid })
}

func (s store) get(uid types.UID) *v1beta1.Machine {
	if i := s.index(uid); i >= 0 {
		return s[i]
	}
	return nil
}

func (s store) list() []*v1beta1.Machine { return slices.Clone(s) }

func (s store) count(test func(*v1beta1.Machine) bool) (n int) {
	for _, m := range s {
		if test(m) {
			n++
		}
	}
	return n
}

func (s *store) apply(e event) {
	switch i := s.index(e.uid); {
	case e.machine == nil:
		*s = slices.Delete(*s, i, i+1)
	case i < 0:
		*s = append(*s, e.machine)
	default:
		(*s)[i] = e.machine
	}
}

func (w *world) happen(e event) {
	w.truth.apply(e)
	w.unseen = append(w.unseen, e)
}

func (w *world) change(m *v1beta1.Machine, edit func(*v1beta1.Machine)) {
	changed := *m
	edit(&changed)
	w.happen(event{m.UID, &changed})
}

func (w *world) deliver(n int) {
	for _, e := range w.unseen[:n] {
		if w.cache.apply(e); e.machine == nil {
			w.expected.observeDelete(e.uid)
		}
	}
	w.unseen = w.unseen[n:]
}

func setReady(ready bool) func(*v1beta1.Machine) {
	return func(m *v1beta1.Machine) {
		m.Status.NodeRef, m.Status.Conditions = &v1beta1.NodeReference{}, nil
		if ready && m.Status.FailureReason == "" {
			m.Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue}}
		}
	}
}

func serves(m *v1beta1.Machine) bool {
	return m != nil && len(m.Status.Conditions) > 0 && m.DeletionTimestamp == nil
}

func (w *world) markDeleted(m *v1beta1.Machine) { m.DeletionTimestamp = &metav1.Time{Time: w.now} }

// disturb makes one thing happen.
func (w *world) disturb() {
	w.now = w.now.Add(time.Duration(w.IntN(8)) * time.Second)
	switch w.IntN(16) {
	case 0:
		w.revision = fmt.Sprint(w.IntN(3))
	case 1:
		w.replicas = w.IntN(10)
	case 2:
		w.editStrategy()
		if w.IntN(3) == 0 {
			w.rollout.Closed = paused
		}
		w.rollout.Rolling = w.IntN(6) > 0
	case 3, 4, 5:
		w.deliver(w.IntN(len(w.unseen) + 1))
	case 6, 7, 8, 9:
		w.reconcile(w.IntN(5) == 0)
	default:
		if len(w.truth) > 0 {
			w.disturbMachine(w.truth[w.IntN(len(w.truth))])
		}
	}
}

func (w *world) disturbMachine(m *v1beta1.Machine) {
	switch luck := w.IntN(14); {
	case m.DeletionTimestamp != nil:
		w.happen(event{uid: m.UID})
	case m.Status.FailureReason != "":
	case luck == 0 && m.Status.NodeRef == nil:
		w.change(m, func(m *v1beta1.Machine) { m.Status.FailureReason = v1beta1.ReasonInvalidConfig })
	case luck == 1:
		w.change(m, func(m *v1beta1.Machine) {
			m.Status.FailureReason, m.Status.Conditions = v1beta1.ReasonInstanceVanished, nil
		})
	case luck == 2:
		w.change(m, setReady(false))
	case luck == 3:
		w.change(m, w.markDeleted)
	case luck == 4:
		w.change(m, func(m *v1beta1.Machine) { m.Status.ReplaceRequestedAt = &metav1.Time{Time: w.now} })
	case luck == 5 && w.replicas > 0 && !w.removed[m.UID]:
		w.replicas--
		w.removed[m.UID] = true
	default:
		w.change(m, setReady(true))
	}
}

func (w *world) decide() plan {
	c := poolState{now: w.now, removed: w.removed, outdated: func(m *v1beta1.Machine) bool { return m.Spec.KubernetesVersion != w.revision }}
	machines := w.expected.view(w.cache.list, w.now)
	for _, m := range machines {
		c.add(m)
	}
	w.backoff = nextBackoff(w.backoff, c.members, w.replicas, w.revision, w.now)
	return decide(snapshot{
		replicas: w.replicas, members: c.members, rollout: &w.rollout, lastHomes: w.homes, zones: []string{"a", "b", "c"}, canCreate: true,
		backoff: restrain(w.backoff, c.members, w.now),
	}, w.allowance)
}

// pass does what Syncer.Sync does, and checks the budgets after each write. With loseReplies, writes
// take effect and seem to fail.
func (w *world) reconcile(loseReplies bool) plan {
	p := w.decide()
	if w.expected.needsLiveRead(p.acts(), w.now) {
		w.expected.resync(w.cache, w.truth, w.now)
		p = w.decide()
	}
	w.rollout.Replacing = p.replacing > 0

	// No controller can know of a failure that it has not been told of, so such a Machine counts as serving.
	believed := map[types.UID]bool{}
	for _, m := range w.expected.view(w.cache.list, w.now) {
		if serves(m) && !serves(w.truth.get(m.UID)) && !w.deleted[m.UID] {
			believed[m.UID] = true
		}
	}

	for _, at := range p.create {
		w.created++
		m := &v1beta1.Machine{Spec: v1beta1.MachineSpec{Zone: at.Zone, KubernetesVersion: w.revision}}
		m.Name, m.CreationTimestamp = fmt.Sprintf("m%d-%d", w.IntN(100), w.created), metav1.NewTime(w.now)
		m.UID = types.UID(m.Name)
		if w.change(m, func(*v1beta1.Machine) {}); loseReplies {
			w.expected.invalidate()
		} else {
			w.expected.expectCreate(m)
		}
		instances := w.truth.count(func(m *v1beta1.Machine) bool { return m.Status.FailureReason != v1beta1.ReasonInstanceVanished })
		if instances > w.replicas+w.rollout.MaxSurge {
			w.t.Fatalf("seed %d: %q creates %d instances, for %d replicas and %+v", w.seed, p, instances, w.replicas, w.rollout)
		}
	}

	for _, victim := range p.delete {
		uid := victim.machine.UID
		if m := w.truth.get(uid); m != nil {
			w.change(m, w.markDeleted)
		}
		w.deleted[uid] = true
		delete(believed, uid)
		if loseReplies {
			w.expected.invalidate()
		} else {
			w.expected.didDelete(uid)
		}
		available := len(believed) + w.truth.count(serves)
		if victim.available && !w.removed[uid] && available < w.replicas-w.rollout.MaxUnavailable {
			w.t.Fatalf("seed %d: %q leaves %d available, for %d replicas and %+v", w.seed, p, available, w.replicas, w.rollout)
		}
	}
	return p
}

// converge lets everything go well until nothing is left to do.
func (w *world) converge(afterReconcile func(plan)) {
	w.rollout.Closed, w.rollout.Rolling = nil, true
	for range 100 {
		w.now = w.now.Add(lastRetry)
		for _, m := range w.truth.list() {
			if m.DeletionTimestamp != nil {
				w.happen(event{uid: m.UID})
			} else if !serves(m) && m.Status.FailureReason == "" {
				w.change(m, setReady(true))
			}
		}
		w.deliver(len(w.unseen))
		p := w.reconcile(false)
		if afterReconcile(p); p.acts() || p.lacking > 0 {
			continue
		}
		for _, m := range w.truth {
			if len(w.truth) != w.replicas || !serves(m) || m.Spec.KubernetesVersion != w.revision || m.Status.ReplaceRequestedAt != nil || w.removed[m.UID] {
				w.t.Fatalf("seed %d: it stops with %d of %d Machines, among them %+v", w.seed, len(w.truth), w.replicas, m)
			}
		}
		return
	}
	w.t.Fatalf("seed %d: it does not converge", w.seed)
}

func TestBudgetsHoldAndThePoolConvergesWhateverHappens(t *testing.T) {
	for seed := range uint64(3000) {
		w := newWorld(t, seed)
		if seed%2 == 0 {
			w.converge(func(plan) {})
		}
		for range 80 {
			w.disturb()
		}
		w.converge(func(plan) {})
	}
}

func TestZonesStayBalancedAndLimitsAreKeptThroughRolloutsAndScaling(t *testing.T) {
	for seed := range uint64(150) {
		w := newWorld(t, seed)
		for step := range 6 {
			if step%2 == 0 {
				w.replicas = w.IntN(21)
			} else {
				w.editStrategy()
				w.revision = fmt.Sprint(step)
			}
			w.converge(func(p plan) {
				if step%2 == 1 && (p.replacing > w.allowance || len(w.truth) > w.replicas+w.allowance || len(p.delete) > w.allowance) {
					t.Fatalf("seed %d: %q has %d under way and %d Machines, for %d replicas and a limit of %d", seed, p, p.replacing, len(w.truth), w.replicas, w.allowance)
				}
			})
			zones := map[string]int{"a": 0, "b": 0, "c": 0}
			for _, m := range w.truth {
				zones[m.Spec.Zone]++
			}
			if sizes := slices.Sorted(maps.Values(zones)); sizes[2]-sizes[0] > 1 || len(w.truth) != w.replicas {
				t.Fatalf("seed %d, step %d: the zones have %v, with %+v and a limit of %d", seed, step, zones, w.rollout, w.allowance)
			}
		}
	}
}
