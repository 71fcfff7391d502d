package hetzner

import (
	"context"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Destroy(ctx context.Context, s server) error {
	_, _, err := c.api.Server.DeleteWithResult(ctx, s.Native)
	return restapi.IgnoreNotFound(err)
}

// DeleteDependents has only placement groups to remove. Hetzner itself releases the primary IPs that it
// allocated for a server, and takes the server out of load balancers.
func (c *connection) DeleteDependents(ctx context.Context, ref cloud.Ref, _ []server) (bool, error) {
	if ref.Config != nil && ref.Config.Hetzner.PlacementGroupPrefix == "" {
		return true, nil
	}
	err := c.deleteUnusedGroups(ctx, ref.Installation)
	return err == nil, err
}
