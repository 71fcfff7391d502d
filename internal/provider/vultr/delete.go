package vultr

import (
	"context"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Destroy fails, with the status 500, for as long as Vultr installs the server.
func (c *connection) Destroy(ctx context.Context, s server) error {
	ctx, cause := restapi.CaptureError(ctx)
	return restapi.IgnoreNotFound(cause(c.controlsOf(s).Delete(ctx, s.ID)))
}

// DeleteDependents has nothing to do: Remuda creates nothing but the server, and only borrows a reserved IP.
func (c *connection) DeleteDependents(context.Context, cloud.Ref, []server) (bool, error) {
	return true, nil
}
