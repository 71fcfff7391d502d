package pool

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// enforcedAt returns from when an administrator's deadline has a Machine replaced, or the zero time.
func (c *course) enforcedAt(m *v1beta1.Machine) (first time.Time) {
	for _, drift := range m.Status.Drift {
		if i := slices.IndexFunc(c.sources, func(s *source) bool { return s.Reason == drift.Reason && s.newest.GetName() == drift.Name }); i >= 0 {
			// Its replacement would be the same while the pool keeps to the last good version. The Machine's status
			// also lags behind an edit that is taken back, or a deadline that is lifted.
			source := c.sources[i]
			if !source.differs(m, source.inUse()) {
				continue
			}
			drift.ReplaceBy = source.ReplaceBy(drift.Since)
		}
		if drift.ReplaceBy == nil {
			continue
		}
		if at := rollout.EnforcedAt(&drift); first.IsZero() || at.Before(first) {
			first = at
		}
	}
	return first
}

// overdue reports whether a deadline overrules the pool's settings for any of its Machines.
func (s *steering) overdue() bool {
	return slices.ContainsFunc(s.members, func(m *member) bool {
		at := s.course.enforcedAt(m.machine)
		return !m.deleting && !at.IsZero() && !s.now.Before(at)
	})
}

func (m *member) drifted() bool {
	return !m.deleting && meta.IsStatusConditionTrue(m.machine.Status.Conditions, v1beta1.ConditionDrifted)
}

// showDrift counts the Machines that have drifted, and keeps the condition Overdue.
func (sc *scope) showDrift() {
	overdue, _ := split(sc.members, func(m *member) bool {
		return meta.IsStatusConditionTrue(m.machine.Status.Conditions, v1beta1.ConditionOverdue)
	})
	sc.Status.DriftedReplicas, sc.Status.OverdueReplicas = int32(count(sc.members, (*member).drifted)), int32(len(overdue))
	if len(overdue) == 0 {
		meta.RemoveStatusCondition(&sc.Status.Conditions, v1beta1.ConditionOverdue)
		return
	}
	oldest := slices.MinFunc(overdue, byAge)
	sc.SetCondition(v1beta1.ConditionOverdue, true, framework.Blocker{Reason: v1beta1.ReasonDeadlinePassed, Message: fmt.Sprintf("%d of the Machines are overdue, such as %s: %s",
		len(overdue), oldest.name, meta.FindStatusCondition(oldest.machine.Status.Conditions, v1beta1.ConditionOverdue).Message)})
}
