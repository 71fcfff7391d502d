package digitalocean

import (
	"context"
	"encoding/json"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// createRules match words, since every rejection of a create has the status 422 and the ID unprocessable_entity.
var createRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"droplet limit", "currently restricted", "exceed your"}},
	{Kind: cloud.NoCapacity, Phrases: []string{"size is not available", "region is not available", "is unavailable", "capacity"}},
	{Kind: cloud.InvalidConfig, Phrases: []string{
		"invalid image", "invalid size", "invalid region", "invalid key identifiers", "image you specified is not available", "smaller disk than the image",
	}},
}

func messageOf(body []byte) string {
	var response struct{ ID, Message string }
	if json.Unmarshal(body, &response) != nil || response.ID == "" {
		return ""
	}
	return response.Message
}

// Explain implements lifecycle.FailureReporter. A Droplet whose create action fails disappears.
func (c *connection) Explain(ctx context.Context, task string) error {
	action, _, err := c.api.Actions.Get(ctx, lifecycle.Number[int](task))
	if err != nil || action.Status != "errored" {
		return restapi.IgnoreNotFound(err)
	}
	return cloud.Errorf(cloud.NoCapacity, "DigitalOcean could not build the Droplet, and gave no reason (action %s)", task)
}
