package nocloud

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Adapter is a network adapter of a new VM.
type Adapter struct {
	// MAC is empty if the cloud is to choose.
	MAC       string
	Addresses []cloud.StaticAddress
}

// PlanAdapters fixes the MACs of a VM with static addresses or several adapters: the guest tells
// adapters apart by them, and its settings are written before the cloud would choose any.
func PlanAdapters(id cloud.Identity, count int, addresses []cloud.StaticAddress) ([]Adapter, error) {
	adapters := make([]Adapter, count)
	for _, address := range addresses {
		if address.Interface < 0 || address.Interface >= count {
			return nil, cloud.Errorf(cloud.InvalidConfig, "address %s is for networks[%d], which does not exist", address.Address, address.Interface)
		}
		adapters[address.Interface].Addresses = append(adapters[address.Interface].Addresses, address)
	}
	for i := range adapters {
		if len(addresses) > 0 || count > 1 {
			// VMware's own range for manual addresses has 22 bits, and would collide within a thousand VMs.
			adapters[i].MAC = id.MAC(i)
		}
	}
	return adapters, nil
}

// NeedsConfiguring is false where a guest's default, DHCP on the first adapter, is right.
func NeedsConfiguring(adapters []Adapter) bool { return len(adapters) > 0 && adapters[0].MAC != "" }

// Netplan is version 2 of cloud-init's network configuration.
type Netplan struct {
	Version   int                 `json:"version"`
	Ethernets map[string]ethernet `json:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	DHCP4       bool           `json:"dhcp4"`
	Addresses   []netip.Prefix `json:"addresses,omitempty"`
	Routes      []route        `json:"routes,omitempty"`
	Nameservers struct {
		Addresses []netip.Addr `json:"addresses,omitempty"`
		Search    []string     `json:"search,omitempty"`
	} `json:"nameservers,omitzero"`
	MTU int `json:"mtu,omitempty"`
}

type route struct {
	To     netip.Prefix `json:"to"`
	Via    netip.Addr   `json:"via"`
	Metric int          `json:"metric,omitempty"`
}

// NetplanOf returns nil if the adapters need no configuring.
func NetplanOf(adapters []Adapter) *Netplan {
	if !NeedsConfiguring(adapters) {
		return nil
	}
	plan := &Netplan{Version: 2, Ethernets: map[string]ethernet{}}
	for i, adapter := range adapters {
		link := ethernet{DHCP4: len(adapter.Addresses) == 0}
		link.Match.MAC = adapter.MAC
		for j, static := range adapter.Addresses {
			link.Addresses = append(link.Addresses, static.Address)
			if static.Gateway.IsValid() {
				// Earlier adapters and pools win.
				link.Routes = append(link.Routes, route{netip.PrefixFrom(static.Gateway, 0).Masked(), static.Gateway, 10*(i+1) + j})
			}
			for _, further := range static.Routes {
				link.Routes = append(link.Routes, route{To: further.To, Via: further.Via})
			}
			link.MTU = cmp.Or(link.MTU, static.MTU)
			for _, domain := range static.SearchDomains {
				if !slices.Contains(link.Nameservers.Search, domain) {
					link.Nameservers.Search = append(link.Nameservers.Search, domain)
				}
			}
			for _, server := range static.Nameservers {
				if !slices.Contains(link.Nameservers.Addresses, server) {
					link.Nameservers.Addresses = append(link.Nameservers.Addresses, server)
				}
			}
		}
		plan.Ethernets["net"+strconv.Itoa(i)] = link
	}
	return plan
}
