package linode

import (
	"encoding/json"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// createRules match words, since Linode has no error codes. A field's name comes in brackets.
var createRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"limit reached"}},
	{Kind: cloud.NoCapacity, Phrases: []string{"not currently available", "sold out", "no open slots", "capacity"}},
	{Kind: cloud.InvalidConfig, Phrases: []string{"valid plan type", "region is not valid", "[authorized_keys", "[firewall_id]", "[tags"}},
}

func messageOf(body []byte) string {
	var response linodego.APIError
	if json.Unmarshal(body, &response) != nil {
		return ""
	}
	return response.Error()
}

// invalidIfMissing is for the error of reading something that a config names.
func invalidIfMissing(err error, what, id string) error {
	if restapi.NotFound(err) {
		return cloud.Errorf(cloud.InvalidConfig, "there is no %s %s", what, id)
	}
	return err
}
