package digitalocean

import (
	"context"
	"errors"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Destroy(ctx context.Context, s server) error {
	_, err := c.api.Droplets.Delete(ctx, s.Native.ID)
	return restapi.IgnoreNotFound(err)
}

func (c *connection) DeleteDependents(ctx context.Context, ref cloud.Ref, survivors []server) (bool, error) {
	if len(survivors) > 0 {
		return true, nil
	}
	err := tags.DeleteDependents(ref.Identity, func(name string) (int, error) {
		tag, _, err := c.api.Tags.Get(ctx, name)
		if err != nil {
			return 0, err
		} else if tag == nil || tag.Resources == nil {
			return 0, errors.New("the answer does not say what carries the tag " + name)
		}
		return tag.Resources.Count, nil
	}, func(name string) error {
		_, err := c.api.Tags.Delete(ctx, name)
		return err
	})
	return err == nil, err
}
