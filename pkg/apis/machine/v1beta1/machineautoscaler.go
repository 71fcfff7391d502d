package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineAutoscaler lets the autoscaler size one MachineSet or MachineDeployment, between bounds. It
// takes effect once the ClusterAutoscaler exists.
type MachineAutoscaler struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the pool and its bounds.
	Spec MachineAutoscalerSpec `json:"spec"`
	// status says whether the pool is being autoscaled.
	// +optional
	Status MachineAutoscalerStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineAutoscalerList is a list of MachineAutoscalers.
type MachineAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the MachineAutoscalers.
	Items []MachineAutoscaler `json:"items"`
}

// MachineAutoscalerSpec names a pool and its bounds.
type MachineAutoscalerSpec struct {
	// scaleTargetRef names the pool, in this namespace. If several MachineAutoscalers name it, the oldest counts.
	ScaleTargetRef ScaleTargetReference `json:"scaleTargetRef"`
	// minReplicas is the fewest machines. It may be 0.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	MinReplicas int32 `json:"minReplicas"`
	// maxReplicas is the most machines. It is at least 1, and at least minReplicas.
	// +k8s:validation:minimum=1
	// +k8s:validation:maximum=10000
	MaxReplicas int32 `json:"maxReplicas"`
	// priority ranks the pool for the Priority expander. The highest comes first.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// podNamespaces selects the namespaces whose pods may grow the pool; an empty selector admits all.
	// If absent, it is all of them for a pool in remuda-system, and otherwise the pool's own. Setting it needs the privileged verb.
	// +optional
	PodNamespaces *metav1.LabelSelector `json:"podNamespaces,omitempty"`
	// shape corrects what the pool's status.shape says of a new Node.
	// +optional
	Shape ShapeOverrides `json:"shape,omitzero"`
}

// ScaleTargetReference names a MachineSet or a MachineDeployment.
type ScaleTargetReference struct {
	// apiVersion is machine.remuda.io/v1beta1, if given.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// kind is MachineSet or MachineDeployment.
	Kind string `json:"kind"`
	// name of the pool.
	Name string `json:"name"`
}

// ShapeOverrides tell the autoscaler what it cannot know of a pool's Nodes. They change no Node.
type ShapeOverrides struct {
	// allocatable replaces the amounts of the resources that it names.
	// +optional
	// +k8s:validation:maxProperties=256
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// labels are those that something else puts on each Node.
	// +optional
	// +k8s:validation:maxProperties=256
	Labels map[string]string `json:"labels,omitempty"`
	// taints are those that something else puts on each Node.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// MachineAutoscalerStatus says whether a pool is being autoscaled.
type MachineAutoscalerStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions include Ready and, when they apply, Conflict, if something else scales the pool, and
	// Blocked, while the pool cannot grow.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}
