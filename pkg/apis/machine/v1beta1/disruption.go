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
	// requestedBy is who asked: an object, as "<kind>/<name>", or the user who deleted the Machine.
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

// Keys of the disruption gate.
const (
	// DoNotDisruptAnnotation, on a pod or a Node, keeps the autoscaler from removing the Node, and holds a rollout back
	// until the FleetConfig's doNotDisruptTimeout. Any value but "false" will do.
	DoNotDisruptAnnotation = GroupName + "/do-not-disrupt"
	// KarpenterDoNotDisruptAnnotation, on a pod or a Node, means the same as Remuda's own do-not-disrupt.
	KarpenterDoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
	// DisruptedTaint, on a Node, keeps new pods away from the moment at which its voluntary deletion is granted. It is
	// removed if the grant lapses.
	DisruptedTaint = GroupName + "/disrupted"
)

// The condition and the reasons of the disruption gate.
const (
	// ConditionDisruptionBlocked, on a Machine and its pool, is present while a request to delete or remediate the Machine
	// waits. The message says who asked, and what ends the wait.
	ConditionDisruptionBlocked = "DisruptionBlocked"
	// ReasonWaitingForReplacement, on DisruptionBlocked, means that the pool cannot spare the Machine until a new one is
	// available.
	ReasonWaitingForReplacement = "WaitingForReplacement"
	// ReasonDoNotDisrupt, on DisruptionBlocked or Progressing, means that a pod or the Node asks not to be disrupted.
	ReasonDoNotDisrupt = "DoNotDisrupt"
	// ReasonPodsUnreadable, on DisruptionBlocked or Progressing, means that the Node's pods could not be read.
	ReasonPodsUnreadable = "PodsUnreadable"
	// ReasonNoRoomForPods, on DisruptionBlocked, means that the Node's pods are not known to fit on the Nodes that stay.
	ReasonNoRoomForPods = "NoRoomForPods"
	// ReasonQuorumAtRisk, on DisruptionBlocked, means that the cluster's etcd would lose its quorum without the Machine.
	ReasonQuorumAtRisk = "QuorumAtRisk"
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
