package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineClass is a sort of machine that an administrator offers to tenants, who use it by name.
// Every signed-in user can read it, so it names Secrets and contains none.
type MachineClass struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the machines of this class.
	Spec MachineClassSpec `json:"spec"`
	// status gives their size.
	// +optional
	Status MachineClassStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineClassList is a list of MachineClasses.
type MachineClassList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the MachineClasses.
	Items []MachineClass `json:"items"`
}

// MachineClassSpec describes the machines of a class. A change reaches new Machines, and shows as
// drift on existing ones.
type MachineClassSpec struct {
	// account names the CloudAccount in which instances are created.
	Account string `json:"account"`
	// provider describes the instances in the terms of the account's cloud.
	Provider ProviderSpec `json:"provider"`
	// os says how the instances become nodes. Secrets that it names are in remuda-system.
	// +optional
	OS OSSpec `json:"os,omitzero"`
	// zones are the failure domains that users of the class can pick by name.
	// +optional
	// +listType=map
	// +listMapKey=name
	Zones []Zone `json:"zones,omitempty"`
	// fallbacks are the alternatives that users of the class can pick by name.
	// +optional
	// +listType=atomic
	Fallbacks []Fallback `json:"fallbacks,omitempty"`
	// allowedNamespaces selects the namespaces that may use the class. If absent, only remuda-system
	// may; an empty selector admits all.
	// +optional
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`
	// dedicated taints each Node with machine.remuda.io/dedicated=<namespace>:NoSchedule.
	// +optional
	Dedicated bool `json:"dedicated,omitempty"`
}

// MachineClassStatus gives the size of a class's machines.
type MachineClassStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// capacity is the cpu, memory and machine.remuda.io/gpu of one machine.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// architecture is amd64, arm64 or ppc64le.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// conditions include Ready, which is false while the size cannot be found out.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
