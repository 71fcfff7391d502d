package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// +genclient
// +genclient:onlyVerbs=get,list
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineRecord says what was done to one machine, why and for whom. It is read-only, and outlives the Machine and
// its namespace.
type MachineRecord struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name is the Machine's, with the start of its uid.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the machine and its life.
	Spec MachineRecordSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineRecordList is a list of MachineRecords.
type MachineRecordList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the MachineRecords.
	Items []MachineRecord `json:"items"`
}

// MachineRecordSpec describes a machine and its life.
type MachineRecordSpec struct {
	// machine is the name of the Machine.
	Machine string `json:"machine"`
	// machineUID is its uid. It is absent for an orphan.
	// +optional
	MachineUID types.UID `json:"machineUID,omitempty"`
	// pool is its deployment, set or control-plane set, as "<kind>/<name>".
	// +optional
	Pool string `json:"pool,omitempty"`
	// revision is the deployment's revision that it belongs to.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// className names its MachineClass.
	// +optional
	ClassName string `json:"className,omitempty"`
	// account names its CloudAccount.
	// +optional
	Account string `json:"account,omitempty"`
	// size is the cloud's name for the instance's size.
	// +optional
	Size string `json:"size,omitempty"`
	// capacity is the instance's cpu, memory and machine.remuda.io/gpu, where known.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// zone is the zone of the instance.
	// +optional
	Zone string `json:"zone,omitempty"`
	// providerID identifies the instance.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
	// node is the name of its Node.
	// +optional
	Node string `json:"node,omitempty"`
	// failure is why the Machine failed, if it did.
	// +optional
	Failure string `json:"failure,omitempty"`
	// history is what was done, oldest first.
	// +listType=atomic
	History []HistoryEntry `json:"history"`
	// endedAt is when the Machine went. The record expires from then on.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
}

// HistoryEntry is one thing that was done to a machine.
type HistoryEntry struct {
	// action is Create, Fetch, Join, Reboot, Remediate, Delete, Drain, Preserve, Destroy, Release or Forget.
	Action HistoryAction `json:"action"`
	// at is when it was done.
	At metav1.Time `json:"at"`

	Origin `json:",inline"`
}

// Origin says why something is done, and who asked.
type Origin struct {
	// cause is one of those of a Machine's status.disruption, or Create, Adoption, Replacement, Reboot, Release or Orphan.
	// +optional
	Cause string `json:"cause,omitempty"`
	// requestedBy is a user, or an object as "<kind>/<name>".
	// +optional
	RequestedBy string `json:"requestedBy,omitempty"`
	// message gives the details, or the evidence on which a controller acted.
	// +optional
	Message string `json:"message,omitempty"`
}

// HistoryAction is something that is done to a machine.
// +enum
type HistoryAction string

const (
	// HistoryCreate is the creation of the Machine.
	HistoryCreate HistoryAction = "Create"
	// HistoryFetch is the delivery of the files that its user data leaves out.
	HistoryFetch HistoryAction = "Fetch"
	// HistoryJoin is the link to its Node.
	HistoryJoin HistoryAction = "Join"
	// HistoryReboot is a restart of its instance.
	HistoryReboot HistoryAction = "Reboot"
	// HistoryRemediate hands it to an external remediation.
	HistoryRemediate HistoryAction = "Remediate"
	// HistoryDelete is the start of its deletion.
	HistoryDelete HistoryAction = "Delete"
	// HistoryDrain is the start of its Node's drain.
	HistoryDrain HistoryAction = "Drain"
	// HistoryPreserve is the start of the time for which it is kept for inspection.
	HistoryPreserve HistoryAction = "Preserve"
	// HistoryDestroy ends a deletion with the instance and the Node gone.
	HistoryDestroy HistoryAction = "Destroy"
	// HistoryRelease ends one with both left as they are.
	HistoryRelease HistoryAction = "Release"
	// HistoryForget ends one that did nothing in the cloud.
	HistoryForget HistoryAction = "Forget"
)

// The causes of an Origin that are no DisruptionCause.
const (
	// CauseCreate means that a user created the Machine.
	CauseCreate = "Create"
	// CauseAdoption means that a user created it for an instance that existed.
	CauseAdoption = "Adoption"
	// CauseReplacement means that its pool was short of a Machine.
	CauseReplacement = "Replacement"
	// CauseReboot means that it was named to the reboot subresource.
	CauseReboot = "Reboot"
	// CauseRelease means that a user had its instance released during its deletion.
	CauseRelease = "Release"
	// CauseOrphan means that its instance was listed in a CloudAccount's spec.removeOrphans.
	CauseOrphan = "Orphan"
)

// PendingResize is a change to a pool's replicas that its Machines do not show yet.
type PendingResize struct {
	// from is the number of replicas before.
	From int32 `json:"from"`
	// to is the number after.
	To int32 `json:"to"`

	Origin `json:",inline"`
}
