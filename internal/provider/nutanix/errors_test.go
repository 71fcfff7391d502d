package nutanix

import (
	"net/http"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestInsufficientRightsAreNoLackOfCapacity(t *testing.T) {
	err := restapi.Classify(restapi.NewStatusError(http.StatusForbidden, nil, "insufficient rights"), capacityRules)
	providertest.WantKind(t, err, cloud.Unauthorized)
}
