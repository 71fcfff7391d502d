package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// steering is the part of a reconcile that chooses what a pool's Machines are made of: the revision that its template
// asks for and the newest versions, or the last good ones.
type steering struct {
	*Syncer
	*Pool
	judge
	candidate
	// spec is a deployment's, with defaults. For a set it contains only those.
	spec    *v1beta1.MachineDeploymentSpec
	members []*member
	// err is from writes to a source's status. The pool can go on without them.
	err error
}

// steer sets pool.Current and pool.course, and records successes and failures.
func (k *Syncer) steer(ctx context.Context, pool *Pool) *steering {
	s := k.newSteering(pool)
	hash := s.attemptHash()
	if failure := s.Status.Failure; failure != nil && failure.SpecHash != hash && !rollout.RestartImminent(s.spec, s.now) {
		s.Status.Failure = nil
	}
	if s.Status.Failure == nil {
		s.try(ctx, hash)
	}
	if s.Status.Failure != nil {
		s.goBack(ctx)
	}
	s.report()
	s.course.again = s.again
	return s
}

func (k *Syncer) newSteering(pool *Pool) *steering {
	pool.course = course{}
	s := &steering{Syncer: k, Pool: pool, spec: &v1beta1.MachineDeploymentSpec{}}
	if d, ok := pool.Object.(*v1beta1.MachineDeployment); ok {
		s.spec = &v1beta1.MachineDeploymentSpec{Strategy: *d.Spec.Strategy.DeepCopy(), RestartAt: d.Spec.RestartAt, ProgressDeadlineSeconds: d.Spec.ProgressDeadlineSeconds}
	}
	s.spec = v1beta1.WithDefaults(s.spec)
	s.candidate = candidate{uid: pool.Object.GetUID(), namespace: pool.Object.GetNamespace(), restartAt: ptr.Deref(s.spec.RestartAt, metav1.Time{}).Time}
	s.course.spec = s.spec
	seen := k.observe(pool)
	s.members = seen.members
	s.judge = judge{now: seen.now, canaries: 1, proof: seen.minReady, deadline: time.Duration(*s.spec.ProgressDeadlineSeconds) * time.Second}
	if canary := s.spec.Strategy.Canary; canary != nil {
		s.canaries, s.proof = int(max(1, min(*canary.Replicas, ptr.Deref(s.Spec.Replicas, 1)))), s.proof+s.soak()
	}
	return s
}

func (s *steering) soak() time.Duration {
	return ptr.Deref(s.spec.Strategy.Canary.Soak, v1beta1.Duration{}).Duration
}

// attemptHash changes with anything that could make new Machines work, and with a restart.
func (s *steering) attemptHash() string {
	set := &s.Current.Spec
	made := rollout.Instances(&set.PoolSpec)
	made.Template.Spec.Node = set.Template.Spec.Node
	return meaning.SpellingHash([]any{
		meaning.Hash(made),
		s.spec.RestartAt, tokens(sourcesOf(s.env, s.Current, s.now, func(*source) {})),
	})
}

func tokens(sources []*source) (tokens []string) {
	for _, source := range sources {
		tokens = append(tokens, source.token())
	}
	return tokens
}

func (s *steering) ofRevision(m *member) bool {
	return ownedBy(m.machine, s.Current.UID) || s.Alike[ownerOf(m.machine)]
}

func (s *steering) setNamed(name string) *v1beta1.MachineSet {
	if i := slices.IndexFunc(s.Sets, func(set *v1beta1.MachineSet) bool { return set.Name == name && set.DeletionTimestamp == nil }); i >= 0 && !IsHolder(s.Sets[i]) {
		return s.Sets[i]
	}
	return nil
}

// try has the pool use what it wants and may, and judges the Machines of whatever has not worked for it yet.
func (s *steering) try(ctx context.Context, hash string) {
	was := ptr.Deref(s.Status.LastGood, v1beta1.PoolLastGood{})
	good, failure := v1beta1.PoolLastGood{MachineSet: s.lastGoodSet(was.MachineSet)}, v1beta1.PoolFailure{SpecHash: hash}
	var suspects []*member
	if set := s.setNamed(good.MachineSet); set != nil && set != s.Current && !s.Alike[set.UID] {
		failure.MachineSet = s.Current.Name
		suspects, _ = split(s.members, s.ofRevision)
	}

	s.course.sources = sourcesOf(s.env, s.Current, s.now, s.choose)
	seasoned := s.Status.LastGood != nil || slices.ContainsFunc(s.members, func(m *member) bool { return disruption.WasUsable(m.machine) })
	for _, source := range s.course.sources {
		if slices.Contains(was.Versions, source.token()) {
			good.Versions = append(good.Versions, source.token())
			continue
		} else if source.pinned {
			continue
		}
		changes, _ := source.effect()
		passed := source.Status.State == v1beta1.VersionGood
		if passed && !changes {
			good.Versions = append(good.Versions, source.token())
			continue
		}
		switch tried := s.trying(source); {
		case s.proves(tried):
			if passed || s.record(ctx, source, func(status *v1beta1.VersionStatus) { status.State, status.Trial = v1beta1.VersionGood, nil }) {
				good.Versions = append(good.Versions, source.token())
			}
		case changes && len(tried) > 0 && (seasoned || !passed):
			failure.Versions, suspects = append(failure.Versions, source.token()), append(suspects, tried...)
		}
	}
	if good.MachineSet != "" || good.Versions != nil {
		s.Status.LastGood = &good
	}

	s.calmSince = s.watchCalm()
	if failure.Message = s.fault(suspects); failure.Message != "" {
		failure.FailedAt = metav1.NewTime(s.now).Rfc3339Copy()
		s.Status.Failure = &failure
	}
}

