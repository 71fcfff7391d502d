package azure

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

type ipConfig = armnetwork.InterfaceIPConfigurationPropertiesFormat

func (s *subscription) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return s.changePools(ctx, ref, true)
}

func (s *subscription) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return s.changePools(ctx, ref, false)
}

// changePools edits the primary interface, where Azure keeps a VM's membership.
func (s *subscription) changePools(ctx context.Context, ref cloud.Ref, member bool) (cloud.Progress, error) {
	if spec := specOf(ref.Config); spec == nil || len(spec.Network.LoadBalancers) == 0 {
		return cloud.Progress{Done: true}, nil
	}
	m, vm, err := s.ownVM(ctx, ref)
	switch absent := vm == nil || len(interfaceIDs(vm)) == 0; {
	case m == nil && !member:
		// A providerID that was rejected has joined nothing, and must not block its Machine's deletion.
		return cloud.Progress{Done: true}, nil
	case err != nil:
		return cloud.Progress{}, err
	case absent && member:
		return cloud.Progress{}, fmt.Errorf("there is no VM with the key %s", ref.Key)
	case absent:
		return cloud.Progress{Done: true}, nil
	}
	nic, err := s.readInterface(ctx, interfaceIDs(vm)[0])
	if err != nil {
		return cloud.Progress{}, err
	}
	state := get(get(nic.Properties).ProvisioningState)
	if len(ipConfigs(nic)) == 0 || state == armnetwork.ProvisioningStateUpdating {
		return cloud.Wait(networkPoll, ""), nil
	}
	var changed bool
	if member {
		changed, err = m.joinPools(ctx, ipConfigs(nic)[0], true)
	} else {
		changed, err = m.leavePools(ctx, ipConfigs(nic)[0])
	}
	if err != nil || (!changed && state != armnetwork.ProvisioningStateFailed) {
		return cloud.Progress{Done: err == nil}, err
	}
	// The cloud-controller-manager edits the same list.
	ctx = policy.WithHTTPHeader(ctx, http.Header{"If-Match": {get(nic.Etag)}})
	group, name := splitID(nic.ID)
	if _, err := s.nics.BeginCreateOrUpdate(ctx, group, name, *nic, nil); err != nil && !isBusy(err) {
		return cloud.Progress{}, fmt.Errorf("updating the network interface: %w", err)
	}
	return cloud.Wait(networkPoll, ""), nil
}

// joinPools leaves an internal balancer's pool for when the VM serves. Such a balancer is no way out, and drops the
// connections that it maps back to their sender, as a control-plane machine's would be while it joins.
func (m *machine) joinPools(ctx context.Context, config *ipConfig, serving bool) (changed bool, _ error) {
	for _, balancer := range m.spec.Network.LoadBalancers {
		pool, internal, err := m.readPool(ctx, balancer)
		if err != nil {
			return false, err
		}
		member := slices.ContainsFunc(config.LoadBalancerBackendAddressPools, func(p *armnetwork.BackendAddressPool) bool { return idKey(p.ID) == idKey(pool.ID) })
		if !member && (serving || !internal) {
			config.LoadBalancerBackendAddressPools, changed = append(config.LoadBalancerBackendAddressPools, &armnetwork.BackendAddressPool{ID: pool.ID}), true
		}
		rule := m.balancerID(balancer) + "/inboundNatRules/" + balancer.NATRule
		if balancer.NATRule != "" && !slices.ContainsFunc(config.LoadBalancerInboundNatRules, func(r *armnetwork.InboundNatRule) bool { return strings.EqualFold(get(r.ID), rule) }) {
			config.LoadBalancerInboundNatRules, changed = append(config.LoadBalancerInboundNatRules, &armnetwork.InboundNatRule{ID: &rule}), true
		}
	}
	return changed, nil
}

// leavePools keeps the VM in a pool that an outbound rule uses, or it could not reach the API server
// while it drains. That balancer's probe takes it out of service.
func (m *machine) leavePools(ctx context.Context, config *ipConfig) (changed bool, _ error) {
	for _, balancer := range m.spec.Network.LoadBalancers {
		pool, _, err := m.readPool(ctx, balancer)
		if isAbsent(err) {
			continue
		}
		if err != nil {
			return false, err
		}
		if properties := get(pool.Properties); properties.OutboundRule != nil || len(properties.OutboundRules) > 0 {
			continue
		}
		before := len(config.LoadBalancerBackendAddressPools)
		config.LoadBalancerBackendAddressPools = slices.DeleteFunc(config.LoadBalancerBackendAddressPools, func(p *armnetwork.BackendAddressPool) bool {
			return idKey(p.ID) == idKey(pool.ID)
		})
		changed = changed || len(config.LoadBalancerBackendAddressPools) < before
	}
	return changed, nil
}

func (m *machine) balancerID(balancer v1beta1.AzureLoadBalancer) string {
	return m.resourceID(m.spec.ResourceGroup, typeBalancer, balancer.Name)
}

func (m *machine) readPool(ctx context.Context, balancer v1beta1.AzureLoadBalancer) (_ *armnetwork.BackendAddressPool, internal bool, _ error) {
	group, name := splitID(new(m.balancerID(balancer)))
	found, err := m.balancers.Get(ctx, group, name, nil)
	if err != nil {
		return nil, false, fmt.Errorf("reading the load balancer: %w", err)
	}
	// A balancer's frontends are all in subnets, or all public.
	internal = slices.ContainsFunc(get(found.Properties).FrontendIPConfigurations, func(frontend *armnetwork.FrontendIPConfiguration) bool {
		return get(get(frontend).Properties).Subnet != nil
	})
	for _, pool := range get(found.Properties).BackendAddressPools {
		if balancer.BackendPool == "" || strings.EqualFold(get(pool.Name), balancer.BackendPool) {
			return pool, internal, nil
		}
	}
	return nil, false, &apiError{http.StatusNotFound, "NotFound", "the load balancer " + name + " has no such backend pool"}
}
