package libvirt

import (
	"context"
	"net/netip"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// guestTimeout is how long a guest's agent may take to answer.
	guestTimeout = 10 * time.Second
	// probeInterval is how long the addresses that it gave are taken as current.
	probeInterval = time.Minute
)

// addresses are in the order of the adapters, and end with the name.
func (d *domain) addresses(leases []virt.NetworkDhcpLease) []corev1.NodeAddress {
	var addresses []corev1.NodeAddress
	for _, card := range d.adapters {
		ips := d.assigned(card, leases)
		if probed := d.probed.Load(); len(ips) == 0 && probed != nil {
			ips = reported(card, probed.interfaces)
		}
		addresses = append(addresses, lifecycle.Addresses(ips, nil)...)
	}
	return append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: d.handle.Name})
}

// assigned returns an adapter's static addresses, or else its latest lease of each family.
func (d *domain) assigned(card adapter, leases []virt.NetworkDhcpLease) (ips []string) {
	for _, static := range d.metadata.Addresses {
		if static.MAC == card.mac {
			ips = append(ips, static.Address.String())
		}
	}
	if len(ips) > 0 {
		return ips
	}
	// A guest that changes its client ID, as between initramfs and system, leaves an earlier lease behind.
	latest := map[int32]virt.NetworkDhcpLease{}
	for _, lease := range leases {
		if slices.Contains(lease.Mac, card.mac) && lease.Expirytime >= latest[lease.Type].Expirytime {
			latest[lease.Type] = lease
		}
	}
	for _, lease := range latest {
		ips = append(ips, lease.Ipaddr)
	}
	return ips
}

// reported leaves out the interfaces that are no adapter of the domain, such as a pod network's.
func reported(card adapter, interfaces []virt.DomainInterface) (ips []string) {
	for _, found := range interfaces {
		for _, address := range found.Addrs {
			if ip, err := netip.ParseAddr(address.Addr); err == nil && ip.IsGlobalUnicast() && slices.Contains(found.Hwaddr, card.mac) {
				ips = append(ips, address.Addr)
			}
		}
	}
	return ips
}

// leases takes one call for each virtual network of the domains.
func (h *hypervisor) leases(ctx context.Context, domains []*domain) (all []virt.NetworkDhcpLease, err error) {
	if len(domains) == 0 {
		return nil, nil
	}
	networks, err := h.networks(ctx)
	if err != nil {
		return nil, err
	}
	for _, network := range networks {
		onIt := func(card adapter) bool { return card.network == network.Name }
		if !slices.ContainsFunc(domains, func(d *domain) bool { return slices.ContainsFunc(d.adapters, onIt) }) {
			continue
		}
		leases, err := ask(ctx, h.client, "listing the leases of the network "+network.Name, func(l *virt.Libvirt) ([]virt.NetworkDhcpLease, error) {
			leases, _, err := l.NetworkGetDhcpLeases(network, nil, 1, 0)
			return leases, err
		})
		if ignore(err, virt.ErrNoNetwork) != nil {
			return nil, err
		}
		all = append(all, leases...)
	}
	return all, nil
}

func (h *hypervisor) networks(ctx context.Context) ([]virt.Network, error) {
	return ask(ctx, h.client, "listing networks", func(l *virt.Libvirt) ([]virt.Network, error) {
		networks, _, err := l.ConnectListAllNetworks(1, 0)
		return networks, err
	})
}

// probe asks guests for the addresses that libvirt did not give out, as on a bridge. It works in the background,
// for the next List call, since a guest can take as long as it likes to answer. The hypervisor's ARP table is
// no help: it has only the guests that talk to the hypervisor itself.
func (h *hypervisor) probe(running []*domain, leases []virt.NetworkDhcpLease) {
	unknown := slices.DeleteFunc(slices.Clone(running), func(d *domain) bool {
		last := d.probed.Load()
		return (last != nil && time.Since(last.at) < probeInterval) || !slices.ContainsFunc(d.adapters, func(card adapter) bool { return len(d.assigned(card, leases)) == 0 })
	})
	if len(unknown) == 0 || !h.probing.TryLock() {
		return
	}
	go func() {
		defer h.probing.Unlock()
		err := cloud.Guard(func() error {
			for _, d := range unknown {
				h.askAgent(d, leases)
			}
			return nil
		})
		if err != nil {
			h.probePanic.Store(&err)
		}
	}()
}

// askAgent leaves a guest to be asked again if it has no agent or no address yet.
func (h *hypervisor) askAgent(d *domain, leases []virt.NetworkDhcpLease) {
	ctx, cancel := context.WithTimeout(h.guests.open, guestTimeout)
	defer cancel()
	found, err := ask(ctx, h.guests, "reading the addresses of the domain "+d.handle.Name, func(l *virt.Libvirt) ([]virt.DomainInterface, error) {
		return l.DomainInterfaceAddresses(d.handle, uint32(virt.DomainInterfaceAddressesSrcAgent), 0)
	})
	if err == nil && slices.ContainsFunc(d.adapters, func(card adapter) bool { return len(d.assigned(card, leases)) == 0 && len(reported(card, found)) > 0 }) {
		d.probed.Store(&probe{found, time.Now()})
	}
}
