// Package pool creates the Machines of sets and deployments, and asks the gate to delete them. A deployment and
// all its sets are one pool, for which one decision is made from one snapshot, so that no budget is ever
// split between two controllers with two views.
package pool

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ErrStale means that a cache is behind, and the reconcile must be tried again. The worker retries it without
// logging it.
var ErrStale = apierrors.NewConflict(v1beta1.Resource("machinesets"), "", errors.New("the cache is behind"))

// autoscalerGrace is how long a new pool without replicas waits for a MachineAutoscaler that is applied with it.
const autoscalerGrace = 3 * time.Second

// Object is a MachineSet or a MachineDeployment.
type Object interface {
	metav1.Object
	runtime.Object
}

// Pool is a set on its own, or a deployment with its sets.
type Pool struct {
	Object Object
	// Live reads Object from the server.
	Live func(context.Context) (Object, error)
	Spec *v1beta1.PoolSpec
	// Status is a copy of the pool's, which Sync brings up to date.
	Status *v1beta1.PoolStatus
	// Sets own the pool's Machines. Current is the one that the template asks for. Sync puts the last good one in its
	// place if it has failed, and makes new Machines from that.
	Sets    []*v1beta1.MachineSet
	Current *v1beta1.MachineSet

	// Alike holds the other sets whose Machines are as up to date as those of Current.
	Alike map[types.UID]bool

	// Blocked is a blocker that the caller knows of.
	Blocked *framework.Blocker
	// Rollout is nil for a set.
	Rollout *Rollout
	// Wake has the pool reconciled again.
	Wake func()

	course course
}

// Outcome is how a pool stands after a reconcile.
type Outcome struct {
	// RequeueAfter is when to look again if no event comes, or zero.
	RequeueAfter time.Duration
	// Sizes counts the Machines of each set that are not being deleted.
	Sizes map[types.UID]int32
	// Occupied contains the sets that own any Machine at all.
	Occupied map[types.UID]bool
	// Updated and Outdated count the Machines that are not being deleted.
	Updated, Outdated int32
	// Current counts the updated ones that have not drifted either.
	Current int32
	// UpdatedAvailable counts those that are both, and Draining the outdated ones that are being deleted.
	UpdatedAvailable, Draining int32
	// Replacing counts the voluntary replacements under way.
	Replacing int32
	// Balanced is true once Rollout.RebalanceAt has been carried out.
	Balanced bool
	// Wait is what the gate holds the pool's requests back for, other than its own new Machines, or nil.
	Wait *framework.Blocker
	// Failed says why the pool has gone back, and Deferred which version it waits for before it replaces Machines.
	Failed, Deferred *framework.Blocker
}

// Syncer brings pools to their specs. The set and deployment controllers share one.
type Syncer struct {
	env  *framework.Env
	gate disruption.Gate
	// preview is set in a Syncer that does not act.
	preview func(Object, Forecast)

	mu           sync.Mutex
	expectations map[types.UID]*expectations
}

// NewSyncer returns a Syncer. Call it before the informers start.
func NewSyncer(env *framework.Env, gate disruption.Gate) (*Syncer, error) {
	k := &Syncer{env: env, gate: gate, expectations: map[types.UID]*expectations{}}
	env.KubeInformers.Core().V1().ResourceQuotas().Informer()
	informers := env.Informers.Machine().V1beta1()
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) {
		if before == nil {
			return
		}
		if owner := metav1.GetControllerOfNoCopy(before); owner != nil && (after == nil || after.UID != before.UID || !ownedBy(after, owner.UID)) {
			k.mu.Lock()
			l := k.expectations[owner.UID]
			k.mu.Unlock()
			if l != nil {
				l.observeDelete(before.UID)
			}
		}
	})
	framework.Watch(informers.MachineSets().Informer(), func(before, after *v1beta1.MachineSet) {
		if before != nil && (after == nil || after.UID != before.UID) {
			k.mu.Lock()
			defer k.mu.Unlock()
			delete(k.expectations, before.UID)
		}
	})
	return k, env.IndexMachines(byClaimant, claimant)
}

