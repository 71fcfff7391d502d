package hetzner

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// createRules type the errors of a create by Hetzner's codes, which are in hetznercloud/hcloud-go, hcloud/error.go.
var createRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"resource_limit_exceeded:"}},
	{Kind: cloud.NoCapacity, Phrases: []string{"resource_unavailable:", "placement_error:", "no_subnet_available:", "ip_not_available:"}},
	// These words come with the code invalid_input: vitabaks/autobase#1403, roots/trellis-cli#622.
	{Kind: cloud.NoCapacity, Phrases: []string{"unsupported location for server type"}},
	{Kind: cloud.InvalidConfig, Phrases: []string{"invalid_input:", "invalid_server_type:", "networks_overlap:", "private_net_only_server:"}},
}

// messageOf returns "code: message", and then what is wrong with each field.
func messageOf(body []byte) string {
	var response schema.ErrorResponse
	if json.Unmarshal(body, &response) != nil || response.Error.Code == "" {
		return ""
	}
	message := response.Error.Code + ": " + response.Error.Message
	if details, ok := response.Error.Details.(schema.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			message += "; " + field.Name + ": " + strings.Join(field.Messages, ", ")
		}
	}
	return message
}

// Explain implements lifecycle.FailureReporter. Hetzner deletes a server whose create action fails.
func (c *connection) Explain(ctx context.Context, task string) error {
	action, _, err := c.api.Action.GetByID(ctx, lifecycle.Number[int64](task))
	if err != nil || action.Status != hcloud.ActionStatusError {
		return restapi.IgnoreNotFound(err)
	}
	kind := cloud.NoCapacity
	if action.ErrorCode == string(hcloud.ErrorCodeResourceLimitExceeded) {
		kind = cloud.Quota
	}
	return cloud.Errorf(kind, "Hetzner could not build the server: %s: %s", action.ErrorCode, action.ErrorMessage)
}
