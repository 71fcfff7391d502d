package v1beta1

import (
	"errors"
	"net/netip"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// IPPool contains the addresses of one family for a network without DHCP.
type IPPool struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the network.
	Spec IPPoolSpec `json:"spec"`
	// status records who has claimed which address.
	// +optional
	Status IPPoolStatus `json:"status,omitzero"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// IPPoolList is a list of IPPools.
type IPPoolList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the IPPools.
	Items []IPPool `json:"items"`
}

// IPPoolSpec describes a network without DHCP. A change reaches only future machines.
type IPPoolSpec struct {
	// account names the CloudAccount whose Machines may use the IPPool. It cannot change.
	Account string `json:"account"`
	// subnet is the network in CIDR form, such as 192.0.2.0/24 or 2001:db8::/64. It cannot change.
	Subnet string `json:"subnet"`
	// ranges are the addresses to give out: each a single address, a CIDR, or first-last. The gateway,
	// the name servers, and the subnet's own and broadcast addresses are never given out.
	// +listType=atomic
	// +k8s:validation:maxItems=1000
	Ranges []string `json:"ranges"`
	// gateway is the default route. Leave it out on all but one of a machine's networks.
	// +optional
	Gateway string `json:"gateway,omitempty"`
	// nameservers are the addresses of DNS servers.
	// +optional
	// +listType=atomic
	Nameservers []string `json:"nameservers,omitempty"`
}

// IPPoolStatus records who has claimed which address.
type IPPoolStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// free counts the addresses that are not claimed, up to 2147483647.
	// +optional
	Free int32 `json:"free"`
	// claims are the addresses that are given out.
	// +optional
	// +listType=map
	// +listMapKey=address
	// +patchStrategy=merge
	// +patchMergeKey=address
	Claims []AddressClaim `json:"claims,omitempty" patchStrategy:"merge" patchMergeKey:"address"`
	// conditions include Ready, which is false while no address is free.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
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

// ParseAddressRange returns the first and last address of an entry of an IPPool's ranges.
func ParseAddressRange(text string) (first, last netip.Addr, err error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		bytes := prefix.Addr().AsSlice()
		for bit := prefix.Bits(); bit < len(bytes)*8; bit++ {
			bytes[bit/8] |= 0x80 >> (bit % 8)
		}
		last, _ = netip.AddrFromSlice(bytes)
		return prefix.Masked().Addr(), last, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := netip.ParseAddr(from)
	last, lastErr := netip.ParseAddr(to)
	switch {
	case firstErr != nil || lastErr != nil || first.Zone() != "" || last.Zone() != "":
		err = errors.New("must be an address, a CIDR, or two addresses joined by -")
	case first.Is4() != last.Is4() || last.Less(first):
		err = errors.New("must run upwards within one address family")
	}
	return first, last, err
}