func (s *Syncer) expectationsOf(set *v1beta1.MachineSet) *expectations {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expectations[set.UID] == nil {
		s.expectations[set.UID] = newExpectations()
	}
	return s.expectations[set.UID]
}

// scope is one look at a pool.
type scope struct {
	*Syncer
	*Pool
	poolState
	options  placementOptions
	occupied map[types.UID]bool
	// origins says, of each Machine that the gate has been asked about, who is behind that.
	origins map[types.UID]v1beta1.Origin
	planner *planner
	plan    plan
	// wait is Outcome's, and recheck is when to ask the gate again although it will not say so.
	wait    *framework.Blocker
	recheck time.Duration
	// rejection is the server's answer to a create that it would not take.
	rejection error
	// balanced is Outcome's.
	balanced bool
}

func (sc *scope) replicas() int { return int(ptr.Deref(sc.Spec.Replicas, 1)) }

// Sync adopts, creates and deletes a pool's Machines, and updates pool.Status. Without an Outcome
// nothing was decided, and the status must not be written; with one it should be, even after an error.
func (s *Syncer) Sync(ctx context.Context, pool *Pool) (*Outcome, error) {
	for _, set := range pool.Sets {
		l := s.expectationsOf(set)
		if !l.reconciling.TryLock() {
			return nil, ErrStale
		}
		defer l.reconciling.Unlock()
	}
	if err := s.adopt(ctx, pool); err != nil {
		return nil, err
	}

	stored := pool.Status.DeepCopy()
	steering := s.steer(ctx, pool)
	p := s.computePlan(pool, stored)
	if read, err := p.readLiveIfNeeded(ctx); err != nil {
		return nil, err
	} else if read {
		p = s.computePlan(pool, stored)
	}
	if s.preview != nil {
		s.preview(pool.Object, p.forecast(ctx))
		return nil, nil
	}
	if p.metSetback(stored) {
		return nil, errors.Join(p.recordSetback(ctx, stored), steering.err)
	}
	if !p.options.frozen {
		if err := steering.claim(ctx, p.planner); err != nil {
			return nil, err
		}
	}
	p.weighPods(ctx)

	confirm := sync.OnceValue(func() error { return s.confirm(ctx, pool, pool.inUse()) })
	var unconfirmed error
	answers, err := p.ask(ctx, func(ctx context.Context, granted []*disruption.Request) error {
		if unconfirmed = confirm(); unconfirmed == nil {
			unconfirmed = p.confirmAnnotations(ctx, stored, granted)
		}
		return unconfirmed
	})
	if answers == nil || unconfirmed != nil {
		return nil, err
	}
	p.plan = p.planner.grow(answers)
	p.enterShares()
	if p.options.frozen {
		p.plan.create, p.plan.lacking = nil, p.plan.lacking+len(p.plan.create)
	}
	if wait := pool.Object.GetCreationTimestamp().Add(autoscalerGrace).Sub(p.now); stored.ReplicasDefaulted && wait > 0 && wait <= autoscalerGrace {
		p.plan.create, p.recheck = nil, framework.MinRequeue(p.recheck, wait)
	}
	if len(p.plan.create) > 0 {
		if err := confirm(); err != nil {
			return nil, err
		}
		err = errors.Join(err, p.createMachines(ctx))
	}
	return p.report(), errors.Join(err, steering.err)
}

// Observe updates the status of a set whose Machines something else creates and deletes, and returns
// when to look again.
func (s *Syncer) Observe(pool *Pool) time.Duration {
	p := s.observe(pool)
	pool.Status.Backoff, pool.Status.Exhausted, pool.Status.LastGood, pool.Status.Failure = nil, nil, nil, nil
	meta.RemoveStatusCondition(&pool.Status.Conditions, v1beta1.ConditionUsingLastGood)
	p.writeStatus(nil)
	return p.nextTransition
}

