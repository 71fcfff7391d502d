package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineHealthCheck remediates the unhealthy Machines among those that it selects, as long as few
// enough are unhealthy.
type MachineHealthCheck struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which Machines are watched, what counts as unhealthy, and what is done about it.
	Spec MachineHealthCheckSpec `json:"spec"`
	// status counts the Machines, and lists the remediations under way.
	// +optional
	Status MachineHealthCheckStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineHealthCheckList is a list of MachineHealthChecks.
type MachineHealthCheckList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the MachineHealthChecks.
	Items []MachineHealthCheck `json:"items"`
}

// MachineHealthCheckSpec describes a MachineHealthCheck.
type MachineHealthCheckSpec struct {
	// selector picks Machines in the check's namespace. An empty one, {}, picks them all.
	Selector *metav1.LabelSelector `json:"selector"`
	// unhealthyConditions are the states of a Node that call for remediation once they have lasted. The
	// default is Ready being False or Unknown for 5m.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	UnhealthyConditions []UnhealthyCondition `json:"unhealthyConditions,omitempty"`
	// nodeStartupTimeout is how long a Node may take to join and turn Ready, from when its instance is
	// complete. The default is 10m, and 0s is no limit.
	// +optional
	NodeStartupTimeout *Duration `json:"nodeStartupTimeout,omitempty"`
	// maxUnhealthy stops new remediations while more Machines than this are unhealthy or being remediated. A
	// percentage is rounded down. The default is 40%, and at least one Machine.
	// +optional
	MaxUnhealthy *intstr.IntOrString `json:"maxUnhealthy,omitempty"`
	// paused stops all remediations by this check.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// reboot, if given, has an unhealthy machine restarted once before it is replaced.
	// +optional
	Reboot *RebootRemediation `json:"reboot,omitempty"`
	// remediationTemplate hands remediation to another controller, in place of replacement. It needs the privileged verb.
	// +optional
	RemediationTemplate *RemediationTemplateReference `json:"remediationTemplate,omitempty"`
	// preserve, if given, keeps workers for inspection after they have been drained and replaced.
	// +optional
	Preserve *PreserveRemediation `json:"preserve,omitempty"`
}

// UnhealthyCondition is a state of a Node that calls for remediation once it has lasted.
type UnhealthyCondition struct {
	// type of the Node's condition, such as Ready.
	Type corev1.NodeConditionType `json:"type"`
	// status of the condition: True, False or Unknown.
	Status corev1.ConditionStatus `json:"status"`
	// timeout is how long the condition must have had that status.
	Timeout Duration `json:"timeout"`
}

// RebootRemediation restarts an unhealthy machine before anything else is tried.
type RebootRemediation struct {
	// timeout is how long the machine has to recover. It counts as being remediated for all that time. The default is 5m.
	// +optional
	Timeout *Duration `json:"timeout,omitempty"`
}

// RemediationTemplateReference names a template in the check's namespace. For each unhealthy Machine,
// an object of the template's kind, less the suffix Template, is created from its spec.template.spec.
type RemediationTemplateReference struct {
	// apiVersion of the template.
	APIVersion string `json:"apiVersion"`
	// kind of the template. It ends in Template.
	Kind string `json:"kind"`
	// name of the template.
	Name string `json:"name"`
}

// MachineHealthCheckStatus is the state of a MachineHealthCheck.
type MachineHealthCheckStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// expectedMachines counts the selected Machines.
	// +optional
	ExpectedMachines int32 `json:"expectedMachines"`
	// currentHealthy counts those that have a healthy Node and are not being remediated.
	// +optional
	CurrentHealthy int32 `json:"currentHealthy"`
	// remediationsAllowed is how many more Machines may turn unhealthy and still be remediated.
	// +optional
	RemediationsAllowed int32 `json:"remediationsAllowed"`
	// remediations lists those that are under way.
	// +optional
	// +listType=map
	// +listMapKey=machine
	// +patchStrategy=merge
	// +patchMergeKey=machine
	Remediations []Remediation `json:"remediations,omitempty" patchStrategy:"merge" patchMergeKey:"machine"`
	// conditions include RemediationAllowed, which says why remediations are delayed, if they are.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// Remediation is an action under way on an unhealthy Machine. It counts against the maxUnhealthy of every check that
// selects its Machine.
type Remediation struct {
	// machine is the name of the Machine.
	Machine string `json:"machine"`
	// uid is the UID of the Machine.
	UID types.UID `json:"uid"`
	// action is Reboot, Replace or External.
	Action RemediationAction `json:"action"`
	// cause says what was wrong.
	// +optional
	Cause string `json:"cause,omitempty"`
	// startedAt is when the action was decided.
	StartedAt metav1.Time `json:"startedAt"`
	// machineLabels are the Machine's labels, by which checks select the remediation once the Machine is gone.
	// +optional
	MachineLabels map[string]string `json:"machineLabels,omitempty"`
	// pool is "<kind>/<name>" of what creates the replacement.
	// +optional
	Pool string `json:"pool,omitempty"`
	// template is the template from which an External remediation was created.
	// +optional
	Template *RemediationTemplateReference `json:"template,omitempty"`
}

// RemediationAction is a way to remediate a Machine.
// +enum
type RemediationAction string

const (
	// RemediationReboot restarts the instance.
	RemediationReboot RemediationAction = "Reboot"
	// RemediationReplace deletes the Machine, and lasts until its replacement is Ready.
	RemediationReplace RemediationAction = "Replace"
	// RemediationExternal leaves the remediation to another controller, and lasts until the Machine is healthy.
	RemediationExternal RemediationAction = "External"
)

// DisruptionSettings limit voluntary replacement across all pools.
type DisruptionSettings struct {
	// maxConcurrent is how many Machines all deployments together may be replacing at once, for a changed
	// template or for drift. A percentage of all Machines is rounded up, and 0 stops all rollouts. The
	// default is 20%, and at least 10. A namespace that stalls for an hour counts for at most half of it.
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`
	// doNotDisruptTimeout is how long pods and Nodes that ask not to be disrupted may hold back the
	// replacement of a Machine. With 0s they hold back none. The default is 72h.
	// +optional
	DoNotDisruptTimeout *Duration `json:"doNotDisruptTimeout,omitempty"`
}

// RemediationSettings limit remediation across all health checks.
type RemediationSettings struct {
	// maxQuietNodes stops remediations while more Nodes than this have stopped reporting, which points to
	// the network or the control plane. A percentage is rounded down, and also applies to each zone,
	// but never stops remediations for fewer than three Nodes. One tenant's Nodes stop only its own. The default is 40%.
	// +optional
	MaxQuietNodes *intstr.IntOrString `json:"maxQuietNodes,omitempty"`
	// paused stops all remediations.
	// +optional
	Paused bool `json:"paused,omitempty"`
}
