package vultr

import (
	"context"
	"net/http"
	"slices"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.Vultr.LoadBalancerIDs, true, c.setMember)
}

func (c *connection) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return lifecycle.Balance(ctx, c.Driver, ref, ref.Config.Vultr.LoadBalancerIDs, false, c.setMember)
}

func (c *connection) setMember(ctx context.Context, s server, id string, member bool) (bool, error) {
	c.members.Lock()
	defer c.members.Unlock()
	ctx, cause := restapi.CaptureError(ctx)
	balancer, _, err := c.api.LoadBalancer.Get(ctx, id)
	switch {
	case err != nil:
		return false, cause(err)
	case slices.Contains(balancer.Instances, s.ID) == member:
		return true, nil
	case balancer.Status == "pending":
		return false, nil
	}
	// The SDK's own request leaves an empty list out, and so can never remove the last member.
	update := struct {
		Instances []string `json:"instances"`
	}{slices.DeleteFunc(append([]string{}, balancer.Instances...), func(other string) bool { return other == s.ID })}
	if member {
		update.Instances = append(update.Instances, s.ID)
	}
	request, err := c.api.NewRequest(ctx, http.MethodPatch, "/v2/load-balancers/"+id, update)
	if err == nil {
		_, err = c.api.DoWithContext(ctx, request, nil)
	}
	return false, cause(err)
}
