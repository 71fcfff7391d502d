package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// VersionStatus says whether machines have come up with the spec of a BootImage, MachineClass or
// OperatingSystemProfile. After an edit, one pool tries the new version while the others keep to the last good one.
type VersionStatus struct {
	// number counts the edits that changed what machines are made of.
	// +optional
	Number int64 `json:"number,omitempty"`
	// state is Good, OnTrial or Failed. It is absent until a pool has had an available Machine of any version.
	// +optional
	State VersionState `json:"state,omitempty"`
	// editedAt is when the latest of those edits was made.
	// +optional
	EditedAt *metav1.Time `json:"editedAt,omitempty"`
	// editedBy is the user who made it.
	// +optional
	EditedBy string `json:"editedBy,omitempty"`
	// supersededAt is when an edit took the place of the last good version.
	// +optional
	SupersededAt *metav1.Time `json:"supersededAt,omitempty"`
	// trial is the latest attempt at this version. It is absent until a pool needs a new Machine.
	// +optional
	Trial *VersionTrial `json:"trial,omitempty"`
}

// VersionState says what is known of a version.
// +enum
type VersionState string

const (
	// VersionGood means that a Machine of this version has become available.
	VersionGood VersionState = "Good"
	// VersionOnTrial means that none has yet, and that one pool at a time tries it.
	VersionOnTrial VersionState = "OnTrial"
	// VersionFailed means that the pool that tried it has gone back to the last good version.
	VersionFailed VersionState = "Failed"
)

// VersionTrial is a pool's attempt at a version. It holds no names, since all tenants can read a class.
type VersionTrial struct {
	// poolUID is the UID of the pool.
	PoolUID types.UID `json:"poolUID"`
	// since is when the pool began, or failed. An hour later it is another pool's turn.
	Since metav1.Time `json:"since"`
	// namespaceHashes stand for the namespaces that have had a turn. Their pools wait for another hour.
	// +optional
	// +listType=atomic
	NamespaceHashes []string `json:"namespaceHashes,omitempty"`
}

// BootImageStatus says whether a BootImage's images work.
type BootImageStatus struct {
	// version says whether machines have come up with the spec.
	// +optional
	Version VersionStatus `json:"version,omitzero"`
	// lastGood is the latest earlier spec with which they have.
	// +optional
	LastGood *BootImageSpec `json:"lastGood,omitempty"`
}

// OperatingSystemProfileStatus says whether a profile works.
type OperatingSystemProfileStatus struct {
	// version says whether machines have come up with the spec.
	// +optional
	Version VersionStatus `json:"version,omitzero"`
	// lastGood is the latest earlier spec with which they have.
	// +optional
	LastGood *OperatingSystemProfileSpec `json:"lastGood,omitempty"`
}

// Canary has the first Machines of a rollout prove themselves before any other is replaced.
type Canary struct {
	// replicas is how many Machines are replaced first. The default is 1.
	// +optional
	// +k8s:validation:minimum=1
	Replicas *int32 `json:"replicas,omitempty"`
	// soak is how long they must have been available, without a break, before the rollout goes on. The default is 0s.
	// +optional
	Soak *Duration `json:"soak,omitempty"`
}

// PoolLastGood is what a pool has had available Machines of.
type PoolLastGood struct {
	// machineSet names the set of a deployment's last good revision.
	// +optional
	MachineSet string `json:"machineSet,omitempty"`
	// versions lists those of the pool's class, BootImage and profile that have worked for it, as kind/name/number.
	// +optional
	// +listType=atomic
	Versions []string `json:"versions,omitempty"`
}

// PoolFailure is a revision, or a version of a class, BootImage or profile, whose Machines did not become available.
type PoolFailure struct {
	// machineSet names the set of the failed revision. It is absent if only versions have failed.
	// +optional
	MachineSet string `json:"machineSet,omitempty"`
	// versions lists the versions that were new to the pool, as kind/name/number.
	// +optional
	// +listType=atomic
	Versions []string `json:"versions,omitempty"`
	// failedAt is when the pool gave up.
	FailedAt metav1.Time `json:"failedAt"`
	// message names a Machine, and says what went wrong with it.
	Message string `json:"message"`
	// specHash identifies what was tried. After a change to that, or a restart, the pool tries again.
	SpecHash string `json:"specHash"`
}
