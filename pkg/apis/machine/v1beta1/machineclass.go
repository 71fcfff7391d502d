package v1beta1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	// kubernetesVersion, such as 1.34.3, is the kubelet's version on workers, whatever their templates say.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// node contains labels and taints for the Nodes. They win over a Machine's own. Changes apply in place, and are no drift.
	// +optional
	Node ClassNodeSettings `json:"node,omitzero"`
	// zones are the failure domains that users of the class can pick by name.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=32
	Zones []Zone `json:"zones,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// sizes are those that users of the class can pick by name. The first is the default.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=100
	Sizes []Size `json:"sizes,omitempty"`
	// fallbacks are the alternatives that users of the class can pick by name.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=16
	Fallbacks []Fallback `json:"fallbacks,omitempty"`
	// allowedNamespaces selects the namespaces that may use the class. If absent, only remuda-system
	// may; an empty selector admits all.
	// +optional
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`
	// dedicated taints each Node with machine.remuda.io/dedicated=<namespace>:NoSchedule.
	// +optional
	Dedicated bool `json:"dedicated,omitempty"`
	// replaceWithin is how long a Machine may stay after an edit has made it drift. Sets and deployments replace it
	// whatever their own settings. That long after the edit, no Machine is created from the last good version any more.
	// +optional
	ReplaceWithin *Duration `json:"replaceWithin,omitempty"`
}

// ClassNodeSettings are kept on the Nodes of a class's Machines. What is removed here is removed there.
type ClassNodeSettings struct {
	// labels for the Node. Those in Kubernetes' and Remuda's own domains need the privileged verb.
	// +optional
	// +k8s:validation:maxProperties=256
	Labels map[string]string `json:"labels,omitempty"`
	// taints are set when the Node registers, and put back if removed.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// With returns the settings with those of a class laid over them. It may share memory with both.
func (n NodeSettings) With(class ClassNodeSettings) NodeSettings {
	if len(class.Labels) > 0 {
		n.Labels = labels.Merge(n.Labels, class.Labels)
	}
	if len(class.Taints) > 0 {
		overruled := func(own corev1.Taint) bool {
			return slices.ContainsFunc(class.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&own) })
		}
		n.Taints = append(slices.DeleteFunc(slices.Clone(n.Taints), overruled), class.Taints...)
		n.StartupTaints = slices.DeleteFunc(slices.Clone(n.StartupTaints), overruled)
	}
	return n
}

// NodeSettings returns all that is kept on the Machine's Node: its own settings and its class's. They must not be changed.
func (m *Machine) NodeSettings() NodeSettings { return m.Spec.Node.With(m.Status.ClassNode) }

// MachineClassStatus gives the size of a class's machines.
type MachineClassStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// capacity is the cpu, memory and machine.remuda.io/gpu of one machine.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// capacities are those of all the sizes that the class's zones, sizes and fallbacks give, also in its last good
	// version. Quota is charged by them.
	// +optional
	// +listType=atomic
	Capacities []MeasuredCapacity `json:"capacities,omitempty"`
	// architecture is amd64, arm64 or ppc64le.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// version says whether machines have come up with the spec.
	// +optional
	Version VersionStatus `json:"version,omitzero"`
	// lastGood is the latest earlier spec with which they have.
	// +optional
	LastGood *MachineClassSpec `json:"lastGood,omitempty"`
	// conditions include Ready, which is false while the size cannot be found out.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// MeasuredCapacity is the size that a cloud has reported for a config.
type MeasuredCapacity struct {
	// key is a hash of the account, and of the provider's fields that decide on the size.
	Key string `json:"key"`
	// capacity is the cpu, memory and machine.remuda.io/gpu of one machine.
	Capacity corev1.ResourceList `json:"capacity"`
}
