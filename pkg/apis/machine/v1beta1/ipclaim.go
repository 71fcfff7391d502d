package v1beta1

import (
	"net/netip"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// IPClaim gives one address of an IPPool to a machine. Remuda names it after the address, so that it cannot create
// two for one. It keeps it for a time after the address is freed, so as to give that out last.
type IPClaim struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says who has the address.
	Spec IPClaimSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// IPClaimList is a list of IPClaims.
type IPClaimList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the IPClaims.
	Items []IPClaim `json:"items"`
}

// IPClaimSpec says who has an address.
type IPClaimSpec struct {
	// ipPool names the IPPool that gave the address out.
	IPPool string `json:"ipPool"`
	// network is the IPPool's at that time.
	// +optional
	Network string `json:"network,omitempty"`

	AddressClaim `json:",inline"`

	// freedAt is when the machine gave the address back.
	// +optional
	FreedAt *metav1.Time `json:"freedAt,omitempty"`
}

// AddressClaim gives an address to one interface of a machine.
type AddressClaim struct {
	// address is the claimed address.
	Address string `json:"address"`
	// key is the Machine's spec.key.
	Key string `json:"key"`
	// machine is "<namespace>/<name>" of the Machine.
	Machine string `json:"machine"`
	// interface is the index of the network in the Machine's provider config.
	// +optional
	Interface int32 `json:"interface,omitempty"`
}

// InUse reports whether a machine still has the address.
func (c *IPClaim) InUse() bool { return c.Spec.FreedAt == nil }

// IPClaimName returns the name of the IPClaim for an address in an IPPool's spec.network.
func IPClaimName(network string, address netip.Addr) string {
	name := strings.ReplaceAll(address.StringExpanded(), ":", "-")
	if network != "" {
		return network + "." + name
	}
	return name
}
