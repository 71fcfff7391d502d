package controlplane

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// policy says when outdated Machines are replaced.
type policy struct{ rolling, windowOpen bool }

// step is the one thing that an Active set does next. With no action, progress says what it waits for.
type step struct {
	// create is the index that gets a new Machine.
	create *int
	delete *machine
	// replaces is the Machine that the new one is to take over from, and cause is why it, or delete, goes.
	replaces *machine
	cause    v1beta1.DisruptionCause
	remove   *member

	progress *framework.Blocker
}

func replacing(format string, args ...any) *framework.Blocker {
	return framework.Blockerf(v1beta1.ReasonReplacing, format, args...)
}

// degraded returns what halts the set, or nil.
func (s *state) degraded() *framework.Blocker {
	if halt := s.etcdBlocker(); halt != nil {
		return halt
	}
	// One that has left its load balancers and then outlived the others can still let new members in.
	survives := func(m *machine) bool { return m.deleting && m.nodeReady && m.votes() && m.member.healthy }
	if !slices.ContainsFunc(s.machines, s.ready) && !slices.ContainsFunc(s.machines, survives) {
		return framework.Blockerf(v1beta1.ReasonNoReadyMachines, "no control-plane Machine is ready; adopt the control plane's instances, or fix them")
	}
	if stranger := first(s.members, func(m *member) bool { return m.machine == nil && m.healthy }); stranger != nil {
		return framework.Blockerf(v1beta1.ReasonUnmanagedMembers, "the etcd member %s has no Machine; adopt its instance, or remove the member", stranger)
	}
	if extra := first(s.machines, func(m *machine) bool { return m.index == noIndex && !m.deleting }); extra != nil {
		return framework.Blockerf(v1beta1.ReasonExcessIndexes, "all %d indexes are taken, so %s has none; delete a Machine", s.replicas, extra.name)
	}
	for index := range s.replicas {
		if twins := filter(s.living(index), func(m *machine) bool { return m.current() && s.ready(m) }); len(twins) > 1 {
			return framework.Blockerf(v1beta1.ReasonExcessUpdatedReplicas, "%s and %s are both ready and up to date at index %d; delete one", twins[0].name, twins[1].name, index)
		}
	}
	if failed := first(s.machines, func(m *machine) bool { return m.joining && m.failure != "" && m.current() && !m.deleting }); failed != nil {
		return framework.Blockerf(v1beta1.ReasonFailedReplacement, "%s will never join (%s); correct the template, or delete the Machine to try again", failed.name, failed.failure)
	}
	return nil
}

// plan returns the next step of a set that is not degraded.
func (s *state) plan(p policy) step {
	for _, decide := range []func(policy) step{s.dropDead, s.retire, s.preflightChecks, s.replace} {
		if next := decide(p); next.progress != nil {
			return next
		}
	}
	return step{progress: framework.Blockerf(v1beta1.ReasonRolloutComplete, "Every Machine is ready and up to date")}
}

// dropDead clears away what would keep a new member from joining, or leaves the quorum no slack.
func (s *state) dropDead(p policy) step {
	// A Machine without a member may be the owner of one that matches none.
	if !slices.ContainsFunc(s.machines, func(m *machine) bool { return m.built && m.member == nil }) {
		if ghost := first(s.members, func(m *member) bool { return m.machine == nil && (m.learner || m.dead) }); ghost != nil {
			return step{remove: ghost, progress: replacing("Removing the etcd member %s, which has no Machine", ghost)}
		}
	}
	if slices.ContainsFunc(s.machines, func(m *machine) bool { return m.deleting && m.dead() }) {
		return step{}
	}
	// Four voters with one dead survive no further failure, where the three that live survive one.
	surplus := len(s.voters()) > s.replicas
	for _, m := range filter(s.machines, func(m *machine) bool { return !m.deleting }) {
		vanished := m.failure != "" && !m.joining
		switch {
		case m.dead() && m.joining && m.current():
			// The Machine stays to be looked at, or a bad template would create machines without end.
			return step{remove: m.member, progress: replacing("Removing the etcd member of %s, which died while it joined", m.name)}
		case m.dead() && m.unwanted, p.rolling && (vanished || (m.dead() && (surplus || (!m.current() && p.windowOpen)))):
			return step{delete: m, cause: v1beta1.DisruptionFailure, progress: replacing("Deleting %s, which is dead, before its replacement is created", m.name)}
		}
	}
	return step{}
}

