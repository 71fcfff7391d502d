package controlplane

import (
	"fmt"
	"slices"
)

// removalStep is the next step of a deleted Machine. With no field set, it may continue.
type removalStep struct {
	wait string
	// newLeader takes the leadership from the Machine's member.
	newLeader *member
	remove    *member
}

func waitFor(format string, args ...any) removalStep {
	return removalStep{wait: fmt.Sprintf(format, args...)}
}

// depart decides whether a deleted Machine may be drained or, once it has been, destroyed.
func (s *state) planRemoval(m *machine, drained bool) removalStep {
	switch halt := s.etcdBlocker(); {
	case halt != nil:
		return removalStep{wait: halt.Message}
	case s.managed && m.member == nil:
		if stranger := first(s.voters(), func(v *member) bool { return v.machine == nil && !v.dead }); stranger != nil {
			return waitFor("the etcd member %s matches no Machine by name or address, so it may be this one's; adopt its instance, or remove the member", stranger)
		}
		return removalStep{}
	case s.managed && (m.member.learner || m.member.dead):
		// It adds nothing to the quorum, and no replacement can join while it is there. So it does not wait for the drain.
		return removalStep{remove: m.member}
	case !s.managed && (m.joining || !m.nodeReady) && s.readyBeside(m) > 0:
		return removalStep{}
	}

	if why := s.needed(m); why != "" {
		return removalStep{wait: why}
	}
	if next := s.nextToLeave(); next != m {
		return waitFor("control-plane Machines leave one at a time, and it is the turn of %s", next.name)
	}
	switch {
	case !drained || !s.managed:
		return removalStep{}
	case m.member.leader:
		return removalStep{newLeader: s.leaderCandidate(m)}
	}
	return removalStep{remove: m.member}
}

// needed returns why the control plane cannot spare a working Machine, or "".
func (s *state) needed(m *machine) string {
	if unhealthyVoter := s.unhealthyVoter(); unhealthyVoter != nil {
		return unhealthyAdvice(unhealthyVoter)
	}
	// While a third Machine is unwell it is enough that this one's deletion takes no API server away: it has
	// a successor, or serves no longer and none is on its way, or has never served.
	ready := s.readyBeside(m)
	awaited := slices.ContainsFunc(s.machines, func(other *machine) bool { return other.joining && !other.deleting })
	available := len(filter(s.machines, func(other *machine) bool { return other != m && s.available(other) }))
	enough := available >= s.replicas || (ready >= majority(s.replicas) && (s.succeeded(m) || (!s.ready(m) && !awaited))) || (ready > 0 && m.joining)
	if !enough || (s.managed && len(s.voters()) <= s.replicas) {
		return fmt.Sprintf("it stays until %d other control-plane Machines are ready; an Active ControlPlaneMachineSet creates its replacement, and says what blocks it", s.replicas)
	}
	return ""
}

func (s *state) readyBeside(m *machine) int {
	return len(filter(s.machines, func(other *machine) bool { return other != m && s.ready(other) }))
}

func (s *state) succeeded(m *machine) bool {
	return m.index != noIndex && slices.ContainsFunc(s.living(m.index), s.available)
}

// nextToLeave picks one of the deleted Machines that could each be spared. One that has left its load
// balancers is not ready, so it keeps its turn.
func (s *state) nextToLeave() *machine {
	spare := filter(s.machines, func(m *machine) bool {
		return m.deleting && (m.votes() || (!s.managed && m.nodeReady && !m.joining)) && s.needed(m) == ""
	})
	for _, preferred := range []func(*machine) bool{func(m *machine) bool { return !s.ready(m) }, s.succeeded} {
		if m := first(spare, preferred); m != nil {
			return m
		}
	}
	return spare[0]
}

// leaderCandidate is the member that is likely to stay longest, so that a rollout moves the leadership once.
func (s *state) leaderCandidate(leaving *machine) *member {
	newestFirst := filter(s.machines, func(m *machine) bool { return m != leaving && s.ready(m) })
	slices.Reverse(newestFirst)
	if staying := first(newestFirst, func(m *machine) bool { return !m.deleting }); staying != nil {
		return staying.member
	}
	return newestFirst[0].member
}
