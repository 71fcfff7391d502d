package simulated

import (
	"context"
	"net/http"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Destroy(ctx context.Context, s server) error {
	return ignoreGone(c.call(ctx, http.MethodDelete, instancePath(s.ID), nil, nil))
}

// DeleteDependents has nothing to do: an instance leaves its load balancers as it is deleted.
func (c *connection) DeleteDependents(context.Context, cloud.Ref, []server) (bool, error) {
	return true, nil
}
