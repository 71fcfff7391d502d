package powervs

import (
	"cmp"
	"encoding/json"

	"github.com/IBM-Cloud/power-go-client/power/models"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var capacityRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{"quota", "exceed the limit", "exceeds the limit"}},
	{Kind: cloud.NoCapacity, Phrases: []string{"no valid host", "no hosts available", "not enough", "insufficient"}},
}

func explain(body []byte) string {
	var rejection models.Error
	if json.Unmarshal(body, &rejection) != nil {
		return ""
	}
	return cmp.Or(rejection.Description, rejection.Message, rejection.Error)
}
