package powervs

import (
	"cmp"
	"encoding/json"

	"github.com/IBM-Cloud/power-go-client/power/models"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var capacityRules = []restapi.Rule{
	// IBM's words for this are not known, and the status does not tell. No other rejection has a reason to name a quota.
	{Kind: cloud.Quota, Phrases: []string{"quota"}},
	{Kind: cloud.NoCapacity, Phrases: []string{"no valid host"}}, // IBM-Cloud/terraform-provider-ibm#4572
}

func explain(body []byte) string {
	var rejection models.Error
	if json.Unmarshal(body, &rejection) != nil {
		return ""
	}
	return cmp.Or(rejection.Description, rejection.Message, rejection.Error)
}