// Confirm makes sure that the pool is as the cache shows it: not deleted, and with the back-off and
// the removals that were last written.
func (p *Pool) Confirm(ctx context.Context) error {
	live, err := p.Live(ctx)
	if err == nil && live.GetResourceVersion() != p.Object.GetResourceVersion() {
		return ErrStale
	}
	return err
}

func (p *Pool) setOf(m *v1beta1.Machine) *v1beta1.MachineSet {
	return p.Sets[slices.IndexFunc(p.Sets, func(set *v1beta1.MachineSet) bool { return ownedBy(m, set.UID) })]
}

func (s *Syncer) observe(pool *Pool) *scope {
	p := &scope{Syncer: s, Pool: pool, occupied: map[types.UID]bool{}}
	placementChanged := rollout.PlacementChanged(&pool.Current.Spec.PoolSpec)
	p.poolState = poolState{
		now:      s.env.Clock.Now(),
		minReady: time.Duration(pool.Spec.MinReadySeconds) * time.Second,
		removed:  map[types.UID]bool{},
		deadline: pool.course.enforcedAt,
		discards: pool.course.discards,
		cordoned: func(m *v1beta1.Machine) bool { return Cordoned(s.env, m) },
		outdated: func(m *v1beta1.Machine) bool {
			return (!ownedBy(m, pool.Current.UID) && !pool.Alike[ownerOf(m)]) || placementChanged(m) || pool.course.outdated(m, p.now)
		},
	}
	for _, removal := range pool.Status.PendingRemovals {
		p.removed[removal.UID] = true
	}
	for _, set := range pool.Sets {
		for _, removal := range set.Status.PendingRemovals {
			p.removed[removal.UID] = true
		}
		for _, machine := range s.expectationsOf(set).view(func() []*v1beta1.Machine { return s.cached(set) }, p.now) {
			p.occupied[set.UID] = true
			if s.counts(machine) {
				p.add(machine)
			}
		}
	}
	return p
}

// cached returns a set's Machines. They are counted by owner, whatever their labels, so a set always
// recognises what it created.
func (s *Syncer) cached(set *v1beta1.MachineSet) []*v1beta1.Machine {
	return slices.DeleteFunc(s.env.Machines(framework.ByOwner, string(set.UID)), func(m *v1beta1.Machine) bool {
		return m.Namespace != set.Namespace
	})
}

// computePlan takes a snapshot, and chooses the Machines that should leave.
func (k *Syncer) computePlan(pool *Pool, stored *v1beta1.PoolStatus) *scope {
	p := k.observe(pool)
	spec := &pool.Current.Spec.PoolSpec
	p.options = placementOptionsOf(k.env, spec, &pool.course)
	if move := pool.Object.GetAnnotations()[v1beta1.MovingAnnotation]; move != "" {
		command, _, _ := strings.Cut(move, "/")
		p.options.frozen, p.options.blocker = true, framework.Blockerf(v1beta1.ReasonMoving,
			"kubectl remuda %.16s is moving Machines, so the pool creates and deletes none; if that command has ended, run it again", command)
	}
	s := snapshot{
		replicas: p.replicas(), members: p.members, policy: pool.Spec.DeletePolicy, rollout: pool.Rollout,
		zones: p.options.zones, sizes: p.options.sizes, fallbacks: p.options.fallbacks, wanted: Wanted(pool.Object.GetAnnotations()), canCreate: p.options.blocker == nil,
		lastHomes: homesOf(stored.Zones), lastShares: Shares(stored.Sizes), capacities: capacitiesOf(stored.Shape),
	}
	if shares := p.rebalance(); shares != nil {
		s.lastHomes, s.rebalancing = shares, true
	}
	normal := meaning.Normal(rollout.Instances(spec))
	hashed := append([]any{normal.Template.Spec, normal.Zones, normal.Fallbacks, p.options.classGeneration}, pool.course.versions()...)
	for _, size := range normal.Sizes {
		hashed = append(hashed, size)
	}
	specHash := meaning.SpellingHash(hashed)
	pool.Status.Backoff = nextBackoff(stored.Backoff, p.members, s.replicas, specHash, p.now)
	s.backoff = restrain(pool.Status.Backoff, p.members, p.now)
	pool.Status.Exhausted, s.exhausted = nextExhausted(stored.Exhausted, p.members, p.now)
	p.planner = choose(s)
	return p
}

