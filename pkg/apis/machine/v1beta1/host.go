package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Host is a physical or user-provisioned computer, which one Machine at a time can claim by its labels.
type Host struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how the host is reached.
	Spec HostSpec `json:"spec"`
	// status says which Machine has claimed it.
	// +optional
	Status HostStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HostList is a list of Hosts.
type HostList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the Hosts.
	Items []Host `json:"items"`
}

// HostSpec says how a host is reached.
type HostSpec struct {
	// account names the CloudAccount, of the provider bareMetal or userProvisioned, whose Machines may
	// claim the host. It cannot change.
	Account string `json:"account"`
	// addresses are the IP addresses that its Node has. Its kubelet gets a serving certificate for no others.
	// +listType=atomic
	Addresses []string `json:"addresses"`
	// ssh lets Remuda set up and reset a user-provisioned host. Without it, an administrator runs a join command.
	// +optional
	SSH *HostSSH `json:"ssh,omitempty"`
	// redfish is the management controller of a bare-metal host.
	// +optional
	Redfish *HostRedfish `json:"redfish,omitempty"`
	// capacity is the host's cpu, memory and machine.remuda.io/gpu, for the autoscaler and for quota.
	// +optional
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// architecture is amd64 (the default), arm64 or ppc64le.
	// +optional
	Architecture string `json:"architecture,omitempty"`
	// unclaimable keeps new Machines from claiming the host. It does not disturb the one that has claimed it.
	// +optional
	Unclaimable bool `json:"unclaimable,omitempty"`
}

// HostSSH says how to log in to a host. The private key is in the account's Secret.
type HostSSH struct {
	// address is the host's name or IP address, with a port if it is not 22. The default is the first of its addresses.
	// +optional
	Address string `json:"address,omitempty"`
	// user is root (the default), or a user who may run sudo without a password.
	// +optional
	User string `json:"user,omitempty"`
	// hostKey is the host's public key, such as "ssh-ed25519 AAAA...". No other is accepted.
	HostKey string `json:"hostKey"`
}

// HostRedfish says how to reach a host's management controller. The login is in the account's Secret.
type HostRedfish struct {
	// url is the HTTPS URL of the controller. Where it manages several systems, the URL ends in the path
	// of one, such as /redfish/v1/Systems/1.
	URL string `json:"url"`
	// caBundle contains the PEM certificates to trust for this controller, in place of the account's.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
}

// HostStatus says which Machine has claimed a host.
type HostStatus struct {
	// claim is set while a Machine has claimed the host.
	// +optional
	Claim *HostClaim `json:"claim,omitempty"`
	// usedBy is the namespace whose Machine last ran on the host. What that left on the disks stays, so no other
	// namespace can claim the host until an administrator has wiped it and removed this field.
	// +optional
	UsedBy string `json:"usedBy,omitempty"`
}

// HostClaim gives a host to one Machine.
type HostClaim struct {
	// installation is the ID of the installation that claimed it.
	Installation string `json:"installation"`
	// key is the Machine's spec.key.
	Key string `json:"key"`
	// machine is "<namespace>/<name>" of the Machine.
	Machine string `json:"machine"`
	// instanceName is the name of the host's Node.
	InstanceName string `json:"instanceName"`
	// started is true once the host has been given the Machine's user data. It is never given it again.
	// +optional
	Started bool `json:"started,omitempty"`
}
