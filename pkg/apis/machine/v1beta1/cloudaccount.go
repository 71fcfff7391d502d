package v1beta1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// CloudAccount is an endpoint of a cloud with the credential for it. All its Machines share one
// connection, one rate limit and one instance inventory.
type CloudAccount struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where the cloud is, and who may use it.
	Spec CloudAccountSpec `json:"spec"`
	// status says whether the cloud answers.
	// +optional
	Status CloudAccountStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// CloudAccountList is a list of CloudAccounts.
type CloudAccountList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the CloudAccounts.
	Items []CloudAccount `json:"items"`
}

// CloudAccountSpec says where a cloud is, and who may use it.
type CloudAccountSpec struct {
	// provider is the name of a member of a Machine's spec.provider, such as vsphere, or the name of an
	// out-of-tree provider, which contains a dot. It cannot change.
	Provider string `json:"provider"`
	// endpoint is the URL of the cloud's API. Public clouds have a default.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
	// serviceEndpoints replace the URLs of further services that the provider uses. For libvirt they are
	// further hypervisors.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	ServiceEndpoints []ServiceEndpoint `json:"serviceEndpoints,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// region is the region, for clouds whose API is regional. Use one account for each. It cannot change.
	// +optional
	Region string `json:"region,omitempty"`
	// project is the project, subscription, workspace, organisation or namespace that contains the
	// instances, where the credential does not imply it. It cannot change.
	// +optional
	Project string `json:"project,omitempty"`
	// caBundle contains the PEM certificates to trust for this cloud, in place of the system's.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// proxyURL is an HTTP proxy through which to reach the cloud.
	// +optional
	ProxyURL string `json:"proxyURL,omitempty"`
	// proxySecretRef names a Secret, in remuda-system, with the username and password for that proxy.
	// +optional
	ProxySecretRef *SecretReference `json:"proxySecretRef,omitempty"`

	// secretRef names the Secret, in remuda-system, that contains the credential. Changes to it take effect at once.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`
	// workloadIdentity has Remuda prove its own identity to AWS, Azure or Google Cloud, with no stored credential.
	// +optional
	WorkloadIdentity *WorkloadIdentity `json:"workloadIdentity,omitempty"`

	// allowedNamespaces selects the namespaces whose Machines may name this account without a class.
	// If absent, only remuda-system may; an empty selector admits all.
	// +optional
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`
	// limits replace the provider's default limits.
	// +optional
	Limits AccountLimits `json:"limits,omitzero"`
	// rates give the price of a machine for which neither its size nor the cloud gives one.
	// +optional
	Rates Rates `json:"rates,omitzero"`
	// paused stops all creates, deletes, rollouts and remediations in this account.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// cordonedZones get no new Machines from any pool, and theirs go first when a pool shrinks. Each is the name of
	// a pool's or a class's zone, the cloud's own name for a zone, a vSphere compute cluster, or a libvirt host.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=1000
	CordonedZones []string `json:"cordonedZones,omitempty"`
	// removeOrphans lists providerIDs, from status.orphans, of instances to destroy. Remuda takes an
	// entry out once it is done, or if it is not an orphan.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=1000
	RemoveOrphans []string `json:"removeOrphans,omitempty"`
}

// Cordons reports whether a resolved spec of this account is in one of its cordonedZones.
func (s *CloudAccountSpec) Cordons(spec *MachineSpec) bool {
	return len(s.CordonedZones) > 0 && slices.ContainsFunc(spec.ZoneNames(), func(name string) bool { return slices.Contains(s.CordonedZones, name) })
}

// Rates are what resources cost an hour, as decimal numbers such as "0.025".
type Rates struct {
	// cpu is the price of one CPU.
	// +optional
	CPU string `json:"cpu,omitempty"`
	// memory is the price of one GiB.
	// +optional
	Memory string `json:"memory,omitempty"`
	// gpu is the price of one GPU.
	// +optional
	GPU string `json:"gpu,omitempty"`
	// spotShare is the share of that price which a spot instance costs, from 0 to 1. If absent, it costs the same.
	// +optional
	SpotShare string `json:"spotShare,omitempty"`
}

// ServiceEndpoint is the URL of one of a cloud's services.
type ServiceEndpoint struct {
	// name of the service, as the provider's documentation gives it.
	Name string `json:"name"`
	// url of the service.
	URL string `json:"url"`
}

// SecretReference names a Secret. The field that contains it says in which namespace.
type SecretReference struct {
	// name of the Secret.
	Name string `json:"name"`
}

// WorkloadIdentity exchanges a token of Remuda's ServiceAccount for access to a cloud.
type WorkloadIdentity struct {
	// principal is who Remuda acts as: an AWS role's ARN, an Azure client ID, or a Google service
	// account's address. Google Cloud can do without one.
	// +optional
	Principal string `json:"principal,omitempty"`
	// tenant is the Azure tenant ID.
	// +optional
	Tenant string `json:"tenant,omitempty"`
	// audience of the token. AWS and Azure have defaults; for Google Cloud it is the full name of the
	// workload identity pool's provider.
	// +optional
	Audience string `json:"audience,omitempty"`
}

// AccountLimits bound the load on a cloud. What is absent has the provider's default.
type AccountLimits struct {
	// requestsPerMinute is the sustained rate of calls.
	// +optional
	RequestsPerMinute int32 `json:"requestsPerMinute,omitempty"`
	// burst is how many calls may be made at once after an idle period.
	// +optional
	Burst int32 `json:"burst,omitempty"`
	// maxCreatesInFlight is how many instances may be under construction at once.
	// +optional
	MaxCreatesInFlight int32 `json:"maxCreatesInFlight,omitempty"`
	// listInterval is the time between List calls while nothing is in flight.
	// +optional
	ListInterval *Duration `json:"listInterval,omitempty"`
}

// CloudAccountStatus says whether a cloud answers.
type CloudAccountStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions include Ready, which is true while the account's instances can be listed, and otherwise says why not.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
	// endpointsHash identifies the endpoints at which Remuda last found the account's instances. After a change it
	// looks for them again, before it creates or destroys anything.
	// +optional
	EndpointsHash string `json:"endpointsHash,omitempty"`
	// credentialVersion does the same for the credential. It is not derived from the Secret's content.
	// +optional
	CredentialVersion string `json:"credentialVersion,omitempty"`
	// orphanCount counts the instances that carry this installation's ID and belong to no Machine.
	// +optional
	OrphanCount int32 `json:"orphanCount,omitempty"`
	// orphans are the first 500 of those instances. They are destroyed only if listed in spec.removeOrphans.
	// +optional
	// +listType=atomic
	Orphans []Orphan `json:"orphans,omitempty"`
}

// Orphan is an instance that carries this installation's ID and belongs to no Machine.
type Orphan struct {
	// providerID of the instance.
	ProviderID string `json:"providerID"`
	// name of the instance.
	// +optional
	Name string `json:"name,omitempty"`
	// key with which the instance is tagged. A Machine with this key takes it back.
	// +optional
	Key string `json:"key,omitempty"`
	// machine is "<namespace>/<name>" of the Machine for which it was created, where the tags say.
	// +optional
	Machine string `json:"machine,omitempty"`
}
