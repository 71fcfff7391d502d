package pool

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// settling is how long a Node that has joined, or was rebooted, may take to come up.
const settling = 10 * time.Minute

// counts reports whether a Machine is a pool's business. A control-plane Machine never is, nor is a
// copy of another Machine, which has no instance.
func (s *Syncer) counts(m *v1beta1.Machine) bool {
	if m.Spec.Role == v1beta1.RoleControlPlane || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) {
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
		placement:  placement{machine.Spec.Zone, machine.Spec.Fallback},
		deleting:   machine.DeletionTimestamp != nil,
		gone:       status.FailureReason == v1beta1.ReasonInstanceVanished,
		lost:       status.FailureReason != "" || s.removed[machine.UID] || interrupted(machine, s.now),
		noCapacity: waitsFor(machine, v1beta1.ReasonNoCapacity) != nil && machine.Spec.ProviderID == "",
		joined:     status.NodeRef != nil,
		outdated:   s.outdated(machine),
		annotated:  machine.Annotations[v1beta1.DeleteMachineAnnotation] != "",
	}
	m.failedBeforeJoin = status.FailureReason != "" && !m.joined && !m.outdated && !s.removed[machine.UID]
	if status.ReplaceRequestedAt != nil {
		m.replaceAt = status.ReplaceRequestedAt.Time
	}

	m.starting = !m.joined
	if ready := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionReady); ready != nil && ready.Status == metav1.ConditionTrue {
		m.ready = !m.deleting && status.FailureReason == ""
		m.starting = s.minReady > 0 && s.before(ready.LastTransitionTime.Add(s.minReady))
		m.available = m.ready && !m.starting
	} else if joined := meta.FindStatusCondition(status.Conditions, v1beta1.ConditionJoined); joined != nil && joined.Status == metav1.ConditionTrue {
		m.starting = s.before(joined.LastTransitionTime.Add(settling))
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

// waitsFor returns the InstanceReady condition of a Machine whose instance is blocked for one of the reasons.
func waitsFor(m *v1beta1.Machine, reasons ...string) *metav1.Condition {
	condition := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
	if m.Status.ProvisionedAt != nil || condition == nil || !slices.Contains(reasons, condition.Reason) {
		return nil
	}
	return condition
}
