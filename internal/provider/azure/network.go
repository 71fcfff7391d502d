package azure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// ensureInterface is done when the interface, and its public address, are ready for a VM.
func (m *machine) ensureInterface(ctx context.Context) (cloud.Progress, error) {
	resume := m.ref.Resume
	nic, err := m.nics.Get(ctx, m.group, m.nicName(), nil)
	switch state := get(get(nic.Properties).ProvisioningState); {
	case isAbsent(err):
		// A VM that took its interface along took its disks too, but for those that are retained.
		if len(m.diskIDs(true)) == len(m.diskIDs(false)) {
			resume = resumeFresh
		}
	case err != nil:
		return cloud.Progress{}, fmt.Errorf("reading the network interface: %w", err)
	case !m.owns(nic.Tags):
		return cloud.Progress{}, m.nameTaken("network interface", m.nicName())
	case state != armnetwork.ProvisioningStateFailed:
		return cloud.Progress{Done: state == armnetwork.ProvisioningStateSucceeded, RetryAfter: networkPoll, Resume: resume}, nil
	}

	if ready, err := m.ensurePublicIP(ctx); err != nil || !ready {
		return cloud.Wait(networkPoll, resume), err
	}
	request := m.nicRequest()
	if _, err := m.joinPools(ctx, request.Properties.IPConfigurations[0].Properties, false); err != nil {
		return cloud.Progress{}, err
	}
	if _, err := m.nics.BeginCreateOrUpdate(ctx, m.group, m.nicName(), request, nil); err != nil {
		return cloud.Progress{}, fmt.Errorf("creating the network interface: %w", err)
	}
	return cloud.Wait(networkPoll, resume), nil
}

func (m *machine) ensurePublicIP(ctx context.Context) (ready bool, _ error) {
	if !m.spec.Network.PublicIP {
		return true, nil
	}
	address, err := m.publicIPs.Get(ctx, m.group, m.publicIPName(), nil)
	switch state := get(get(address.Properties).ProvisioningState); {
	case isAbsent(err):
	case err != nil:
		return false, fmt.Errorf("reading the public address: %w", err)
	case !m.owns(address.Tags):
		return false, m.nameTaken("public address", m.publicIPName())
	case state != armnetwork.ProvisioningStateFailed:
		return state == armnetwork.ProvisioningStateSucceeded, nil
	}

	request := armnetwork.PublicIPAddress{
		Location: &m.location, Tags: m.tags(), Zones: m.zones(),
		Properties: &armnetwork.PublicIPAddressPropertiesFormat{PublicIPAllocationMethod: new(armnetwork.IPAllocationMethodStatic)},
	}
	if sku := m.spec.Network.PublicIPSKU; sku != "" {
		request.SKU = &armnetwork.PublicIPAddressSKU{Name: new(armnetwork.PublicIPAddressSKUName(sku))}
	}
	if _, err := m.publicIPs.BeginCreateOrUpdate(ctx, m.group, m.publicIPName(), request, nil); err != nil {
		return false, fmt.Errorf("creating the public address: %w", err)
	}
	return false, nil
}

func (m *machine) nicRequest() armnetwork.Interface {
	network := m.spec.Network
	inNetworkGroup := func(resourceType, name string) *string {
		return new(m.resourceID(cmp.Or(network.ResourceGroup, m.group), "Microsoft.Network/"+resourceType, name))
	}
	config := &armnetwork.InterfaceIPConfigurationPropertiesFormat{
		Primary: new(true), PrivateIPAllocationMethod: new(armnetwork.IPAllocationMethodDynamic),
		Subnet: &armnetwork.Subnet{ID: inNetworkGroup("virtualNetworks", network.VNet+"/subnets/"+network.Subnet)},
	}
	if network.PublicIP {
		config.PublicIPAddress = &armnetwork.PublicIPAddress{ID: new(m.resourceID(m.group, typePublicIP, m.publicIPName()))}
	}
	for _, name := range m.spec.ApplicationSecurityGroups {
		config.ApplicationSecurityGroups = append(config.ApplicationSecurityGroups, &armnetwork.ApplicationSecurityGroup{ID: inNetworkGroup("applicationSecurityGroups", name)})
	}
	properties := &armnetwork.InterfacePropertiesFormat{
		EnableAcceleratedNetworking: optional(m.spec.AcceleratedNetworking),
		IPConfigurations:            []*armnetwork.InterfaceIPConfiguration{{Name: new("primary"), Properties: config}},
		EnableIPForwarding:          optional(m.spec.IPForwarding),
	}
	if m.spec.IPv6 {
		properties.IPConfigurations = append(properties.IPConfigurations, &armnetwork.InterfaceIPConfiguration{
			Name: new("ipv6"), Properties: &armnetwork.InterfaceIPConfigurationPropertiesFormat{
				Primary: new(false), PrivateIPAddressVersion: new(armnetwork.IPVersionIPv6), PrivateIPAllocationMethod: config.PrivateIPAllocationMethod,
				Subnet: config.Subnet, ApplicationSecurityGroups: config.ApplicationSecurityGroups,
			},
		})
	}
	if network.SecurityGroup != "" {
		properties.NetworkSecurityGroup = &armnetwork.SecurityGroup{ID: inNetworkGroup("networkSecurityGroups", network.SecurityGroup)}
	}
	return armnetwork.Interface{Location: &m.location, Tags: m.tags(), Properties: properties}
}

