package pool

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// settling is how long a Node that has joined, or was rebooted, may take to come up.
const settling = 10 * time.Minute

// counts reports whether a Machine is a pool's business. A control-plane Machine never is, nor is a
// copy of another Machine, which has no instance, nor one that is kept only to be inspected.
func (s *Syncer) counts(m *v1beta1.Machine) bool {
	if m.Spec.Role == v1beta1.RoleControlPlane || m.Preserved() || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) {
		return false
	}
	// A copy is known as such a moment before it has the condition.
	return len(m.Status.Conditions) > 0 || !slices.ContainsFunc(s.env.Machines(framework.ByKey, m.Spec.Key), func(holder *v1beta1.Machine) bool {
		return holder.CreationTimestamp.Before(&m.CreationTimestamp)
	})
}

// poolState describes a pool's Machines at one moment.
type poolState struct {
	now      time.Time
	minReady time.Duration
	removed  map[types.UID]bool
	outdated func(*v1beta1.Machine) bool
	// discards, cordoned and deadline may be nil.
	discards, cordoned func(*v1beta1.Machine) bool
	deadline           func(*v1beta1.Machine) time.Time

	members []*member
	// nextTransition is how soon a Machine becomes available, or stops starting, with no event to say so.
	nextTransition time.Duration
}

func (s *poolState) add(machine *v1beta1.Machine) {
	status := &machine.Status
	m := &member{
		machine:    machine,
		name:       machine.Name,
		created:    machine.CreationTimestamp.Time,
		placement:  machine.Spec.Placement(),
		deleting:   machine.DeletionTimestamp != nil,
		gone:       status.FailureReason == v1beta1.ReasonInstanceVanished,
		lost:       status.FailureReason != "" || s.removed[machine.UID] || interrupted(machine, s.now),
		noCapacity: LacksCapacity(machine),
		joined:     status.NodeRef != nil,
		outdated:   s.outdated(machine),
		annotated:  machine.Annotations[v1beta1.DeleteMachineAnnotation] != "",
	}
	m.named, m.interrupted = s.removed[machine.UID], interrupted(machine, s.now)
	m.stuck, m.unknown = waitsFor(machine, stuckReasons...) != nil, disruption.Usable(machine).Status == metav1.ConditionUnknown
	m.cordoned, m.untouched = s.cordoned != nil && s.cordoned(machine), status.CreateRequestedAt == nil && machine.Spec.ProviderID == ""
	if s.deadline != nil {
		deadline := s.deadline(machine)
		m.overdue = !deadline.IsZero() && !s.before(deadline)
		m.outdated = m.outdated || m.overdue
	}
	if m.discarded = s.discards != nil && s.discards(machine); m.discarded {
		m.lost, m.outdated = true, true
	}
	m.failedBeforeJoin = status.FailureReason != "" && !m.joined && !m.outdated && !s.removed[machine.UID]
	if status.ReplaceRequestedAt != nil {
		m.replaceAt = status.ReplaceRequestedAt.Time
	}

	m.starting = !m.joined
	m.ready = meta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionReady) && !m.deleting && status.FailureReason == ""
	if at, usable := disruption.AvailableAt(machine, s.minReady); usable {
		m.starting = s.before(at)
		m.available = !m.starting
	} else if disruption.NeverUsable(machine) && m.joined {
		m.starting = false
	} else if joined := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionJoined); joined != nil && joined.Status == metav1.ConditionTrue {
		m.starting = (m.ready && !disruption.WasUsable(machine)) || s.before(joined.LastTransitionTime.Add(settling))
	}
	s.members = append(s.members, m)
}

// before reports whether a moment is still to come, and if so records it.
func (s *poolState) before(moment time.Time) bool {
	s.nextTransition = framework.MinRequeue(s.nextTransition, moment.Sub(s.now))
	return moment.After(s.now)
}

// interrupted reports whether the cloud is taking an instance back. Some clouds only stop it.
func interrupted(m *v1beta1.Machine, now time.Time) bool {
	if meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionInterrupted) {
		return true
	}
	rebooting := m.Status.Reboot != nil && now.Sub(m.Status.Reboot.RequestedAt.Time) < settling
	return m.Status.InstanceState == v1beta1.InstanceStopped && m.Status.ProvisionedAt != nil && !rebooting && m.Spec.Provider.Summary().Interruptible
}

// LacksCapacity reports whether a Machine has no instance, and might get one in another placement. Clouds have quotas for
// each family of sizes, for spot instances, and for some zones.
func LacksCapacity(m *v1beta1.Machine) bool {
	return m.Spec.ProviderID == "" && waitsFor(m, v1beta1.ReasonNoCapacity, v1beta1.ReasonQuota) != nil
}

var stuckReasons = []string{v1beta1.ReasonNoCapacity, v1beta1.ReasonQuota, v1beta1.ReasonNoAddress, v1beta1.ReasonUnauthorized}

// waitsFor returns the InstanceReady condition of a Machine whose instance is blocked for one of the reasons.
func waitsFor(m *v1beta1.Machine, reasons ...string) *metav1.Condition {
	condition := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
	if m.Status.ProvisionedAt != nil || condition == nil || !slices.Contains(reasons, condition.Reason) {
		return nil
	}
	return condition
}
