package vultr

import (
	"encoding/json"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// createRules match words, since Vultr has no error codes.
var createRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"reached the maximum"}},                        // getlantern/lantern_aws#186
	{Kind: cloud.NoCapacity, Phrases: []string{"plan is not available in the selected"}}, // only as users quote it in their own code and notes
	{Kind: cloud.InvalidConfig, Phrases: []string{"invalid plan"}},                       // vultr/terraform-provider-vultr#377
}

func messageOf(body []byte) string {
	var response struct{ Error string }
	if json.Unmarshal(body, &response) != nil {
		return ""
	}
	return response.Error
}
