package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// goBack has the pool use its last good revision and versions, for as long as it has any.
func (s *steering) goBack(ctx context.Context) {
	failure, wanted, alike := s.Status.Failure, s.Current, s.Alike
	failed := slices.DeleteFunc(sourcesOf(s.env, wanted, s.now, func(*source) {}), func(source *source) bool {
		return source.lastGood == nil || !slices.Contains(failure.Versions, source.token())
	})
	good := s.setNamed(ptr.Deref(s.Status.LastGood, v1beta1.PoolLastGood{}).MachineSet)
	if failure.MachineSet == "" {
		good = nil
	}
	if good == nil && len(failed) == 0 {
		s.Status.Failure = nil
		s.course.sources = sourcesOf(s.env, wanted, s.now, s.choose)
		return
	}
	for _, source := range failed {
		if s.holds(source.Status) && s.record(ctx, source, func(status *v1beta1.VersionStatus) { giveUp(status, s.now) }) {
			s.env.Recorder.Eventf(source.newest, corev1.EventTypeWarning, v1beta1.ReasonVersionFailed, "%s has gone back to the last good version: %s", s.describe(), failure.Message)
		}
	}

	if good != nil {
		// Going back replaces only what has failed.
		s.Current, s.Alike = good, map[types.UID]bool{}
		for _, set := range s.Sets {
			s.Alike[set.UID] = set != wanted && !alike[set.UID]
		}
	}
	s.course.sources = sourcesOf(s.env, s.Current, s.now, func(source *source) {
		if source.lastGood != nil {
			s.reached(source.WithdrawnAt())
			changes, _ := source.effect()
			source.pinned = changes && (source.Status.State != v1beta1.VersionGood || slices.Contains(failure.Versions, source.token()))
		}
	})
	s.course.abandoned = func(m *v1beta1.Machine) bool {
		return (good != nil && (ownedBy(m, wanted.UID) || alike[ownerOf(m)])) || slices.ContainsFunc(failed, func(source *source) bool { return source.tries(m) })
	}

	var what, back []string
	why := &framework.Blocker{Reason: v1beta1.ReasonVersionFailed}
	if good != nil {
		why.Reason = v1beta1.ReasonRevisionFailed
		what, back = []string{fmt.Sprint("Revision ", rollout.Revision(wanted))}, []string{fmt.Sprint("revision ", rollout.Revision(good))}
	}
	for _, source := range failed {
		what, back = append(what, "the new version of "+source.String()), append(back, "the last good version of "+source.String())
	}
	retry := "The next change"
	if s.Rollout != nil {
		retry += ", or kubectl remuda rollout restart,"
	}
	subject := strings.Join(what, " with ")
	why.Message = fmt.Sprintf("%s has failed: %s. The pool creates its Machines from %s. %s tries again",
		strings.ToUpper(subject[:1])+subject[1:], strings.TrimRight(failure.Message, "."), strings.Join(back, " and "), retry)
	s.course.why = why
}

// report sets the condition UsingLastGood, and what holds the rollout back.
func (s *steering) report() {
	var holdback *Holdback
	for _, source := range s.course.sources {
		if !source.pinned || s.course.why != nil {
			continue
		}
		state := "has not worked in any pool yet"
		if _, disables := source.effect(); disables {
			state = "offers nothing that this pool could create"
		} else if source.Status.State == v1beta1.VersionFailed {
			state = "has failed in the pool that tried it, and is tried again from " + s.turnAt(source.Status).UTC().Format(time.RFC3339)
		} else if underWay(source.Status.Trial, s.now) {
			state = "is on trial in another pool"
			s.reached(source.Status.Trial.Since.Add(turnLength))
			// What it replaced now would have drifted as soon as the trial has passed.
			holdback = &Holdback{Blocker: *framework.Blockerf(v1beta1.ReasonVersionOnTrial, "the new version of %s %s", source, state)}
		}
		s.course.why = framework.Blockerf(v1beta1.ReasonVersionOnTrial, "The new version of %s %s. The pool creates its Machines from the last good one", source, state)
		s.course.deferred = slices.Contains(s.spec.Strategy.ReplaceOn, source.Reason) &&
			slices.ContainsFunc(s.members, func(m *member) bool { return !m.deleting && source.differs(m.machine, source.newest) })
	}
	was := meta.FindStatusCondition(s.Status.Conditions, v1beta1.ConditionUsingLastGood)
	if why := s.course.why; why == nil {
		meta.RemoveStatusCondition(&s.Status.Conditions, v1beta1.ConditionUsingLastGood)
	} else {
		if s.Status.Failure != nil && (was == nil || was.Message != why.Message) {
			s.env.Recorder.Event(s.Object, corev1.EventTypeWarning, why.Reason, why.Message)
		}
		s.SetCondition(v1beta1.ConditionUsingLastGood, true, *why)
	}

	// A tenant's canary does not outlast an administrator's deadline.
	if s.Rollout == nil || s.Status.Failure != nil || s.overdue() {
		return
	}
	if s.Rollout.Holdback = holdback; holdback == nil && s.spec.Strategy.Canary != nil {
		updated, _ := split(s.members, func(m *member) bool { return !s.isOutdated(m) })
		s.Rollout.Holdback = s.canary(updated, s.soak())
	}
}