// network contains interfaces and public addresses by their IDs in lower case, since Azure spells the
// resource group in a reference as it pleases.
type network struct {
	nics      map[string]*armnetwork.Interface
	publicIPs map[string]*armnetwork.PublicIPAddress
}

func newNetwork() network {
	return network{map[string]*armnetwork.Interface{}, map[string]*armnetwork.PublicIPAddress{}}
}

func idKey(id *string) string { return strings.ToLower(get(id)) }

// readNetwork reads what is attached to one VM.
func (s *subscription) readNetwork(ctx context.Context, vm *armcompute.VirtualMachine) (network, error) {
	found := newNetwork()
	for _, id := range interfaceIDs(vm) {
		nic, err := s.readInterface(ctx, id)
		if err != nil {
			return found, err
		}
		found.nics[idKey(id)] = nic
	}
	for _, id := range found.publicIPIDs(vm) {
		group, name := splitID(id)
		address, err := s.publicIPs.Get(ctx, group, name, nil)
		if err != nil {
			return found, fmt.Errorf("reading the public address: %w", err)
		}
		found.publicIPs[idKey(id)] = &address.PublicIPAddress
	}
	return found, nil
}

func (s *subscription) readInterface(ctx context.Context, id *string) (*armnetwork.Interface, error) {
	group, name := splitID(id)
	nic, err := s.nics.Get(ctx, group, name, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the network interface: %w", err)
	}
	return &nic.Interface, nil
}

// splitID returns empty strings, which the SDK rejects, for an ID that does not parse.
func splitID(id *string) (group, name string) {
	parsed, err := arm.ParseResourceID(get(id))
	if err != nil {
		return "", ""
	}
	return parsed.ResourceGroupName, parsed.Name
}

// interfaceIDs has the primary interface first.
func interfaceIDs(vm *armcompute.VirtualMachine) (ids []*string) {
	for _, nic := range get(get(vm.Properties).NetworkProfile).NetworkInterfaces {
		if get(get(nic.Properties).Primary) {
			ids = slices.Insert(ids, 0, nic.ID)
		} else {
			ids = append(ids, nic.ID)
		}
	}
	return ids
}

// ipConfigs has the primary configuration first.
func ipConfigs(nic *armnetwork.Interface) (configs []*armnetwork.InterfaceIPConfigurationPropertiesFormat) {
	for _, config := range get(get(nic).Properties).IPConfigurations {
		if get(get(config.Properties).Primary) {
			configs = slices.Insert(configs, 0, config.Properties)
		} else if config.Properties != nil {
			configs = append(configs, config.Properties)
		}
	}
	return configs
}

func (n network) publicIPIDs(vm *armcompute.VirtualMachine) (ids []*string) {
	for _, id := range interfaceIDs(vm) {
		for _, config := range ipConfigs(n.nics[idKey(id)]) {
			if config.PublicIPAddress != nil {
				ids = append(ids, config.PublicIPAddress.ID)
			}
		}
	}
	return ids
}

// addresses is empty until the primary interface is known.
func (n network) addresses(vm *armcompute.VirtualMachine) (all []corev1.NodeAddress) {
	add := func(kind corev1.NodeAddressType, address *string) {
		if get(address) != "" {
			all = append(all, corev1.NodeAddress{Type: kind, Address: *address})
		}
	}
	for _, id := range interfaceIDs(vm) {
		for _, config := range ipConfigs(n.nics[idKey(id)]) {
			add(corev1.NodeInternalIP, config.PrivateIPAddress)
		}
		if all == nil {
			return nil
		}
	}
	for _, id := range n.publicIPIDs(vm) {
		address := get(get(n.publicIPs[idKey(id)]).Properties)
		add(corev1.NodeExternalIP, address.IPAddress)
		add(corev1.NodeExternalDNS, get(address.DNSSettings).Fqdn)
	}
	add(corev1.NodeHostName, get(get(vm.Properties).OSProfile).ComputerName)
	return all
}
