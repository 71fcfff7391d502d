package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsbinding"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// mark is the description of what a Machine owns in Neutron, which takes tags only in a second call.
func mark(id cloud.Identity) string { return strings.Join(ownerTags(id), " ") }

func ownerTags(id cloud.Identity) []string {
	if id.Key == "" {
		return []string{}
	}
	return []string{installationTag(id.Installation), keyTag(id.Key)}
}

// ownPorts checks the description again, since Neutron can be set to ignore a filter.
func (c *connection) ownPorts(ctx context.Context, id cloud.Identity) ([]ports.Port, error) {
	listed, err := all(ctx, "listing ports", ports.List(c.network, ports.ListOpts{Description: mark(id)}), ports.ExtractPorts)
	listed = slices.DeleteFunc(listed, func(p ports.Port) bool { return p.Description != mark(id) })
	slices.SortFunc(listed, func(a, b ports.Port) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return listed, err
}

func (c *connection) floatingIPs(ctx context.Context, opts floatingips.ListOpts) ([]floatingips.FloatingIP, error) {
	return all(ctx, "listing floating IPs", floatingips.List(c.network, opts), floatingips.ExtractFloatingIPs)
}

func (c *connection) ownFloatingIPs(ctx context.Context, id cloud.Identity) ([]floatingips.FloatingIP, error) {
	listed, err := c.floatingIPs(ctx, floatingips.ListOpts{Description: mark(id)})
	return slices.DeleteFunc(listed, func(ip floatingips.FloatingIP) bool { return ip.Description != mark(id) }), err
}

func (c *connection) trunksOf(ctx context.Context, portID string) ([]trunks.Trunk, error) {
	listed, err := all(ctx, "listing trunks", trunks.List(c.network, trunks.ListOpts{PortID: portID}), trunks.ExtractTrunks)
	return slices.DeleteFunc(listed, func(t trunks.Trunk) bool { return t.PortID != portID }), err
}

// ensureNetworking creates the ports, their trunks and the floating IP.
func (c *connection) ensureNetworking(ctx context.Context, ref cloud.Ref) ([]servers.Network, error) {
	wanted := ref.Config.OpenStack.Ports
	if len(wanted) == 0 {
		wanted = []v1beta1.OpenStackPort{{}}
	}
	existing, err := c.ownPorts(ctx, ref.Identity)
	if err != nil {
		return nil, err
	}
	var created []ports.Port
	var attached []servers.Network
	for i, spec := range wanted {
		name := ref.Name + "-" + strconv.Itoa(i)
		var port *ports.Port
		if at := slices.IndexFunc(existing, func(p ports.Port) bool { return p.Name == name }); at >= 0 {
			port = &existing[at]
		} else if port, err = c.createPort(ctx, ref, name, spec); err != nil {
			return nil, err
		}
		if port.DeviceID != "" {
			return nil, fmt.Errorf("the port %s is in use by the server %s, which List calls do not show", port.ID, port.DeviceID)
		}
		if spec.Trunk {
			if err := c.ensureTrunk(ctx, *port); err != nil {
				return nil, err
			}
		}
		created, attached = append(created, *port), append(attached, servers.Network{Port: port.ID})
	}
	return attached, c.ensureFloatingIP(ctx, ref, created)
}

func (c *connection) createPort(ctx context.Context, ref cloud.Ref, name string, spec v1beta1.OpenStackPort) (*ports.Port, error) {
	opts := ports.CreateOpts{Name: name, Description: mark(ref.Identity)}
	if err := c.placePort(ctx, &opts, spec); err != nil {
		return nil, err
	}
	groups := spec.SecurityGroups
	if len(groups) == 0 && len(ref.Config.OpenStack.SecurityGroups) > 0 {
		// Neutron rejects groups on a port without port security, which a port inherits from its network.
		secured := spec.PortSecurity
		if secured == nil {
			var network struct {
				PortSecurity *bool `json:"port_security_enabled"`
			}
			if err := networks.Get(ctx, c.network, opts.NetworkID).ExtractInto(&network); err != nil {
				return nil, explain("reading the network", err)
			}
			secured = network.PortSecurity
		}
		if secured == nil || *secured {
			groups = ref.Config.OpenStack.SecurityGroups
		}
	}
	if spec.PortSecurity != nil && !*spec.PortSecurity {
		opts.SecurityGroups = &[]string{}
	} else if len(groups) > 0 {
		ids, err := c.securityGroupIDs(ctx, groups)
		if err != nil {
			return nil, err
		}
		opts.SecurityGroups = &ids
	}
	for _, pair := range spec.AllowedAddressPairs {
		opts.AllowedAddressPairs = append(opts.AllowedAddressPairs, ports.AddressPair{IPAddress: pair.IPAddress, MACAddress: pair.MACAddress})
	}
	secured := portsecurity.PortCreateOptsExt{CreateOptsBuilder: opts, PortSecurityEnabled: spec.PortSecurity}
	bound := portsbinding.CreateOptsExt{CreateOptsBuilder: secured, VNICType: spec.VNICType, Profile: bindingProfile(spec.Profile)}
	port, err := ports.Create(ctx, c.network, bound).Extract()
	return port, explainCreate("creating the port "+name, err)
}

// placePort sets a port's network and fixed IPs.
func (c *connection) placePort(ctx context.Context, opts *ports.CreateOpts, spec v1beta1.OpenStackPort) (err error) {
	if spec.Network != nil || !slices.ContainsFunc(spec.FixedIPs, func(ip v1beta1.OpenStackFixedIP) bool { return ip.Subnet != nil }) {
		if opts.NetworkID, err = c.networkID(ctx, spec.Network); err != nil {
			return err
		}
	}
	var ips []ports.IP
	for _, fixed := range spec.FixedIPs {
		ip := ports.IP{IPAddress: fixed.IPAddress}
		if fixed.Subnet != nil {
			subnet, err := c.subnet(ctx, opts.NetworkID, *fixed.Subnet)
			if err != nil {
				return err
			}
			ip.SubnetID, opts.NetworkID = subnet.ID, subnet.NetworkID
		}
		ips = append(ips, ip)
		opts.FixedIPs = ips
	}
	return nil
}

func bindingProfile(profile map[string]string) map[string]any {
	if len(profile) == 0 {
		return nil
	}
	typed := map[string]any{}
	for key, value := range profile {
		switch key {
		case "capabilities":
			typed[key] = strings.Split(value, ",")
		case "trusted":
			typed[key] = value == "true"
		default:
			typed[key] = value
		}
	}
	return typed
}

func (c *connection) ensureTrunk(ctx context.Context, port ports.Port) error {
	existing, err := c.trunksOf(ctx, port.ID)
	if err != nil || len(existing) > 0 {
		return err
	}
	opts := trunks.CreateOpts{PortID: port.ID, Name: port.Name, Description: port.Description}
	return explainCreate("creating the trunk "+port.Name, trunks.Create(ctx, c.network, opts).Err)
}

// primaryAddress picks the address that gets the floating IP and joins load balancers.
func primaryAddress(own []ports.Port, subnetID string) (portID string, address ports.IP, err error) {
	for _, port := range own {
		for _, ip := range port.FixedIPs {
			parsed, _ := netip.ParseAddr(ip.IPAddress)
			if ip.SubnetID == subnetID || (subnetID == "" && parsed.Is4()) {
				return port.ID, ip, nil
			}
		}
	}
	if subnetID == "" {
		return "", address, errors.New("no port has an IPv4 address; set primarySubnet to use another")
	}
	return "", address, fmt.Errorf("no port has an address in the primary subnet %s", subnetID)
}

func (c *connection) ensureFloatingIP(ctx context.Context, ref cloud.Ref, own []ports.Port) error {
	spec := ref.Config.OpenStack.FloatingIP
	if spec == nil {
		return nil
	}
	portID, fixed, err := primaryAddress(own, ref.Config.OpenStack.PrimarySubnet)
	if err != nil {
		return &cloud.Error{Kind: cloud.InvalidConfig, Err: err}
	}
	if spec.Address != "" {
		return c.borrowFloatingIP(ctx, spec.Address, portID, fixed.IPAddress)
	}
	if existing, err := c.ownFloatingIPs(ctx, ref.Identity); err != nil || len(existing) > 0 {
		return err
	}
	var filter v1beta1.OpenStackFilter
	filter.ID, filter.Name = idOrName(spec.Network)
	networkID, err := c.networkID(ctx, &filter)
	if err != nil {
		return err
	}
	opts := floatingips.CreateOpts{Description: mark(ref.Identity), FloatingNetworkID: networkID, PortID: portID, FixedIP: fixed.IPAddress}
	return explainCreate("allocating a floating IP", floatingips.Create(ctx, c.network, opts).Err)
}

// borrowFloatingIP leaves the address unmarked. It comes free when the port is deleted.
func (c *connection) borrowFloatingIP(ctx context.Context, address, portID, fixedIP string) error {
	listed, err := c.floatingIPs(ctx, floatingips.ListOpts{FloatingIP: address})
	ip, err := one("floating IP "+address, listed, err)
	switch {
	case err != nil || ip.PortID == portID:
		return err
	case ip.PortID != "":
		return fmt.Errorf("the floating IP %s is in use by the port %s", address, ip.PortID)
	}
	return explain("associating the floating IP", floatingips.Update(ctx, c.network, ip.ID, floatingips.UpdateOpts{PortID: &portID, FixedIP: fixedIP}).Err)
}

// markNetworking marks an adopted server's ports for deletion with it, and its floating IP if the config allocates one.
func (c *connection) markNetworking(ctx context.Context, ref cloud.Ref, serverID string) error {
	attached, err := all(ctx, "listing ports", ports.List(c.network, ports.ListOpts{DeviceID: serverID}), ports.ExtractPorts)
	if err != nil {
		return err
	}
	description, floating := mark(ref.Identity), ref.Config.OpenStack.FloatingIP
	for _, port := range slices.DeleteFunc(attached, func(p ports.Port) bool { return p.DeviceID != serverID }) {
		if err := ports.Update(ctx, c.network, port.ID, ports.UpdateOpts{Description: &description}).Err; err != nil {
			return explain("marking the port "+port.ID, err)
		}
		if floating == nil || floating.Network == "" {
			continue
		}
		ips, err := c.floatingIPs(ctx, floatingips.ListOpts{PortID: port.ID})
		if err != nil {
			return err
		}
		for _, ip := range slices.DeleteFunc(ips, func(ip floatingips.FloatingIP) bool { return ip.PortID != port.ID }) {
			if err := floatingips.Update(ctx, c.network, ip.ID, floatingips.UpdateOpts{Description: &description}).Err; err != nil {
				return explain("marking the floating IP "+ip.FloatingIP, err)
			}
		}
	}
	return nil
}