// weighPods chooses again with what runs on each Node, if only a count was asked for and there is a choice.
func (sc *scope) weighPods(ctx context.Context) {
	byCount := func(d departure) bool { return d.cause == v1beta1.DisruptionResize && !d.useless && !d.annotated }
	if sc.planner.replicas == 0 || sc.options.frozen || !slices.ContainsFunc(sc.planner.leaving, byCount) {
		return
	}
	var machines []*v1beta1.Machine
	for _, m := range sc.members {
		if !m.deleting {
			machines = append(machines, m.machine)
		}
	}
	occupancies := sc.gate.Occupancies(ctx, machines)
	for _, m := range sc.members {
		if o := occupancies[m.machine.UID]; o != nil {
			m.pods, m.drained, m.objects = o.Pods, o.Drained(), o.Objector != "" || o.Err != nil
		}
	}
	sc.planner = choose(sc.planner.snapshot)
}

// readLiveIfNeeded compares the expectations with the server, and reports whether it did.
func (sc *scope) readLiveIfNeeded(ctx context.Context) (bool, error) {
	acting := !sc.options.frozen && sc.planner.mayAct()
	if !slices.ContainsFunc(sc.Sets, func(set *v1beta1.MachineSet) bool {
		return sc.expectationsOf(set).needsLiveRead(acting, sc.now)
	}) {
		return false, nil
	}
	cached := map[types.UID][]*v1beta1.Machine{}
	for _, set := range sc.Sets {
		cached[set.UID] = sc.cached(set)
	}
	live, err := sc.listByOwner(ctx, sc.Object.GetNamespace())
	if err != nil {
		return false, err
	}
	for _, set := range sc.Sets {
		sc.expectationsOf(set).resync(cached[set.UID], live[set.UID], sc.now)
	}
	return true, nil
}

// confirmAnnotations makes sure that the cache shows which Machines were marked for deletion before the
// pool's latest edit. The upstream autoscaler drains a Node, marks its Machine, and lowers replicas at once.
func (sc *scope) confirmAnnotations(ctx context.Context, stored *v1beta1.PoolStatus, granted []*disruption.Request) error {
	chosen := func(r *disruption.Request) bool {
		return (r.Covered || r.Cause == v1beta1.DisruptionResize) && !sc.removed[r.Machine.UID] && r.Machine.Annotations[v1beta1.DeleteMachineAnnotation] == ""
	}
	if stored.ObservedGeneration == sc.Object.GetGeneration() || !slices.ContainsFunc(granted, chosen) {
		return nil
	}
	live, err := sc.listByOwner(ctx, sc.Object.GetNamespace())
	if err != nil {
		return err
	}
	marked := map[types.UID]bool{}
	for _, set := range sc.Sets {
		for _, m := range live[set.UID] {
			marked[m.UID] = m.Annotations[v1beta1.DeleteMachineAnnotation] != ""
		}
	}
	if slices.ContainsFunc(sc.members, func(m *member) bool { return marked[m.machine.UID] && !m.annotated && !m.deleting }) {
		return ErrStale
	}
	return nil
}

func ownedBy(m *v1beta1.Machine, owner types.UID) bool { return ownerOf(m) == owner }

func ownerOf(m *v1beta1.Machine) types.UID {
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
		return owner.UID
	}
	return ""
}
