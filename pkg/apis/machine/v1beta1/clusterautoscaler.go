package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterAutoscalerName is the name of the only ClusterAutoscaler.
const ClusterAutoscalerName = "default"

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterAutoscaler switches autoscaling on, and contains its limits and policy. There is one, named
// default. It scales only the pools that a MachineAutoscaler names.
type ClusterAutoscaler struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec contains the limits and the policy.
	// +optional
	Spec ClusterAutoscalerSpec `json:"spec,omitzero"`
	// status says whether autoscaling works.
	// +optional
	Status ClusterAutoscalerStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// ClusterAutoscalerList is a list of ClusterAutoscalers.
type ClusterAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the ClusterAutoscalers.
	Items []ClusterAutoscaler `json:"items"`
}

// ClusterAutoscalerSpec contains the limits and the policy of autoscaling.
type ClusterAutoscalerSpec struct {
	// engine is BuiltIn (the default), or External, which leaves every decision to the upstream
	// cluster-autoscaler. That takes its settings from its own flags, so the other fields then have no effect.
	// +optional
	Engine AutoscalerEngine `json:"engine,omitempty"`
	// resourceLimits bound the whole cluster, control plane included. They restrain changes, and do
	// not correct a cluster that is already outside them.
	// +optional
	ResourceLimits ResourceLimits `json:"resourceLimits,omitzero"`
	// scaleUp says when pools grow.
	// +optional
	ScaleUp ScaleUpConfig `json:"scaleUp,omitzero"`
	// scaleDown says when pools shrink.
	// +optional
	ScaleDown ScaleDownConfig `json:"scaleDown,omitzero"`
	// podPriorityThreshold is the lowest priority for which a pod gets a machine, or keeps one. The default is -10.
	// +optional
	PodPriorityThreshold *int32 `json:"podPriorityThreshold,omitempty"`
	// maxPodGracePeriod is the most seconds that a pod gets to stop when its machine is scaled down. The default is 600.
	// +optional
	MaxPodGracePeriod *int32 `json:"maxPodGracePeriod,omitempty"`
	// maxNodeProvisionTime is how long a new machine may take to become usable, before it is withdrawn
	// and another pool is tried. The default is 15m.
	// +optional
	MaxNodeProvisionTime *Duration `json:"maxNodeProvisionTime,omitempty"`
	// expanders choose between pools that could run the same pods. Each breaks the ties of the one
	// before. The default is LeastWaste.
	// +optional
	// +listType=atomic
	Expanders []Expander `json:"expanders,omitempty"`
	// balanceSimilarNodeGroups spreads new machines over pools of the same size and labels, such as one pool for each zone.
	// +optional
	BalanceSimilarNodeGroups bool `json:"balanceSimilarNodeGroups,omitempty"`
	// balancingIgnoredLabels may differ between similar pools, as host, zone and region labels may.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=256
	BalancingIgnoredLabels []string `json:"balancingIgnoredLabels,omitempty"`
	// ignoreDaemonsetsUtilization leaves DaemonSet pods out of a node's utilisation.
	// +optional
	IgnoreDaemonsetsUtilization bool `json:"ignoreDaemonsetsUtilization,omitempty"`
	// skipNodesWithLocalStorage keeps nodes whose pods have emptyDir or hostPath volumes. The default is true.
	// +optional
	SkipNodesWithLocalStorage *bool `json:"skipNodesWithLocalStorage,omitempty"`
	// enforceNodeGroupMinSize is Enabled (the default), which raises a pool that is below its minimum,
	// or Disabled, under which the minimum only stops scale-down.
	// +optional
	EnforceNodeGroupMinSize AutoscalerSwitch `json:"enforceNodeGroupMinSize,omitempty"`
	// startupTaints are keys of taints that mark a Node as still starting, beside those in a Machine's
	// spec.node.startupTaints.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=256
	StartupTaints []string `json:"startupTaints,omitempty"`
	// logVerbosity of 4 or more copies each of the autoscaler's events to the log, which keeps them longer.
	// +optional
	LogVerbosity int32 `json:"logVerbosity,omitempty"`
}

// AutoscalerEngine says what decides on the sizes of pools.
// +enum
type AutoscalerEngine string

