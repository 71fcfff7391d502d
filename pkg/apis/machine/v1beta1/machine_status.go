package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MachineStatus is what Remuda last saw of an instance and its Node.
type MachineStatus struct {
	// phase sums up the conditions: Provisioning, Provisioned, Running, Failed or Deleting.
	// +optional
	Phase MachinePhase `json:"phase,omitempty"`
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions say what the Machine has reached, and what it waits for: InstanceReady, Joined, Ready,
	// Usable and, when they apply, LoadBalanced, Conflict, Interrupted, Drifted, Overdue and Deleting.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
	// failureReason is set when the Machine has failed for good: InvalidConfig, InstanceVanished or NeverJoined.
	// +optional
	FailureReason string `json:"failureReason,omitempty"`
	// failureMessage explains failureReason.
	// +optional
	FailureMessage string `json:"failureMessage,omitempty"`

	// providerID is the instance's ID as the cloud reported it. The server copies it, once, to spec.providerID.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
	// instanceState is Starting, Running, Stopped, Terminating, Unknown or Gone.
	// +optional
	InstanceState InstanceState `json:"instanceState,omitempty"`
	// instanceType is the cloud's name for the instance's size.
	// +optional
	InstanceType string `json:"instanceType,omitempty"`
	// region is the region of the instance.
	// +optional
	Region string `json:"region,omitempty"`
	// zone is the cloud's zone of the instance.
	// +optional
	Zone string `json:"zone,omitempty"`
	// addresses are all the addresses and names of the instance.
	// +optional
	// +listType=atomic
	Addresses []corev1.NodeAddress `json:"addresses,omitempty"`
	// capacity is the instance's cpu, memory and machine.remuda.io/gpu, where known. Quota is charged by it.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// adopted is what an instance that Remuda did not create turned out to be, when its Node was linked.
	// +optional
	Adopted *AdoptedInstance `json:"adopted,omitempty"`
	// price is what the instance costs an hour, if that is known: its size's price, or else the cloud's own, or else
	// what follows from its account's rates.
	// +optional
	Price string `json:"price,omitempty"`
	// nodeRef identifies the Node, once it has joined.
	// +optional
	NodeRef *NodeReference `json:"nodeRef,omitempty"`
	// nodeKeys lists what Remuda has put on the Node for this Machine. It removes nothing else from there.
	// +optional
	NodeKeys NodeKeys `json:"nodeKeys,omitzero"`

	// createRequestedAt is recorded before the cloud is first asked for the instance. While it is
	// absent, and providerID is too, the cloud has nothing of this Machine.
	// +optional
	CreateRequestedAt *metav1.Time `json:"createRequestedAt,omitempty"`
	// provisionedAt is when the instance was first seen complete.
	// +optional
	ProvisionedAt *metav1.Time `json:"provisionedAt,omitempty"`
	// firstUsableAt is when the Machine was first usable.
	// +optional
	FirstUsableAt *metav1.Time `json:"firstUsableAt,omitempty"`
	// drainStartedAt is when a deletion first had to wait for pods. The drain timeout runs from it.
	// +optional
	DrainStartedAt *metav1.Time `json:"drainStartedAt,omitempty"`
	// detachStartedAt is when a deletion first had to wait for volumes. The detach timeout runs from it.
	// +optional
	DetachStartedAt *metav1.Time `json:"detachStartedAt,omitempty"`
	// drainedAt is when a deletion stopped waiting for pods and volumes. It is cleared if the Node has to be drained again.
	// +optional
	DrainedAt *metav1.Time `json:"drainedAt,omitempty"`
	// deletionAttempts counts how often Remuda has set out to drain the Node or to destroy the instance. It
	// goes ahead only once the new count is stored.
	// +optional
	DeletionAttempts int32 `json:"deletionAttempts,omitempty"`
	// profileHash identifies the administrator-written profile content with which the instance was created.
	// +optional
	ProfileHash string `json:"profileHash,omitempty"`
	// joinDigests identify the CAs, proxy, mirrors and Secrets with which the instance was created. For one that was
	// adopted, they are those of when Remuda first saw it.
	// +optional
	JoinDigests *JoinDigests `json:"joinDigests,omitempty"`
	// drift lists the BootImage, class and profile from which the Machine has drifted, with their deadlines.
	// +optional
	// +listType=map
	// +listMapKey=reason
	// +patchStrategy=merge
	// +patchMergeKey=reason
	Drift []Drift `json:"drift,omitempty" patchStrategy:"merge" patchMergeKey:"reason"`
	// classNode contains the labels and taints that the Machine's class gives its Node.
	// +optional
	ClassNode ClassNodeSettings `json:"classNode,omitzero"`
	// boot is the latest report of the machine's own boot script.
	// +optional
	Boot *BootStatus `json:"boot,omitempty"`
	// reboot tracks the latest request to the reboot subresource.
	// +optional
	Reboot *RebootStatus `json:"reboot,omitempty"`
	// replaceRequestedAt is set by the replace subresource. The Machine's pool brings up a new machine,
	// and then deletes this one.
	// +optional
	ReplaceRequestedAt *metav1.Time `json:"replaceRequestedAt,omitempty"`
	// replaceRequestedBy is the user who asked for that.
	// +optional
	ReplaceRequestedBy string `json:"replaceRequestedBy,omitempty"`
	// preservation is set by the preserve subresource, or by a health check. It keeps the machine for inspection.
	// +optional
	Preservation *Preservation `json:"preservation,omitempty"`
	// disruption says why the Machine is being deleted, and who asked. Before that it holds the last
	// reboot or external remediation that a health check was granted.
	// +optional
	Disruption *Disruption `json:"disruption,omitempty"`
	// doNotDisruptSince is when a pod or the Node first held the Machine's replacement back. The
	// FleetConfig's doNotDisruptTimeout runs from it.
	// +optional
	DoNotDisruptSince *metav1.Time `json:"doNotDisruptSince,omitempty"`
	// history is what has been done to the Machine, oldest first. Its MachineRecord keeps it afterwards.
	// +optional
	// +listType=atomic
	History []HistoryEntry `json:"history,omitempty"`
}

