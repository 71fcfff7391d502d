package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetConfigName is the name of the only FleetConfig.
const FleetConfigName = "default"

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// FleetConfig contains the settings that apply to all machines, and reports Remuda's own health. There
// is one, named default, which Remuda creates if it is missing. It cannot be deleted while it has settings.
type FleetConfig struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec contains the settings.
	// +optional
	Spec FleetConfigSpec `json:"spec,omitzero"`
	// status reports the installation's identity and health.
	// +optional
	Status FleetConfigStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// FleetConfigList is a list of FleetConfigs.
type FleetConfigList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the FleetConfigs.
	Items []FleetConfig `json:"items"`
}

// FleetConfigSpec contains the settings that apply to all machines.
type FleetConfigSpec struct {
	// join says how new machines reach and join the cluster.
	// +optional
	Join JoinSettings `json:"join,omitzero"`

	// tenancy says what tenants may set without the privileged verb.
	// +optional
	Tenancy TenancySettings `json:"tenancy,omitzero"`

	// disruption limits voluntary replacement across all pools.
	// +optional
	Disruption DisruptionSettings `json:"disruption,omitzero"`

	// remediation sets limits across all health checks.
	// +optional
	Remediation RemediationSettings `json:"remediation,omitzero"`
}

// TenancySettings say what tenants may set without the privileged verb.
type TenancySettings struct {
	// allowedNodeKeys are keys of Node labels, annotations and taints, in Kubernetes' and Remuda's own
	// domains, that anyone may set. An entry that ends in * is a prefix.
	// +optional
	// +listType=set
	AllowedNodeKeys []string `json:"allowedNodeKeys,omitempty"`
}

// FleetConfigStatus reports an installation's identity and health.
type FleetConfigStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// version is the release of the running controller-manager.
	// +optional
	Version string `json:"version,omitempty"`
	// installationID tags every instance of this installation.
	// +optional
	InstallationID string `json:"installationID,omitempty"`
	// storeID identifies the etcd data that the installation expects.
	// +optional
	StoreID string `json:"storeID,omitempty"`
	// quietZones are the zones in which too many Nodes have stopped reporting. Their Machines are not remediated,
	// replaced by a rollout or removed by the autoscaler. If those Nodes are one tenant's, only its Machines wait.
	// +optional
	// +listType=set
	QuietZones []string `json:"quietZones,omitempty"`
	// conditions include Ready and Hold, and warnings about the cluster.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}