// proves asks for fewer Machines than the canary has only if the pool will not create more of them.
func (s *steering) proves(tried []*member) bool {
	coming := len(tried) + count(s.members, func(m *member) bool { return !m.deleting && s.isOutdated(m) })
	return s.soaked(tried) >= max(1, min(s.canaries, coming))
}

func (s *steering) isOutdated(m *member) bool {
	return m.outdated || s.course.outdated(m.machine, s.now)
}

// lastGoodSet returns the name of the set to which a deployment could go back, or "".
func (s *steering) lastGoodSet(stored string) string {
	if s.Rollout == nil {
		return ""
	}
	if tried, _ := split(s.members, s.ofRevision); stored == s.Current.Name || s.soaked(tried) >= s.canaries {
		return s.Current.Name
	}
	if s.setNamed(stored) != nil {
		return stored
	}
	for _, set := range slices.Backward(s.Sets) {
		if set != s.Current && s.setNamed(set.Name) != nil && slices.ContainsFunc(s.members, func(m *member) bool { return m.available && ownedBy(m.machine, set.UID) }) {
			return set.Name
		}
	}
	return ""
}

func (s *steering) trying(source *source) []*member {
	tried, _ := split(s.members, func(m *member) bool { return source.tries(m.machine) })
	return tried
}

// choose pins a source to its last good version, unless the pool has the turn or could take it.
func (s *steering) choose(source *source) {
	if source.lastGood == nil || source.Status.State == v1beta1.VersionGood {
		return
	}
	s.reached(source.WithdrawnAt())
	switch changes, disables := source.effect(); {
	case disables:
		source.pinned = true
	case !changes, s.holds(source.Status), s.insists(source.Status, s.now):
	case s.reached(s.turnAt(source.Status)):
		source.unclaimed = true
	default:
		source.pinned = !s.hasBegun(source)
	}
}

func (s *steering) hasBegun(source *source) bool {
	return slices.ContainsFunc(s.members, func(m *member) bool { return !m.deleting && source.tries(m.machine) })
}

// claim takes the turns that the pool is about to use. It fails if another pool may have been first.
func (s *steering) claim(ctx context.Context, plan *planner) error {
	for _, source := range s.course.sources {
		if !source.unclaimed || source.Status.State == v1beta1.VersionGood ||
			(len(plan.living()) >= plan.replicas && plan.waitingToStart() == 0 && !s.hasBegun(source)) {
			continue
		}
		err := source.write(ctx, func(status *v1beta1.VersionStatus) { s.take(status, s.now) })
		if apierrors.IsConflict(err) {
			return err
		} else if s.err = errors.Join(s.err, err); err == nil {
			s.env.Recorder.Eventf(source.newest, corev1.EventTypeNormal, v1beta1.ReasonVersionOnTrial, "%s tries the new version first", s.describe())
		}
	}
	return nil
}

func (s *steering) record(ctx context.Context, source *source, change func(*v1beta1.VersionStatus)) bool {
	err := source.write(ctx, change)
	s.err = errors.Join(s.err, err)
	return err == nil
}

func (s *steering) describe() string {
	key := s.Key()
	return fmt.Sprintf("%s %s/%s", key.Kind, key.Namespace, key.Name)
}

// watchCalm returns judge.calmSince. It is kept in memory, since no Node can join while Remuda is down.
func (s *steering) watchCalm() time.Time {
	calm := placementOptionsOf(s.env, &s.Current.Spec.PoolSpec, &s.course).blocker == nil && !cutOff(s.members)
	if config, err := s.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		stopped := meta.FindStatusCondition(config.Status.Conditions, v1beta1.ConditionRemediationStopped)
		calm = calm && (stopped == nil || stopped.Status != metav1.ConditionTrue || stopped.Reason == v1beta1.ReasonPaused || s.gate.Spares(s.Current.Namespace))
	}
	since := &s.expectationsOf(s.Current).calmSince
	if !calm {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = s.now.Truncate(time.Second)
	}
	return *since
}
