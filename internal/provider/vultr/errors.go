package vultr

import (
	"encoding/json"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// createRules match words, since Vultr has no error codes.
var createRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"monthly fee limit", "reached the maximum", "instance limit"}},
	{Kind: cloud.NoCapacity, Phrases: []string{"not available in the selected", "sold out", "out of stock"}},
	{Kind: cloud.InvalidConfig, Phrases: []string{
		"invalid plan", "invalid os", "invalid region", "invalid snapshot", "invalid image", "invalid ssh", "invalid firewall", "invalid vpc",
	}},
}

func messageOf(body []byte) string {
	var response struct{ Error string }
	if json.Unmarshal(body, &response) != nil {
		return ""
	}
	return response.Error
}
