package ipam

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Network is a parsed IPPoolSpec.
type Network struct {
	subnet   netip.Prefix
	ranges   [][2]netip.Addr
	reserved sets.Set[netip.Addr]
	// settings are what goes with each address.
	settings cloud.StaticAddress
}

// Parse reads a valid spec, whose ranges do not overlap.
func Parse(spec *v1beta1.IPPoolSpec) (*Network, error) {
	subnet, err := netip.ParsePrefix(spec.Subnet)
	if err != nil {
		return nil, err
	}
	n := &Network{subnet: subnet, reserved: sets.New[netip.Addr](), settings: cloud.StaticAddress{SearchDomains: spec.SearchDomains, MTU: int(spec.MTU)}}
	for _, text := range spec.Ranges {
		first, last, err := v1beta1.ParseAddressRange(text)
		if err != nil {
			return nil, fmt.Errorf("the range %q %w", text, err)
		}
		n.ranges = append(n.ranges, [2]netip.Addr{first, last})
	}
	if spec.Gateway != "" {
		if n.settings.Gateway, err = netip.ParseAddr(spec.Gateway); err != nil {
			return nil, err
		}
	}
	for _, text := range spec.Nameservers {
		server, err := netip.ParseAddr(text)
		if err != nil {
			return nil, err
		}
		n.settings.Nameservers = append(n.settings.Nameservers, server)
	}
	for _, given := range spec.Routes {
		var route cloud.Route
		if route.To, err = netip.ParsePrefix(given.To); err != nil {
			return nil, err
		}
		if route.Via, err = netip.ParseAddr(given.Via); err != nil {
			return nil, err
		}
		n.settings.Routes = append(n.settings.Routes, route)
		n.reserved.Insert(route.Via)
	}
	n.reserved.Insert(n.settings.Gateway).Insert(n.settings.Nameservers...)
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
	return n.rangeOf(address) >= 0 && !n.reserved.Has(address)
}

// rangeOf returns the index of the range that has an address, or -1.
func (n *Network) rangeOf(address netip.Addr) int {
	return slices.IndexFunc(n.ranges, func(r [2]netip.Addr) bool { return !address.Less(r[0]) && !r[1].Less(address) })
}

// from yields each address that the IPPool gives out once, going round from one of them, or else from the first.
func (n *Network) from(start netip.Addr) iter.Seq[netip.Addr] {
	ranges := n.ranges
	if i := n.rangeOf(start); i >= 0 {
		ranges = slices.Concat([][2]netip.Addr{{start, ranges[i][1]}}, ranges[i+1:], ranges[:i], [][2]netip.Addr{{ranges[i][0], start.Prev()}})
	}
	return func(yield func(netip.Addr) bool) {
		for _, r := range ranges {
			for address := r[0]; address.IsValid() && !r[1].Less(address); address = address.Next() {
				if !n.reserved.Has(address) && !yield(address) {
					return
				}
			}
		}
	}
}

// free counts the addresses that are neither reserved nor taken, as far as an int32 goes.
func (n *Network) free(taken sets.Set[netip.Addr]) int32 {
	free := new(big.Int)
	for _, r := range n.ranges {
		free.Add(free, new(big.Int).SetBytes(r[1].AsSlice())).Sub(free, new(big.Int).SetBytes(r[0].AsSlice())).Add(free, big.NewInt(1))
	}
	for address := range taken.Union(n.reserved) {
		if n.rangeOf(address) >= 0 {
			free.Sub(free, big.NewInt(1))
		}
	}
	if free.Cmp(big.NewInt(math.MaxInt32)) > 0 {
		return math.MaxInt32
	}
	return int32(free.Int64())
}

func (n *Network) static(address netip.Addr, index int) cloud.StaticAddress {
	static := n.settings
	static.Interface, static.Address = index, netip.PrefixFrom(address, n.subnet.Bits())
	return static
}
