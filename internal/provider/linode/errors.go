package linode

import (
	"encoding/json"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// createRules match words, since Linode has no error codes.
var createRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"limit reached"}},                // pulumi/templates#184
	{Kind: cloud.NoCapacity, Phrases: []string{"not currently available"}}, // linode/linode_api4-python#396
	{Kind: cloud.InvalidConfig, Phrases: []string{"valid plan type"}},      // linode/linode_api4-python#263
	// These are fields of the request, which linodego.APIErrorReason puts in brackets.
	{Kind: cloud.InvalidConfig, Phrases: []string{"[authorized_keys", "[firewall_id]", "[tags"}},
}

// labelTaken is in linode/linode-cli, tests/integration/firewalls/test_firewalls.py.
const labelTaken = "label must be unique"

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
