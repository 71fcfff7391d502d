package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	// maxReplicas is the most machines. It is at least 1, and at least minReplicas. A pool above it loses
	// only machines whose pods fit elsewhere.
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
	// spare is capacity that the pool keeps free, so that new pods need not wait for a machine.
	// +optional
	Spare SpareCapacity `json:"spare,omitzero"`
	// schedules replace the bounds at certain times. If several apply, the highest minimum and the lowest maximum
	// count. A schedule's maximum also lowers the minimum.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=32
	Schedules []ScalingSchedule `json:"schedules,omitempty"`
	// scaleDown replaces the ClusterAutoscaler's delays for this pool.
	// +optional
	ScaleDown PoolScaleDown `json:"scaleDown,omitzero"`
	// paused keeps the autoscaler from changing the pool.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// SpareCapacity is what a pool keeps free, within its maximum. Give one of the two.
type SpareCapacity struct {
	// machines is how many machines of the first size the pool has beyond those that its pods need.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	Machines int32 `json:"machines,omitempty"`
	// resources, such as cpu and memory, are free on the pool's Nodes together.
	// +optional
	// +k8s:validation:maxProperties=256
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// ScalingSchedule is a recurring stretch of time with bounds of its own.
type ScalingSchedule struct {
	MaintenanceWindow `json:",inline"`
	// minReplicas is the fewest machines during that time.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// maxReplicas is the most machines during that time. It may be 0.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// PoolScaleDown says when one pool shrinks. What is absent is the ClusterAutoscaler's.
type PoolScaleDown struct {
	// delayAfterAdd is the pause after the pool has grown.
	// +optional
	DelayAfterAdd *Duration `json:"delayAfterAdd,omitempty"`
	// delayAfterDelete is the pause after the pool has shrunk.
	// +optional
	DelayAfterDelete *Duration `json:"delayAfterDelete,omitempty"`
	// unneededTime is how long a node must have been unneeded before it is removed.
	// +optional
	UnneededTime *Duration `json:"unneededTime,omitempty"`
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
	// saving estimates by how much consolidation could lower the pool's price an hour, whether or not it is enabled.
	// +optional
	Saving string `json:"saving,omitempty"`
	// backoffs are the pauses that keep the autoscaler from repeating what has not worked.
	// +optional
	// +listType=atomic
	Backoffs []ScalingBackoff `json:"backoffs,omitempty"`
	// conditions include Ready and, when they apply, Conflict, if something else scales the pool, Blocked, while the
	// pool cannot grow, and ScalingLimited, while it is at its maximum.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// ScalingBackoff is a pause that doubles each time.
type ScalingBackoff struct {
	// of is what pauses: ScaleUp, Drain or Workload.
	Of BackoffKind `json:"of"`
	// workload is the uid of the pods' controller, or of a pod that has none.
	// +optional
	Workload types.UID `json:"workload,omitempty"`
	// until is when the pause ends. It is absent before the first.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
	// seconds is how long the latest pause is.
	// +optional
	Seconds int32 `json:"seconds,omitempty"`
	// useless names the Machines that have stayed empty beside the workload's pending pods since then.
	// +optional
	// +listType=atomic
	Useless []string `json:"useless,omitempty"`
	// message says what went wrong.
	// +optional
	Message string `json:"message,omitempty"`
}

// BackoffKind is what a ScalingBackoff pauses.
// +enum
type BackoffKind string

const (
	// BackoffScaleUp keeps a pool whose new machines fail from growing.
	BackoffScaleUp BackoffKind = "ScaleUp"
	// BackoffDrain keeps the autoscaler from draining Nodes, after pods have not gone where it expected.
	BackoffDrain BackoffKind = "Drain"
	// BackoffWorkload keeps a pool from growing for pods that its new machines did not help.
	BackoffWorkload BackoffKind = "Workload"
)
