package linode

import (
	"context"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Destroy(ctx context.Context, s server) error {
	ctx, cause := restapi.CaptureError(ctx)
	return restapi.IgnoreNotFound(cause(c.api.DeleteInstance(ctx, s.Native.ID)))
}

func (c *connection) DeleteDependents(ctx context.Context, ref cloud.Ref, survivors []server) (bool, error) {
	if ref.Config != nil {
		if _, err := c.LeaveLoadBalancers(ctx, ref); err != nil {
			return false, err
		}
	}
	if len(survivors) > 0 {
		return true, nil
	}
	ctx, cause := restapi.CaptureError(ctx)
	err := tags.DeleteDependents(ref.Identity, func(tag string) (int, error) {
		// The first page is enough to show a use.
		carriers, err := c.api.ListTaggedObjects(ctx, tag, linodego.NewListOptions(1, ""))
		return len(carriers), cause(err)
	}, func(tag string) error { return cause(c.api.DeleteTag(ctx, tag)) })
	return err == nil, err
}