// retire deletes the Machine that an index no longer needs.
func (s *state) retire(policy) step {
	if attempt := first(s.machines, func(m *machine) bool { return m.joining && !m.current() && !m.deleting }); attempt != nil {
		return step{delete: attempt, cause: v1beta1.DisruptionWithdrawal, progress: replacing("Deleting %s, which became outdated before it served", attempt.name)}
	}
	for index := range s.replicas {
		living := s.living(index)
		if len(living) < 2 {
			continue
		}
		older, newer := living[0], living[len(living)-1]
		switch {
		case s.available(newer) && (newer.current() || !older.current() || !s.ready(older)):
			return step{delete: older, cause: older.cause(), progress: replacing("Deleting %s, which %s has replaced", older.name, newer.name)}
		case !newer.current() && s.ready(older):
			return step{delete: newer, cause: v1beta1.DisruptionWithdrawal, progress: replacing("Deleting %s, which is no longer wanted in place of %s", newer.name, older.name)}
		}
	}
	return step{}
}

// preflightChecks delays a new Machine until it would be the only change to etcd, and the only surplus.
func (s *state) preflightChecks(policy) step {
	if unhealthyVoter := s.unhealthyVoter(); unhealthyVoter != nil {
		return step{progress: framework.Blockerf(v1beta1.ReasonUnhealthy, "Waiting, because %s", unhealthyAdvice(unhealthyVoter))}
	}
	if m := first(s.machines, func(m *machine) bool { return m.joining && !m.deleting }); m != nil {
		return step{progress: replacing("Waiting for %s to join: %s. If it cannot, delete it", m.name, s.unready(m))}
	}
	if learner := first(s.members, func(m *member) bool { return m.learner }); learner != nil {
		return step{progress: replacing("Waiting for the etcd learner %s to be promoted or removed", learner)}
	}
	if len(s.machines) <= s.replicas {
		return step{}
	}
	if m := first(s.machines, func(m *machine) bool { return m.deleting }); m != nil {
		return step{progress: replacing("Waiting for %s to be deleted; its Deleting condition says what blocks it", m.name)}
	}
	return s.awaitReadiness()
}

func (s *state) awaitReadiness() step {
	if m := first(s.machines, func(m *machine) bool { return !s.available(m) }); m != nil {
		return step{progress: framework.Blockerf(v1beta1.ReasonUnhealthy, "Waiting for %s: %s. Fix it, or delete the Machine", m.name, s.unavailable(m))}
	}
	return step{}
}

// replace picks the index that needs a new Machine most: a gap before a Machine that still works.
func (s *state) replace(p policy) step {
	create := func(index int, why string) step {
		return step{create: &index, progress: replacing("Creating a Machine for index %d, %s", index, why)}
	}
	for _, covered := range []bool{false, true} {
		for index := range s.replicas {
			if len(s.living(index)) == 0 && covered == slices.ContainsFunc(s.machines, func(m *machine) bool { return m.index == index && s.ready(m) }) {
				return create(index, "which has none that stays")
			}
		}
	}

	stale := filter(s.machines, func(m *machine) bool { return !m.current() })
	slices.SortStableFunc(stale, func(a, b *machine) int { return cmp.Compare(a.index, b.index) })
	due := filter(stale, func(m *machine) bool { return m.unwanted || (p.rolling && (p.windowOpen || m.overdue)) })
	next := first(due, func(m *machine) bool { return !s.available(m) })
	if next == nil {
		if waiting := s.awaitReadiness(); waiting.progress != nil || len(stale) == 0 {
			return waiting
		}
		next = first(due, s.ready)
	}
	if next != nil {
		surge := create(next.index, "to replace "+next.name)
		surge.replaces, surge.cause = next, next.cause()
		return surge
	}
	if p.rolling {
		return step{progress: framework.Blockerf(v1beta1.ReasonOutsideWindow, "%s; it is replaced in the next maintenance window", describeStale(stale[0]))}
	}
	return step{progress: framework.Blockerf(v1beta1.ReasonAwaitingDeletion, "%s; delete it to have it replaced", describeStale(stale[0]))}
}

func describeStale(m *machine) string {
	return fmt.Sprintf("%s differs from the template in %s", m.name, m.outdated)
}
