package fake

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

const (
	networkTime    = 3 * time.Second
	subnetID       = prefix + "Microsoft.Network/virtualNetworks/vnet/subnets/nodes"
	balancerPrefix = prefix + "Microsoft.Network/loadBalancers/"
)

var busy = reject(http.StatusConflict, "AnotherOperationInProgress", "Another operation on this or a dependent resource is in progress.")

func configOf(nic *armnetwork.Interface) *armnetwork.InterfaceIPConfigurationPropertiesFormat {
	return nic.Properties.IPConfigurations[0].Properties
}

// begin sets a provisioning state, and then, later, runs finish or sets Succeeded.
func (c *Cloud) begin(state **armnetwork.ProvisioningState, during armnetwork.ProvisioningState, finish func()) {
	*state = &during
	c.After(networkTime, func() {
		if *state = new(armnetwork.ProvisioningStateSucceeded); finish != nil {
			finish()
		}
	})
}

func (c *Cloud) serveNIC(call request) reply {
	nic := c.nics.Get(call.key)
	switch {
	case nic != nil && call.Method != http.MethodGet && *nic.Properties.ProvisioningState != armnetwork.ProvisioningStateSucceeded:
		return busy
	case call.Method == http.MethodPut:
		return c.putNIC(call, nic)
	case nic == nil:
		return notFound(call)
	case call.Method == http.MethodPatch:
		return patchTags(call, &nic.Tags, nic)
	case call.Method == http.MethodGet:
		return ok(nic)
	case nic.Properties.VirtualMachine != nil:
		return reject(http.StatusBadRequest, "NicInUse", "Network Interface is used by an existing resource.")
	case c.Now().Before(c.reserved[call.key]):
		return reject(http.StatusBadRequest, "NicReservedForAnotherVm", "Nic(s) in request is reserved for another Virtual Machine for 180 seconds.")
	}
	c.begin(&nic.Properties.ProvisioningState, armnetwork.ProvisioningStateDeleting, func() { c.removeNIC(nic) })
	return accepted
}

func (c *Cloud) putNIC(call request, old *armnetwork.Interface) reply {
	nic := &armnetwork.Interface{}
	if err := json.Unmarshal(call.body, nic); err != nil || nic.Location == nil || nic.Properties == nil || len(nic.Properties.IPConfigurations) == 0 {
		return reject(http.StatusBadRequest, "InvalidRequestFormat", "Cannot parse the request.")
	}
	c.LastInterface = call.body
	config := configOf(nic)
	known := config.Subnet != nil && strings.EqualFold(*config.Subnet.ID, subnetID)
	for _, pool := range config.LoadBalancerBackendAddressPools {
		known = known && strings.HasPrefix(key(pool.ID), strings.ToLower(balancerPrefix))
	}
	if public := config.PublicIPAddress; known && public != nil {
		address := c.addresses.Get(key(public.ID))
		if known = address != nil; known && *address.Properties.ProvisioningState != armnetwork.ProvisioningStateSucceeded {
			return reject(http.StatusBadRequest, "ReferencedResourceNotProvisioned", "The public address is not in Succeeded state.")
		}
	}
	if !known {
		return reject(http.StatusBadRequest, "InvalidResourceReference", "A resource referenced by %s was not found.", call.name)
	}
	if old == nil {
		c.addNIC(call.name, nic)
	} else if match := call.Header.Get("If-Match"); match != "" && match != *old.Etag {
		return reject(http.StatusPreconditionFailed, "PreconditionFailed", "Precondition failed.")
	} else {
		old.Tags, old.Properties.IPConfigurations, old.Etag, nic = nic.Tags, nic.Properties.IPConfigurations, new(fmt.Sprint(c.Serial())), old
	}
	c.begin(&nic.Properties.ProvisioningState, armnetwork.ProvisioningStateUpdating, nil)
	return reply{http.StatusCreated, nic}
}

