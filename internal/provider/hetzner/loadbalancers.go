package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.Hetzner.LoadBalancers, true, c.setTarget)
}

func (c *connection) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.Hetzner.LoadBalancers, false, c.setTarget)
}

func (c *connection) setTarget(ctx context.Context, s server, spec v1beta1.HetznerLoadBalancer, member bool) (bool, error) {
	found, err := resolve(ctx, "load balancer", c.api.LoadBalancer.Get, spec.Name)
	if !member && cloud.KindOf(err) == cloud.InvalidConfig {
		return true, nil
	} else if err != nil {
		return false, err
	}
	balancer := found[0]
	isTarget := slices.ContainsFunc(balancer.Targets, func(target hcloud.LoadBalancerTarget) bool {
		return target.Type == hcloud.LoadBalancerTargetTypeServer && target.Server.Server.ID == s.Native.ID
	})
	switch {
	case isTarget == member:
		return true, nil
	case member:
		_, _, err = c.api.LoadBalancer.AddServerTarget(ctx, balancer, hcloud.LoadBalancerAddServerTargetOpts{Server: s.Native, UsePrivateIP: &spec.UsePrivateIP})
	default:
		_, _, err = c.api.LoadBalancer.RemoveServerTarget(ctx, balancer, s.Native)
	}
	// A balancer runs one action at a time.
	if restapi.Rejected(err, "locked:", string(hcloud.ErrorCodeTargetAlreadyDefined)) {
		err = nil
	}
	return false, err
}
