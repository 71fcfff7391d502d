package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=Preserve,verb=create,subresource=preserve,input=PreserveRequest,result=Machine
// +genclient:method=Reboot,verb=create,subresource=reboot,input=RebootRequest,result=Machine
// +genclient:method=Replace,verb=create,subresource=replace,input=ReplaceRequest,result=Machine
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Machine is one instance in a cloud, and the Node that it becomes. A Machine never gets a second
// instance: one that loses its instance is Failed, and its set creates a new Machine.
type Machine struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the instance and its Node.
	Spec MachineSpec `json:"spec"`
	// status is what Remuda last saw of them.
	// +optional
	Status MachineStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// MachineList is a list of Machines.
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the Machines.
	Items []Machine `json:"items"`
}

// MachineSpec describes an instance and its Node. On a Machine only node, deletion and
// lifecycleHooks can change.
type MachineSpec struct {
	// className names a MachineClass, which supplies account, provider and os. Give either it or those three.
	// +optional
	ClassName string `json:"className,omitempty"`
	// account names the CloudAccount in which the instance is created.
	// +optional
	Account string `json:"account,omitempty"`
	// provider describes the instance in the terms of the account's cloud.
	// +optional
	Provider ProviderSpec `json:"provider,omitzero"`
	// os says how the instance becomes a node.
	// +optional
	OS OSSpec `json:"os,omitzero"`
	// kubernetesVersion is the kubelet's version, such as 1.34.3. If absent, it is set once from the cluster's.
	// A class that has a version overrules it on workers.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// role is Worker (the default) or ControlPlane. Control-plane Machines exist only in remuda-system.
	// +optional
	Role MachineRole `json:"role,omitempty"`

	// zone names the zone, of its class or its set, in which the Machine was placed. The zone's
	// overrides are already part of provider.
	// +optional
	Zone string `json:"zone,omitempty"`
	// size names the size, of its class or its set, in which the Machine was created. The size's overrides are
	// already part of provider. If the class has sizes, the default is its first.
	// +optional
	Size string `json:"size,omitempty"`
	// fallback names the fallback, of its class or its set, with which the Machine was created. The
	// fallback's overrides are already part of provider.
	// +optional
	Fallback string `json:"fallback,omitempty"`

	// node contains labels, annotations and taints for the Node. Changes apply in place.
	// +optional
	Node NodeSettings `json:"node,omitzero"`
	// deletion says how the Machine leaves. Changes apply in place, also during a deletion.
	// +optional
	Deletion DeletionSettings `json:"deletion,omitzero"`
	// lifecycleHooks let other controllers block the steps of a deletion.
	// +optional
	LifecycleHooks LifecycleHooks `json:"lifecycleHooks,omitzero"`

	// key tags everything that is created for this Machine in the cloud. The server sets it; giving it
	// is adoption, and needs the adopt verb.
	// +optional
	Key string `json:"key,omitempty"`
	// instanceName is the name of the instance and of its Node. The server sets it; giving it is adoption.
	// +optional
	InstanceName string `json:"instanceName,omitempty"`
	// providerID identifies the instance as its Node does. It is set once the instance exists; giving
	// it adopts an existing instance.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
}

// MachineRole is the part that a machine plays in the cluster.
// +enum
type MachineRole string

const (
	// RoleWorker runs workloads.
	RoleWorker MachineRole = "Worker"
	// RoleControlPlane runs the Kubernetes control plane.
	RoleControlPlane MachineRole = "ControlPlane"
)

