package gcp

import (
	"sync"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/judge"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

var discovery = sync.OnceValue(func() cloudtest.Judge {
	// The document recommends this parameter in its text, and no longer declares it.
	operations := judge.Discovery(judge.InModule("google.golang.org/api", "compute/v1/compute-api.json"), "returnPartialSuccess")
	return judge.API(operations, `.*/token|.*:generateAccessToken`)
})

func TestTheJudge(t *testing.T) {
	const insert = "POST /compute/v1/projects/p/zones/z/instances "
	judge.WantVerdicts(t, discovery(), map[string]string{
		insert + `{"name": "a", "scheduling": {"provisioningModel": "SPOT"}}`: "",
		insert + `{"name": "a", "scheduling": {"provisioningModel": "Spot"}}`: "value must be one of",
		insert + `{"name": "a", "canIPForward": true}`:                        "'canIPForward' not allowed",
	})
}