const (
	// EngineBuiltIn is Remuda's own autoscaler.
	EngineBuiltIn AutoscalerEngine = "BuiltIn"
	// EngineExternal is the upstream cluster-autoscaler, with its clusterapi provider.
	EngineExternal AutoscalerEngine = "External"
)

// AutoscalerSwitch turns a behaviour on or off.
// +enum
type AutoscalerSwitch string

const (
	// AutoscalerEnabled turns the behaviour on.
	AutoscalerEnabled AutoscalerSwitch = "Enabled"
	// AutoscalerDisabled turns it off.
	AutoscalerDisabled AutoscalerSwitch = "Disabled"
)

// Expander is a way to choose between pools.
// +enum
type Expander string

const (
	// ExpanderLeastWaste prefers the pool that leaves the least CPU and memory unused.
	ExpanderLeastWaste Expander = "LeastWaste"
	// ExpanderPriority prefers the pool whose MachineAutoscaler has the highest priority.
	ExpanderPriority Expander = "Priority"
	// ExpanderRandom has no preference.
	ExpanderRandom Expander = "Random"
)

// ResourceLimits bound a cluster's size. What is absent has no limit.
type ResourceLimits struct {
	// maxNodesTotal is the most nodes, counting machines that are on their way.
	// +optional
	MaxNodesTotal *int32 `json:"maxNodesTotal,omitempty"`
	// cores bounds the number of CPU cores.
	// +optional
	Cores *ResourceRange `json:"cores,omitempty"`
	// memory bounds the memory, in GiB.
	// +optional
	Memory *ResourceRange `json:"memory,omitempty"`
	// gpus bound the number of GPUs of each type.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	// +k8s:validation:maxItems=256
	GPUs []GPULimit `json:"gpus,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// ResourceRange bounds a total.
type ResourceRange struct {
	// min is the total below which nothing is scaled down.
	// +optional
	Min int32 `json:"min,omitempty"`
	// max is the total above which nothing is scaled up.
	Max int32 `json:"max"`
}

// GPULimit bounds the number of GPUs of one type.
type GPULimit struct {
	// type is a value of the Node label cluster-api/accelerator, or an extended resource such as nvidia.com/gpu.
	Type          string `json:"type"`
	ResourceRange `json:",inline"`
}

// ScaleUpConfig says when pools grow.
type ScaleUpConfig struct {
	// newPodScaleUpDelay is how old a pod must be to get a machine. The default is 0s.
	// +optional
	NewPodScaleUpDelay *Duration `json:"newPodScaleUpDelay,omitempty"`
}

// ScaleDownConfig says when pools shrink.
type ScaleDownConfig struct {
	// enabled is true by default. If it is false, no machine that has joined is ever removed.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`
	// delayAfterAdd is the pause after a pool has grown. The default is 10m.
	// +optional
	DelayAfterAdd *Duration `json:"delayAfterAdd,omitempty"`
	// delayAfterDelete is the pause after a pool has shrunk. The default is 0s.
	// +optional
	DelayAfterDelete *Duration `json:"delayAfterDelete,omitempty"`
	// delayAfterFailure is the pause after a removal from a pool has failed. The default is 3m.
	// +optional
	DelayAfterFailure *Duration `json:"delayAfterFailure,omitempty"`
	// unneededTime is how long a node must have been unneeded before it is removed. The default is 10m.
	// +optional
	UnneededTime *Duration `json:"unneededTime,omitempty"`
	// utilizationThreshold is the share of its CPU and memory, or of its GPUs, below which a node may be
	// unneeded: a number from 0 to 1, in a string. The default is "0.5".
	// +optional
	UtilizationThreshold string `json:"utilizationThreshold,omitempty"`
	// consolidation is Enabled or Disabled for all pools. If absent, it is enabled for the pools that have several
	// sizes. It removes machines whatever their utilization, and replaces machines with cheaper ones.
	// +optional
	Consolidation AutoscalerSwitch `json:"consolidation,omitempty"`
	// cordonNodeBeforeTerminating is Enabled (the default), which cordons a Node as soon as it is
	// chosen, or Disabled, which only taints it until its drain starts.
	// +optional
	CordonNodeBeforeTerminating AutoscalerSwitch `json:"cordonNodeBeforeTerminating,omitempty"`
}

// ClusterAutoscalerStatus says whether autoscaling works.
type ClusterAutoscalerStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions include Ready, which is false while the autoscaler stands still, and then says why.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}