// MachinePhase sums up the state of a Machine.
// +enum
type MachinePhase string

const (
	// PhaseProvisioning means that the instance is not complete yet.
	PhaseProvisioning MachinePhase = "Provisioning"
	// PhaseProvisioned means that the instance exists, and its Node has not joined.
	PhaseProvisioned MachinePhase = "Provisioned"
	// PhaseRunning means that the Node has joined. The Ready condition says whether it is well.
	PhaseRunning MachinePhase = "Running"
	// PhaseFailed means that only deletion can follow.
	PhaseFailed MachinePhase = "Failed"
	// PhaseDeleting means that deletion has started.
	PhaseDeleting MachinePhase = "Deleting"
)

// InstanceState is the state of an instance, in terms that all clouds share.
// +enum
type InstanceState string

const (
	// InstanceStarting is being built or powered on.
	InstanceStarting InstanceState = "Starting"
	// InstanceRunning is powered on.
	InstanceRunning InstanceState = "Running"
	// InstanceStopped is certainly not running anything.
	InstanceStopped InstanceState = "Stopped"
	// InstanceTerminating is being destroyed.
	InstanceTerminating InstanceState = "Terminating"
	// InstanceUnknown exists, but the cloud cannot see into it.
	InstanceUnknown InstanceState = "Unknown"
	// InstanceGone no longer exists.
	InstanceGone InstanceState = "Gone"
)

// NodeReference identifies one Node, and not a later one of the same name.
type NodeReference struct {
	// name of the Node.
	Name string `json:"name"`
	// uid of the Node.
	// +optional
	UID types.UID `json:"uid,omitempty"`
}

// NodeKeys name labels, annotations and taints of a Node.
type NodeKeys struct {
	// labels are the keys of labels.
	// +optional
	// +listType=atomic
	Labels []string `json:"labels,omitempty"`
	// annotations are the keys of annotations.
	// +optional
	// +listType=atomic
	Annotations []string `json:"annotations,omitempty"`
	// taints are each given as key:effect.
	// +optional
	// +listType=atomic
	Taints []string `json:"taints,omitempty"`
}

// BootStatus is how far a machine's boot script has come.
type BootStatus struct {
	// step is the step that is running, or that failed.
	Step string `json:"step"`
	// failed is true if the step failed.
	// +optional
	Failed bool `json:"failed,omitempty"`
	// output is the last lines that a failed step printed, without secrets.
	// +optional
	Output string `json:"output,omitempty"`
	// reportedAt is when the report arrived.
	ReportedAt metav1.Time `json:"reportedAt"`
}

// RebootStatus tracks a request to reboot.
type RebootStatus struct {
	// requestedAt is when the reboot was asked for.
	RequestedAt metav1.Time `json:"requestedAt"`
	// handledAt is when it was passed to the cloud, or found impossible.
	// +optional
	HandledAt *metav1.Time `json:"handledAt,omitempty"`
	// error says why the instance was not rebooted.
	// +optional
	Error string `json:"error,omitempty"`

	Origin `json:",inline"`
}

// Phase derives a Machine's phase. The server stores the result in status.phase.
func (m *Machine) Phase() MachinePhase {
	switch {
	case m.DeletionTimestamp != nil:
		return PhaseDeleting
	case m.Status.FailureReason != "":
		return PhaseFailed
	case m.Status.NodeRef != nil:
		return PhaseRunning
	case m.Status.ProvisionedAt != nil:
		return PhaseProvisioned
	default:
		return PhaseProvisioning
	}
}
