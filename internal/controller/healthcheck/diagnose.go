package healthcheck

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type health int

const (
	healthy health = iota
	// starting Machines have no Node that has been Ready, and still have time.
	starting
	// unhealthy Machines have failed a check, but not for long enough.
	unhealthy
	// due Machines need remediation.
	due
)

type diagnosis struct {
	health health
	cause  string
	// dueAt is when a starting or unhealthy Machine becomes due, if it ever does by time alone.
	dueAt time.Time
}

// diagnose judges a Machine and its Node, which is nil if there is none. No timeout runs from before
// clockStart, which is since when Nodes could be trusted.
func diagnose(spec *v1beta1.MachineHealthCheckSpec, m *v1beta1.Machine, node *corev1.Node, clockStart, now time.Time) diagnosis {
	after := func(before health, since time.Time, timeout time.Duration, cause string) diagnosis {
		if since.Before(clockStart) {
			since = clockStart
		}
		if now.Before(since.Add(timeout)) {
			return diagnosis{before, cause, since.Add(timeout)}
		}
		return diagnosis{health: due, cause: cause}
	}
	joined := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionJoined)
	ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionReady)
	coming := m.Status.NodeRef == nil || (node != nil && !framework.NodeReady(node) && ready != nil && ready.Reason == v1beta1.ReasonNodeStarting)
	spec = v1beta1.WithDefaults(spec)
	startup := spec.NodeStartupTimeout.Duration

	switch {
	case m.Status.FailureReason != "":
		return diagnosis{health: due, cause: "the Machine has failed: " + m.Status.FailureReason}
	case coming && (m.Status.ProvisionedAt == nil || startup == 0):
		return diagnosis{health: starting}
	case coming:
		return after(starting, m.Status.ProvisionedAt.Time, startup, fmt.Sprintf("no Node was Ready within %s", startup))
	case node == nil && joined != nil && joined.Reason == v1beta1.ReasonNodeGone:
		return diagnosis{health: due, cause: "the Node was deleted"}
	case node == nil:
		return diagnosis{health: unhealthy, cause: "the Node is not in the cache"}
	}

	var worst diagnosis
	for _, rule := range spec.UnhealthyConditions {
		for _, condition := range node.Status.Conditions {
			if condition.Type != rule.Type || condition.Status != rule.Status {
				continue
			}
			cause := fmt.Sprintf("the Node's %s condition was %s for %s", rule.Type, rule.Status, rule.Timeout.Duration)
			found := after(unhealthy, condition.LastTransitionTime.Time, rule.Timeout.Duration, cause)
			if worst.health == healthy || found.dueAt.Before(worst.dueAt) {
				worst = found
			}
		}
	}
	return worst
}
