// Package controlplane replaces control-plane Machines, and guards etcd's quorum while they are deleted.
//
// Two parts act, and neither keeps a record of its own. The set creates and deletes Machines, and the
// Guard, which the machine controller asks, lets a deleted one proceed. Each reads the Machines and etcd's
// members live, decides in a pure function, and takes one step.
package controlplane

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// noIndex is the index of a Machine that fills no place in the set.
const noIndex = -1

// state is the control plane at one moment.
type state struct {
	replicas int
	// machines are in the order of their creation.
	machines []*machine
	// managed is false if etcd is not ours to look after. It then has no members.
	managed bool
	members []*member
	// blind is why the members are not known, or may not be changed.
	blind *framework.Blocker
}

// machine is a control-plane Machine.
type machine struct {
	name  string
	index int
	zone  string
	// aliases are the names and addresses under which etcd may know it.
	aliases []string
	member  *member

	// built is false if the cloud has nothing of it, and never will.
	built bool
	// joining is true for a Machine that Remuda creates, until it has served for the first time.
	joining bool
	// failure is why it will never serve.
	failure string
	// nodeReady is true if its Node is, and unwell is why it does not serve the API, etcd apart.
	nodeReady bool
	unwell    string
	// unusable is why it is not usable, as pools understand that.
	unusable string

	// outdated is how it differs from the template, and unwanted is true if it should be deleted whatever the strategy.
	outdated string
	unwanted bool
	// overdue is true once an administrator's deadline overrules the maintenance windows.
	overdue  bool
	deleting bool

	// endpoint and apiServerImage are those of its kube-apiserver pod.
	endpoint, apiServerImage string
	// expires is when its certificates do, if that is known.
	expires    time.Time
	renewalDue bool
}

// member is a member of etcd.
type member struct {
	id uint64
	// name is empty until the member has started.
	name string
	// hosts are those of its peer URLs.
	hosts           []string
	learner, leader bool
	// healthy is true for a voter that has just served a read with the quorum, from url.
	healthy bool
	url     string
	// dead is true once it has failed for so long that it is not just slow.
	dead    bool
	machine *machine
}

func (m *member) String() string {
	if m.name != "" {
		return m.name
	}
	return fmt.Sprintf("%x", m.id)
}

func (m *machine) votes() bool   { return m.member != nil && !m.member.learner }
func (m *machine) dead() bool    { return m.votes() && m.member.dead }
func (m *machine) current() bool { return m.outdated == "" && !m.unwanted }

func majority(of int) int { return of/2 + 1 }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func first[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

// match pairs members with Machines: by name, and then by address, which is all that a member has
// before it starts. An address that two Machines claim pairs neither, since clouds reuse addresses.
func (s *state) match() {
	for _, byName := range []bool{true, false} {
		for _, m := range filter(s.members, func(m *member) bool { return m.machine == nil }) {
			keys := m.hosts
			if byName {
				keys = []string{m.name}
			}
			owners := filter(s.machines, func(candidate *machine) bool {
				return candidate.member == nil && slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(candidate.aliases, key) })
			})
			if len(owners) == 1 {
				m.machine, owners[0].member = owners[0], m
			}
		}
	}
}

func (s *state) voters() []*member {
	return filter(s.members, func(m *member) bool { return !m.learner })
}

// unhealthyVoter returns a voter that is not healthy, or nil.
func (s *state) unhealthyVoter() *member {
	return first(s.voters(), func(m *member) bool { return !m.healthy })
}

// etcdBlocker is why nothing may be done to etcd's members, or to a machine that may have one.
func (s *state) etcdBlocker() *framework.Blocker {
	if !s.managed || s.blind != nil {
		return s.blind
	}
	voters := s.voters()
	if healthy := len(filter(voters, func(m *member) bool { return m.healthy })); healthy < majority(len(voters)) {
		return framework.Blockerf(v1beta1.ReasonNoQuorum, "only %d of etcd's %d voters answer; bring the others back", healthy, len(voters))
	}
	return nil
}

// unready returns why a Machine does not count as a whole member of the control plane, or "".
func (s *state) unready(m *machine) string {
	switch {
	case !s.managed || !m.nodeReady:
	case m.member == nil:
		return "it has no etcd member"
	case m.member.learner:
		return "its etcd member does not vote yet"
	case !m.member.healthy:
		return "its etcd member does not answer"
	}
	return m.unwell
}

func (s *state) ready(m *machine) bool { return s.unready(m) == "" }

// unavailable returns why a Machine cannot take another's place, or "". One that is only ready still serves the API,
// so it is not expendable either.
func (s *state) unavailable(m *machine) string { return cmp.Or(s.unready(m), m.unusable) }

func (s *state) available(m *machine) bool { return s.unavailable(m) == "" }

// living returns the Machines at an index that are not being deleted, oldest first.
func (s *state) living(index int) []*machine {
	return filter(s.machines, func(m *machine) bool { return m.index == index && !m.deleting })
}

// unhealthyAdvice says what to do about a voter that is not healthy.
func unhealthyAdvice(m *member) string {
	switch {
	case m.machine == nil:
		return fmt.Sprintf("the etcd member %s does not answer, and has no Machine; an Active set removes it", m)
	case m.machine.deleting:
		return fmt.Sprintf("the etcd member of %s does not answer, and is removed first", m.machine.name)
	}
	return fmt.Sprintf("the etcd member of %s does not answer; fix it, or delete that Machine", m.machine.name)
}