func (c *Cloud) addNIC(name string, nic *armnetwork.Interface) *armnetwork.Interface {
	n, config := c.Serial(), configOf(nic)
	nic.ID, nic.Name, nic.Etag = new(prefix+"Microsoft.Network/networkInterfaces/"+name), &name, new(fmt.Sprint(n))
	nic.Properties.ProvisioningState, config.PrivateIPAddress = new(armnetwork.ProvisioningStateSucceeded), new(fmt.Sprintf("10.1.%d.%d", n/250, n%250+4))
	if config.PublicIPAddress != nil {
		c.addresses.Get(key(config.PublicIPAddress.ID)).Properties.IPConfiguration = &armnetwork.IPConfiguration{ID: new(*nic.ID + "/ipConfigurations/primary")}
	}
	return c.nics.Add(key(nic.ID), nic)
}

func (c *Cloud) removeNIC(nic *armnetwork.Interface) {
	if public := configOf(nic).PublicIPAddress; public != nil {
		c.addresses.Get(key(public.ID)).Properties.IPConfiguration = nil
	}
	c.nics.Remove(key(nic.ID))
}

func (c *Cloud) serveAddress(call request) reply {
	address := c.addresses.Get(call.key)
	switch {
	case address != nil && call.Method != http.MethodGet && *address.Properties.ProvisioningState != armnetwork.ProvisioningStateSucceeded:
		return busy
	case call.Method == http.MethodPut:
		address = &armnetwork.PublicIPAddress{}
		if err := json.Unmarshal(call.body, address); err != nil || address.Location == nil || address.Properties == nil {
			return reject(http.StatusBadRequest, "InvalidRequestFormat", "Cannot parse the request.")
		}
		c.begin(&c.addAddress(call.name, address).Properties.ProvisioningState, armnetwork.ProvisioningStateUpdating, nil)
		return reply{http.StatusCreated, address}
	case address == nil:
		return notFound(call)
	case call.Method == http.MethodPatch:
		return patchTags(call, &address.Tags, address)
	case call.Method == http.MethodGet:
		return ok(address)
	case address.Properties.IPConfiguration != nil:
		return reject(http.StatusBadRequest, "PublicIPAddressCannotBeDeleted", "The public address is still allocated to a resource.")
	}
	c.begin(&address.Properties.ProvisioningState, armnetwork.ProvisioningStateDeleting, func() { c.addresses.Remove(call.key) })
	return accepted
}

func (c *Cloud) addAddress(name string, address *armnetwork.PublicIPAddress) *armnetwork.PublicIPAddress {
	address.ID, address.Name = new(prefix+"Microsoft.Network/publicIPAddresses/"+name), &name
	address.Properties.ProvisioningState, address.Properties.IPAddress = new(armnetwork.ProvisioningStateSucceeded), new(fmt.Sprint("203.0.113.", c.Serial()%250+1))
	return c.addresses.Add(key(address.ID), address)
}

// serveBalancer has a public balancer, api, and an internal one, which differ in what their frontends refer to: see
// armnetwork.FrontendIPConfigurationPropertiesFormat.
func serveBalancer(call request) reply {
	pool := func(name string) *armnetwork.BackendAddressPool {
		return &armnetwork.BackendAddressPool{ID: new(balancerPrefix + call.name + "/backendAddressPools/" + name), Name: &name}
	}
	var frontend armnetwork.FrontendIPConfigurationPropertiesFormat
	var pools []*armnetwork.BackendAddressPool
	switch call.name {
	case "api":
		frontend.PublicIPAddress = &armnetwork.PublicIPAddress{ID: new(prefix + "Microsoft.Network/publicIPAddresses/api")}
		pools = append(pools, pool("control"), pool("outbound"))
		pools[1].Properties = &armnetwork.BackendAddressPoolPropertiesFormat{OutboundRules: []*armnetwork.SubResource{{ID: new("rule")}}}
	case "internal":
		frontend.Subnet = &armnetwork.Subnet{ID: new(subnetID)}
		pools = append(pools, pool("private"))
	default:
		return notFound(call)
	}
	return ok(armnetwork.LoadBalancer{Properties: &armnetwork.LoadBalancerPropertiesFormat{
		FrontendIPConfigurations: []*armnetwork.FrontendIPConfiguration{{Properties: &frontend}}, BackendAddressPools: pools,
	}})
}
