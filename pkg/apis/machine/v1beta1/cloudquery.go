package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// CloudQuery carries a question for a cloud from the API server, which has no credentials, to the controller-manager.
// One exists while a request to the subresource log, check or sizes waits. You need not create any.
type CloudQuery struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the question.
	Spec CloudQuerySpec `json:"spec"`
	// status is the answer.
	// +optional
	Status CloudQueryStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// CloudQueryList is a list of CloudQueries.
type CloudQueryList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the CloudQueries.
	Items []CloudQuery `json:"items"`
}

// CloudQuerySpec asks for an instance's console output, for configs to be checked, or for the cloud's sizes.
type CloudQuerySpec struct {
	// account names the CloudAccount to ask.
	Account string `json:"account"`
	// console identifies the Machine whose console output is wanted.
	// +optional
	Console *MachineReference `json:"console,omitempty"`
	// checks are the configs to look up in the cloud.
	// +optional
	// +listType=atomic
	Checks []ProviderSpec `json:"checks,omitempty"`
	// sizes asks for the cloud's catalogue.
	// +optional
	Sizes bool `json:"sizes,omitempty"`
}

// MachineReference identifies one Machine, and not a later one of the same name.
type MachineReference struct {
	// namespace of the Machine.
	Namespace string `json:"namespace"`
	// name of the Machine.
	Name string `json:"name"`
	// uid of the Machine.
	UID types.UID `json:"uid"`
}

// CloudQueryStatus is the controller-manager's answer.
type CloudQueryStatus struct {
	// answeredAt is set with the answer.
	// +optional
	AnsweredAt *metav1.Time `json:"answeredAt,omitempty"`
	// error says why the cloud gave none.
	// +optional
	Error string `json:"error,omitempty"`
	// output is the end of the console output, without secrets.
	// +optional
	Output string `json:"output,omitempty"`
	// results are in the order of spec.checks.
	// +optional
	// +listType=atomic
	Results []CheckResult `json:"results,omitempty"`
	// sizes are the cloud's catalogue.
	// +optional
	// +listType=atomic
	Sizes []CloudSize `json:"sizes,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ConsoleLog is what a Machine's log subresource answers with.
type ConsoleLog struct {
	metav1.TypeMeta `json:",inline"`
	// metadata gives the Machine's name.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// output is the end of what the instance has written to its serial console, without secrets.
	Output string `json:"output"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// PoolCheck is what the check subresource of a set or deployment answers with. The check creates nothing.
type PoolCheck struct {
	metav1.TypeMeta `json:",inline"`
	// metadata gives the pool's name.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// results has one entry for each of the pool's zones, sizes and fallbacks.
	// +listType=atomic
	Results []CheckResult `json:"results"`
}

// CheckResult is what a cloud says of the config that a new Machine would have.
type CheckResult struct {
	// zone is the pool's zone that the config is for.
	// +optional
	Zone string `json:"zone,omitempty"`
	// size is the pool's size that it is for.
	// +optional
	Size string `json:"size,omitempty"`
	// fallback is the pool's fallback that it is for.
	// +optional
	Fallback string `json:"fallback,omitempty"`
	// checked lists what was found in order, such as size, image and network.
	// +optional
	// +listType=atomic
	Checked []string `json:"checked,omitempty"`
	// error says what was not.
	// +optional
	Error string `json:"error,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// SizeCatalogue is what a CloudAccount's sizes subresource answers with.
type SizeCatalogue struct {
	metav1.TypeMeta `json:",inline"`
	// metadata gives the account's name.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// sizes are those that the cloud offers. There are none if it has no fixed sizes.
	// +optional
	// +listType=atomic
	Sizes []CloudSize `json:"sizes,omitempty"`
}

// CloudSize is an entry of a cloud's catalogue.
type CloudSize struct {
	// name is the cloud's name for the size.
	Name string `json:"name"`
	// capacity is its cpu, memory and machine.remuda.io/gpu.
	Capacity corev1.ResourceList `json:"capacity"`
	// architecture is amd64, arm64 or ppc64le.
	// +optional
	Architecture string `json:"architecture,omitempty"`
}
