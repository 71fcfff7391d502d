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
	// status counts the addresses.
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
	// otherAccounts name further CloudAccounts whose Machines may use it.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=1000
	OtherAccounts []string `json:"otherAccounts,omitempty"`
	// network tells apart separate networks that use the same addresses. An address is given out only once among
	// the IPPools that have the same value, or that have none.
	// +optional
	Network string `json:"network,omitempty"`
	// subnet is the network in CIDR form, such as 192.0.2.0/24 or 2001:db8::/64. It cannot change.
	Subnet string `json:"subnet"`
	// ranges are the addresses to give out: each a single address, a CIDR, or first-last. The routers,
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
	// searchDomains are tried for names that are not fully qualified.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=16
	SearchDomains []string `json:"searchDomains,omitempty"`
	// routes lead to networks that the default route does not reach.
	// +optional
	// +listType=map
	// +listMapKey=to
	// +patchStrategy=merge
	// +patchMergeKey=to
	// +k8s:validation:maxItems=64
	Routes []Route `json:"routes,omitempty" patchStrategy:"merge" patchMergeKey:"to"`
	// mtu is the largest packet in bytes, from 1280 to 9216. The default is the adapter's.
	// +optional
	MTU int32 `json:"mtu,omitempty"`
}

// IPPoolStatus counts the addresses of an IPPool. IPClaims say who has which.
type IPPoolStatus struct {
	// observedGeneration is the generation that this status describes, or -1 until Remuda has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// free counts the addresses that are not claimed, up to 2147483647.
	// +optional
	Free int32 `json:"free"`
	// claimed counts the addresses that are given out.
	// +optional
	Claimed int32 `json:"claimed,omitempty"`
	// claims are those that v0.1.0 recorded here. Remuda turns each into an IPClaim, unless another machine has its address too.
	// +optional
	// +listType=map
	// +listMapKey=address
	// +patchStrategy=merge
	// +patchMergeKey=address
	Claims []AddressClaim `json:"claims,omitempty" patchStrategy:"merge" patchMergeKey:"address"`
	// conditions include Ready, which is false while no address is free, or two machines have the same one.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type"`
}

// Route leads to another network through a router in an IPPool's subnet.
type Route struct {
	// to is the other network in CIDR form, such as 198.51.100.0/24.
	To string `json:"to"`
	// via is the router's address.
	Via string `json:"via"`
}

// ServedAccounts returns the accounts whose Machines may use the IPPool.
func (s *IPPoolSpec) ServedAccounts() []string {
	return append([]string{s.Account}, s.OtherAccounts...)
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
