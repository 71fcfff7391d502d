package healthcheck

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

type health int

const (
	healthy health = iota
	// starting Machines have not been usable yet, and are not due.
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

// diagnose judges a Machine and its Node. No timeout runs from before the target's clockStart.
func diagnose(check *v1beta1.MachineHealthCheck, p *target, now time.Time) diagnosis {
	m, node, clockStart := p.Machine, p.node, p.clockStart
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
	spec := v1beta1.WithDefaults(&check.Spec)
	startup := spec.NodeStartupTimeout.Duration

	switch {
	case m.Status.FailureReason != "":
		return diagnosis{health: due, cause: "the Machine has failed: " + m.Status.FailureReason}
	case coming && (m.Status.ProvisionedAt == nil || startup == 0 || disruption.Usable(m).Reason == v1beta1.ReasonAwaitingJoinCommand):
		return diagnosis{health: starting}
	case coming && m.Spec.Provider.Capabilities().Preinstalled && joined != nil && joined.Status == metav1.ConditionTrue:
		// The Host may have waited long for someone to run its join command.
		return after(starting, joined.LastTransitionTime.Time, startup, fmt.Sprintf("its Node was not Ready within %s", startup))
	case coming:
		return after(starting, m.Status.ProvisionedAt.Time, startup, fmt.Sprintf("no Node was Ready within %s", startup))
	case node == nil && joined != nil && joined.Reason == v1beta1.ReasonNodeGone:
		return diagnosis{health: due, cause: "the Node was deleted"}
	case node == nil:
		return diagnosis{health: unhealthy, cause: "the Node is not in the cache"}
	}

	symptoms := disruption.Symptoms(spec, node)
	if len(symptoms) == 0 && meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionUsable) != nil && !disruption.WasUsable(m) {
		return diagnosis{health: starting} // it is no replacement yet, and never due for that: it may be running pods
	}
	var worst diagnosis
	consider := func(since time.Time, timeout time.Duration, cause string) {
		if found := after(unhealthy, since, timeout, cause); worst.health == healthy || found.dueAt.Before(worst.dueAt) {
			worst = found
		}
	}
	for _, symptom := range symptoms {
		consider(symptom.Since, symptom.Timeout.Duration, fmt.Sprintf("the Node's %s condition was %s for %s", symptom.Type, symptom.Status, symptom.Timeout.Duration))
	}
	if swing := p.swings[check.UID]; swing.leadsTo(symptoms) {
		consider(swing.since, swing.timeout, fmt.Sprintf("the Node was in one unhealthy state or another for %s", swing.timeout))
	}
	return worst
}
