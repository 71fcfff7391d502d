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
	{Kind: cloud.Quota, Phrases: []string{
		"droplet limit",        // pry0cc/axiom#422
		"currently restricted", // digitalocean/api-v2#36
	}},
	{Kind: cloud.NoCapacity, Phrases: []string{
		"size is not available",   // ChainSafe/forest-iac#437
		"size is unavailable",     // inlets/inlets-operator#111
		"region is not available", // digitalocean/api-v2#41
	}},
	{Kind: cloud.InvalidConfig, Phrases: []string{
		"invalid image",                        // digitalocean/terraform-provider-digitalocean#1035
		"invalid size",                         // docker-archive-public/docker.machine#288
		"invalid region",                       // digitalocean/api-v2#52
		"invalid key identifiers",              // digitalocean/doctl#257
		"image you specified is not available", // digitalocean/api-v2#36
		"smaller disk than the image",          // only as users quote it in their own code and notes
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
