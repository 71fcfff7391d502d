package v1beta1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxPreservation is the longest that a Machine is kept for inspection, from the start of its deletion.
const MaxPreservation = 30 * 24 * time.Hour

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// PreserveRequest, posted to a Machine's preserve subresource, has its pool replace it. The machine is drained, and
// then kept for inspection.
type PreserveRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata may give the Machine's name, and its uid as a precondition.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// for is how long from now the machine is kept, at most 720h. It replaces an earlier request's, and 0s ends that.
	For Duration `json:"for"`
}

// Preservation keeps the instance and the Node of a deleted Machine, once that is drained.
type Preservation struct {
	// until is when they are destroyed.
	Until metav1.Time `json:"until"`
	// since is when the drain ended. From then on the Machine does not count as its pool's.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
	// requestedBy is the user who asked, if a user did.
	// +optional
	RequestedBy string `json:"requestedBy,omitempty"`
	// healthCheck names the MachineHealthCheck that asked, if one did.
	// +optional
	HealthCheck string `json:"healthCheck,omitempty"`
}

// PreserveRemediation keeps machines for inspection that a health check has replaced.
type PreserveRemediation struct {
	// for is how long each is kept, at most 720h.
	For Duration `json:"for"`
	// maxMachines is how many are kept at once. Further ones are destroyed as usual. The default is 1.
	// +optional
	// +k8s:validation:minimum=1
	// +k8s:validation:maximum=100
	MaxMachines *int32 `json:"maxMachines,omitempty"`
}

// Preserved reports whether a Machine has been drained, and stays only to be inspected.
func (m *Machine) Preserved() bool {
	return m.DeletionTimestamp != nil && m.Status.Preservation != nil && m.Status.Preservation.Since != nil
}
