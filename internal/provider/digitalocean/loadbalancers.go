package digitalocean

import (
	"context"
	"slices"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.DigitalOcean.LoadBalancerIDs, true, c.setMember)
}

func (c *connection) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.DigitalOcean.LoadBalancerIDs, false, c.setMember)
}

func (c *connection) setMember(ctx context.Context, s server, id string, member bool) (bool, error) {
	balancer, _, err := c.api.LoadBalancers.Get(ctx, id)
	switch {
	case err != nil:
		return false, err
	// One that selects by tag rejects changes to its members, and loses a Droplet when that is deleted.
	case slices.Contains(balancer.DropletIDs, s.Native.ID) == member, balancer.Tag != "" && !member:
		return true, nil
	case balancer.Tag != "":
		return false, cloud.Errorf(cloud.InvalidConfig, "the load balancer %s selects Droplets by tag; put %s in tags instead", id, balancer.Tag)
	case member:
		_, err = c.api.LoadBalancers.AddDroplets(ctx, id, s.Native.ID)
	default:
		_, err = c.api.LoadBalancers.RemoveDroplets(ctx, id, s.Native.ID)
	}
	return false, err
}
