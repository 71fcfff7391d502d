// Package ipam gives out the addresses of IPPools. A claim is an entry in the IPPool's status, written
// with a conflict check before the instance is asked for.
package ipam

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Network is a parsed IPPoolSpec.
type Network struct {
	subnet      netip.Prefix
	ranges      [][2]netip.Addr
	gateway     netip.Addr
	nameservers []netip.Addr
	reserved    sets.Set[netip.Addr]
}

// Parse reads a valid spec, whose ranges do not overlap.
func Parse(spec *v1beta1.IPPoolSpec) (*Network, error) {
	subnet, err := netip.ParsePrefix(spec.Subnet)
	if err != nil {
		return nil, err
	}
	n := &Network{subnet: subnet, reserved: sets.New[netip.Addr]()}
	for _, text := range spec.Ranges {
		first, last, err := v1beta1.ParseAddressRange(text)
		if err != nil {
			return nil, fmt.Errorf("the range %q %w", text, err)
		}
		n.ranges = append(n.ranges, [2]netip.Addr{first, last})
	}
	if spec.Gateway != "" {
		if n.gateway, err = netip.ParseAddr(spec.Gateway); err != nil {
			return nil, err
		}
	}
	for _, text := range spec.Nameservers {
		server, err := netip.ParseAddr(text)
		if err != nil {
			return nil, err
		}
		n.nameservers = append(n.nameservers, server)
	}
	n.reserved.Insert(n.gateway).Insert(n.nameservers...)
	// A subnet of one or two addresses has none to spare, and IPv6 has no broadcast.
	if first, last, _ := v1beta1.ParseAddressRange(spec.Subnet); first.BitLen()-subnet.Bits() > 1 {
		n.reserved.Insert(first)
		if last.Is4() {
			n.reserved.Insert(last)
		}
	}
	return n, nil
}

// Offers reports whether an address is one that the IPPool gives out.
func (n *Network) Offers(address netip.Addr) bool {
	return n.inRange(address) && !n.reserved.Has(address)
}

func (n *Network) inRange(address netip.Addr) bool {
	return slices.ContainsFunc(n.ranges, func(r [2]netip.Addr) bool { return !address.Less(r[0]) && !r[1].Less(address) })
}

// next returns the first address that is not taken.
func (n *Network) next(taken sets.Set[netip.Addr]) (netip.Addr, bool) {
	for _, r := range n.ranges {
		for address := r[0]; address.IsValid() && !r[1].Less(address); address = address.Next() {
			if !taken.Has(address) && !n.reserved.Has(address) {
				return address, true
			}
		}
	}
	return netip.Addr{}, false
}

// Describe brings the rest of an IPPool's status in line with its claims.
func (n *Network) Describe(ipPool *v1beta1.IPPool) {
	ipPool.Status.ObservedGeneration, ipPool.Status.Free = ipPool.Generation, n.free(ipPool.Status.Claims)
	ready := metav1.Condition{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1beta1.ReasonAddressesFree, ObservedGeneration: ipPool.Generation}
	if ipPool.Status.Free == 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, v1beta1.ReasonExhausted, "Every address is claimed; add a range, or delete a Machine"
	}
	meta.SetStatusCondition(&ipPool.Status.Conditions, ready)
}

// free counts the addresses that are neither reserved nor claimed, as far as an int32 goes.
func (n *Network) free(claims []v1beta1.AddressClaim) int32 {
	free := new(big.Int)
	for _, r := range n.ranges {
		free.Add(free, new(big.Int).SetBytes(r[1].AsSlice())).Sub(free, new(big.Int).SetBytes(r[0].AsSlice())).Add(free, big.NewInt(1))
	}
	for address := range claimed(claims).Union(n.reserved) {
		if n.inRange(address) {
			free.Sub(free, big.NewInt(1))
		}
	}
	if free.Cmp(big.NewInt(math.MaxInt32)) > 0 {
		return math.MaxInt32
	}
	return int32(free.Int64())
}

func (n *Network) static(address netip.Addr, index int) cloud.StaticAddress {
	return cloud.StaticAddress{Interface: index, Address: netip.PrefixFrom(address, n.subnet.Bits()), Gateway: n.gateway, Nameservers: n.nameservers}
}

func claimed(claims []v1beta1.AddressClaim) sets.Set[netip.Addr] {
	addresses := sets.New[netip.Addr]()
	for _, claim := range claims {
		if address, err := netip.ParseAddr(claim.Address); err == nil {
			addresses.Insert(address)
		}
	}
	return addresses
}

// Need is an interface's need of one address from an IPPool.
type Need struct {
	IPPool    string
	Interface int
}

// NeedsOf lists the addresses that a Machine's provider config asks for.
func NeedsOf(m *v1beta1.Machine) []Need {
	var needs []Need
	for index, names := range m.Spec.Provider.IPPools() {
		for _, name := range names {
			needs = append(needs, Need{name, index})
		}
	}
	return needs
}

// ClaimedBy returns the address that a Machine has claimed for an interface, if any.
func ClaimedBy(ipPool *v1beta1.IPPool, m *v1beta1.Machine, index int) (netip.Addr, bool) {
	for _, claim := range ipPool.Status.Claims {
		if claim.Key == m.Spec.Key && int(claim.Interface) == index {
			address, err := netip.ParseAddr(claim.Address)
			return address, err == nil
		}
	}
	return netip.Addr{}, false
}

// NewClaim returns the record of a Machine's address.
func NewClaim(m *v1beta1.Machine, index int, address netip.Addr) v1beta1.AddressClaim {
	return v1beta1.AddressClaim{Address: address.String(), Key: m.Spec.Key, Machine: m.Namespace + "/" + m.Name, Interface: int32(index)}
}
