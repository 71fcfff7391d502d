package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Disruption records why a Machine is deleted, rebooted or handed to an external remediation.
type Disruption struct {
	// cause is Interruption, Failure, Remediation, Delete, Resize, Replace, OverduePatch, Rollout, ScaleDown,
	// Consolidation or Withdrawal.
	Cause DisruptionCause `json:"cause"`
	// action is Delete, Reboot or External.
	Action DisruptionAction `json:"action"`
	// requestedBy is who asked: the user behind a scale, an edit or a delete, or else an object, as "<kind>/<name>".
	// +optional
	RequestedBy string `json:"requestedBy,omitempty"`
	// message gives the details of the cause.
	// +optional
	Message string `json:"message,omitempty"`
	// grantedAt is when it was allowed.
	GrantedAt metav1.Time `json:"grantedAt"`
}

// DisruptionCause is why a Machine is disrupted.
// +enum
type DisruptionCause string

const (
	// DisruptionInterruption means that the cloud is taking the instance back.
	DisruptionInterruption DisruptionCause = "Interruption"
	// DisruptionFailure means that the Machine has failed for good, or its etcd member is dead.
	DisruptionFailure DisruptionCause = "Failure"
	// DisruptionRemediation means that a health check found it unhealthy.
	DisruptionRemediation DisruptionCause = "Remediation"
	// DisruptionDelete means that a user deleted it, its owner or its namespace.
	DisruptionDelete DisruptionCause = "Delete"
	// DisruptionResize means that its pool's replicas were lowered, by count or with the remove subresource.
	DisruptionResize DisruptionCause = "Resize"
	// DisruptionReplace means that it was named to the replace subresource.
	DisruptionReplace DisruptionCause = "Replace"
	// DisruptionOverduePatch means that it has drifted, and an administrator's deadline is near or has passed.
	DisruptionOverduePatch DisruptionCause = "OverduePatch"
	// DisruptionRollout means that it is outdated, by a changed template, a restart or drift.
	DisruptionRollout DisruptionCause = "Rollout"
	// DisruptionScaleDown means that the autoscaler found it unneeded.
	DisruptionScaleDown DisruptionCause = "ScaleDown"
	// DisruptionConsolidation means that the autoscaler moves its pods to cheaper machines.
	DisruptionConsolidation DisruptionCause = "Consolidation"
	// DisruptionWithdrawal means that it is not available, and its pool tries elsewhere or no longer needs it.
	DisruptionWithdrawal DisruptionCause = "Withdrawal"
)

// DisruptionAction is what is done to a Machine.
// +enum
type DisruptionAction string

const (
	// ActionDelete drains the Node and destroys the instance.
	ActionDelete DisruptionAction = "Delete"
	// ActionReboot restarts the instance without a drain.
	ActionReboot DisruptionAction = "Reboot"
	// ActionExternal hands the Machine to another controller.
	ActionExternal DisruptionAction = "External"
)

// DoNotDisruptKey returns the annotation with which a pod or a Node asks not to be disrupted, or "".
func DoNotDisruptKey(annotations map[string]string) string {
	for _, key := range []string{DoNotDisruptAnnotation, KarpenterDoNotDisruptAnnotation} {
		if value, present := annotations[key]; present && value != "false" {
			return key
		}
	}
	if annotations[SafeToEvictAnnotation] == "false" {
		return SafeToEvictAnnotation
	}
	return ""
}

// DeletionGranted reports whether a Machine's status holds the cause of its deletion.
func (m *Machine) DeletionGranted() bool {
	return m.Status.Disruption != nil && m.Status.Disruption.Action == ActionDelete
}

// ClaimsHost reports whether a Machine of the provider takes a Host, which its deletion gives back.
func (p *ProviderSpec) ClaimsHost() bool { return p.BareMetal != nil || p.UserProvisioned != nil }