// NodeSettings are kept on a Machine's Node. What is removed here is removed there.
type NodeSettings struct {
	// labels for the Node. Those in Kubernetes' and Remuda's own domains need the privileged verb.
	// +optional
	// +k8s:validation:maxProperties=256
	Labels map[string]string `json:"labels,omitempty"`
	// annotations for the Node. Those in Kubernetes' and Remuda's own domains need the privileged verb.
	// +optional
	// +k8s:validation:maxProperties=256
	Annotations map[string]string `json:"annotations,omitempty"`
	// taints are set when the Node registers, and put back if removed.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	Taints []corev1.Taint `json:"taints,omitempty"`
	// startupTaints are set when the Node registers and never again, so that an agent can remove them. The
	// Machine is not usable while the Node has one.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
	// readinessGates are conditions of the Node that must be true for the Machine to be usable.
	// +optional
	// +listType=map
	// +listMapKey=conditionType
	// +patchStrategy=merge
	// +patchMergeKey=conditionType
	// +k8s:validation:maxItems=32
	ReadinessGates []ReadinessGate `json:"readinessGates,omitempty" patchStrategy:"merge" patchMergeKey:"conditionType"`
	// startupTimeout is how long the Machine may take to become usable, from when its instance is complete,
	// before it counts as a failure of its pool. The default is 20m, or the nodeStartupTimeout of a health
	// check that selects the Machine, if that is longer.
	// +optional
	StartupTimeout *Duration `json:"startupTimeout,omitempty"`
}

// ReadinessGate names a condition that an agent sets on a Node.
type ReadinessGate struct {
	// conditionType is the type of the condition, such as example.com/GPUHealthy.
	ConditionType corev1.NodeConditionType `json:"conditionType"`
}

// DeletionSettings say how a Machine leaves. Anything but the defaults needs the privileged verb.
type DeletionSettings struct {
	// drain is Evict (the default), which honours PodDisruptionBudgets, or Skip.
	// +optional
	Drain DrainPolicy `json:"drain,omitempty"`
	// drainTimeout is how long to wait for pods to leave before continuing without them. The default is no limit.
	// +optional
	DrainTimeout *Duration `json:"drainTimeout,omitempty"`
	// volumeDetachTimeout is how long to wait for volumes to detach after the drain. The default is no limit.
	// +optional
	VolumeDetachTimeout *Duration `json:"volumeDetachTimeout,omitempty"`
	// instance is Delete (the default), or Release, which leaves the instance and its Node as they are.
	// +optional
	Instance InstancePolicy `json:"instance,omitempty"`
}

// DrainPolicy says what happens to a Node's pods when its Machine is deleted.
// +enum
type DrainPolicy string

const (
	// DrainEvict evicts pods, within their disruption budgets.
	DrainEvict DrainPolicy = "Evict"
	// DrainSkip destroys the instance with its pods running.
	DrainSkip DrainPolicy = "Skip"
)

// InstancePolicy says what happens to an instance when its Machine is deleted.
// +enum
type InstancePolicy string

const (
	// InstanceDelete destroys the instance and removes its Node.
	InstanceDelete InstancePolicy = "Delete"
	// InstanceRelease leaves both as they are.
	InstanceRelease InstancePolicy = "Release"
)

// The values of ReleaseAnnotation.
const (
	// ReleaseUntag removes Remuda's marks.
	ReleaseUntag = "Untag"
	// ReleaseHandBack also returns the instance to the system from which it was adopted.
	ReleaseHandBack = "HandBack"
)

// LifecycleHooks block a deletion until their owners remove them. Once deletion has started
// they can be removed, but not added or changed.
type LifecycleHooks struct {
	// preDrain hooks block the drain.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=32
	PreDrain []LifecycleHook `json:"preDrain,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// preTerminate hooks block the destruction of the instance.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=32
	PreTerminate []LifecycleHook `json:"preTerminate,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
}

// LifecycleHook is one controller's claim on a step of a deletion.
type LifecycleHook struct {
	// name identifies the hook.
	Name string `json:"name"`
	// owner says who removes the hook.
	Owner string `json:"owner"`
}

// MachineTemplate describes the Machines that a pool creates.
type MachineTemplate struct {
	// metadata contains labels and annotations for the Machines. Those for Nodes belong in spec.node.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// spec is the spec of each Machine, without zone, size, fallback, key, instanceName and providerID.
	Spec MachineSpec `json:"spec"`
}

// TemplateMetadata is the part of an object's metadata that a template can set.
type TemplateMetadata struct {
	// labels for each Machine.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// annotations for each Machine.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}
