package openstack

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// A load balancer takes one change at a time, and answers 409 meanwhile.
var balancerBusy = cloud.Wait(3*time.Second, "")

func (c *connection) members(ctx context.Context, pool v1beta1.OpenStackPool) ([]pools.Member, error) {
	listed, err := all(ctx, "listing the pool's members", pools.ListMembers(c.balancer, pool.ID, nil), pools.ExtractMembers)
	return slices.DeleteFunc(listed, func(m pools.Member) bool { return m.ProtocolPort != int(pool.Port) }), err
}

func (c *connection) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	spec := ref.Config.OpenStack
	if len(spec.LoadBalancerPools) == 0 {
		return cloud.Progress{Done: true}, nil
	}
	if c.balancer == nil {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the cloud has no load-balancer service in the region %q", c.region)
	}
	own, err := c.ownPorts(ctx, ref.Identity)
	if err != nil {
		return cloud.Progress{}, err
	}
	_, address, err := primaryAddress(own, spec.PrimarySubnet)
	if err != nil {
		return cloud.Progress{}, err
	}
	for _, pool := range spec.LoadBalancerPools {
		members, err := c.members(ctx, pool)
		if err != nil {
			return cloud.Progress{}, err
		}
		name := mark(ref.Identity)
		switch i := slices.IndexFunc(members, func(m pools.Member) bool { return m.Address == address.IPAddress }); {
		case i < 0:
			opts := pools.CreateMemberOpts{Name: name, Address: address.IPAddress, SubnetID: address.SubnetID, ProtocolPort: int(pool.Port)}
			return changed("joining the pool "+pool.ID, pools.CreateMember(ctx, c.balancer, pool.ID, opts).Err)
		case members[i].Name != name:
			// An adopted server's member, which has to leave with it.
			return changed("marking the member", pools.UpdateMember(ctx, c.balancer, pool.ID, members[i].ID, pools.UpdateMemberOpts{Name: &name}).Err)
		case members[i].ProvisioningStatus == "ERROR":
			return changed("removing a broken member", pools.DeleteMember(ctx, c.balancer, pool.ID, members[i].ID).Err)
		case members[i].ProvisioningStatus != "ACTIVE":
			return balancerBusy, nil
		}
	}
	return cloud.Progress{Done: true}, nil
}

func (c *connection) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	if c.balancer == nil {
		return cloud.Progress{Done: true}, nil
	}
	for _, pool := range ref.Config.OpenStack.LoadBalancerPools {
		members, err := c.members(ctx, pool)
		if restapi.IgnoreNotFound(err) != nil {
			return cloud.Progress{}, err
		}
		if i := slices.IndexFunc(members, func(m pools.Member) bool { return m.Name == mark(ref.Identity) }); i >= 0 {
			progress, err := changed("leaving the pool "+pool.ID, pools.DeleteMember(ctx, c.balancer, pool.ID, members[i].ID).Err)
			return progress, restapi.IgnoreNotFound(err)
		}
	}
	return cloud.Progress{Done: true}, nil
}

func changed(doing string, err error) (cloud.Progress, error) {
	if err = explain(doing, err); restapi.IsStatus(err, http.StatusConflict) {
		err = nil
	}
	return balancerBusy, err
}
