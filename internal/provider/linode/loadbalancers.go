package linode

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// nodeLabel marks a Machine's entries in NodeBalancers, within the 32 characters that they take. An entry
// outlives its instance, whose address may then be given to another customer.
func nodeLabel(id cloud.Identity) string {
	return "remuda-" + strings.ReplaceAll(id.UUID("nodebalancer"), "-", "")[:25]
}

func (c *connection) nodes(ctx context.Context, balancer v1beta1.LinodeNodeBalancer) ([]linodego.NodeBalancerNode, error) {
	list := func(ctx context.Context, opts *linodego.ListOptions) ([]linodego.NodeBalancerNode, error) {
		return c.api.ListNodeBalancerNodes(ctx, int(balancer.ID), int(balancer.ConfigID), opts)
	}
	return restapi.AllPages(func(node linodego.NodeBalancerNode) int { return node.ID }, pages(ctx, filter{}, list))
}

func (c *connection) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.Linode.NodeBalancers, true, c.join)
}

func (c *connection) join(ctx context.Context, s server, balancer v1beta1.LinodeNodeBalancer, _ bool) (bool, error) {
	private := slices.IndexFunc(s.Native.IPv4, func(ip *net.IP) bool { return ip.IsPrivate() })
	if private < 0 {
		return false, fmt.Errorf("the Linode %s has no private address, which a NodeBalancer needs", s.ID)
	}
	nodes, err := c.nodes(ctx, balancer)
	if err != nil {
		return false, err
	}
	ctx, cause := restapi.CaptureError(ctx)
	address, label := fmt.Sprintf("%s:%d", s.Native.IPv4[private], balancer.Port), nodeLabel(s.Identity)
	switch i := slices.IndexFunc(nodes, func(node linodego.NodeBalancerNode) bool { return node.Address == address }); {
	case i < 0:
		opts := linodego.NodeBalancerNodeCreateOptions{Address: address, Label: label, Mode: linodego.ModeAccept}
		_, err = c.api.CreateNodeBalancerNode(ctx, int(balancer.ID), int(balancer.ConfigID), opts)
	case nodes[i].Label != label:
		// An adopted instance's entry, which has to leave with it.
		_, err = c.api.UpdateNodeBalancerNode(ctx, int(balancer.ID), int(balancer.ConfigID), nodes[i].ID, linodego.NodeBalancerNodeUpdateOptions{Label: label})
	}
	return err == nil, cause(err)
}

func (c *connection) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	watched, cause := restapi.CaptureError(ctx)
	for _, balancer := range ref.Config.Linode.NodeBalancers {
		nodes, err := c.nodes(ctx, balancer)
		for _, node := range nodes {
			if restapi.IgnoreNotFound(err) == nil && node.Label == nodeLabel(ref.Identity) {
				err = cause(c.api.DeleteNodeBalancerNode(watched, int(balancer.ID), int(balancer.ConfigID), node.ID))
			}
		}
		if restapi.IgnoreNotFound(err) != nil {
			return cloud.Progress{}, err
		}
	}
	return cloud.Progress{Done: true}, nil
}
