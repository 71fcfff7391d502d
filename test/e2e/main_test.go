// Package e2e tests Remuda as its users meet it: through kubectl and a real control plane.
package e2e

import (
	"testing"

	"github.com/remuda-io/remuda/internal/provider/aws"
	"github.com/remuda-io/remuda/internal/provider/azure"
	"github.com/remuda-io/remuda/internal/provider/openstack"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/provider/userprovisioned"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
)

// providers are linked into the sandbox's controller-manager, beside vsphere.
var providers = map[string]cloud.Provider{
	"aws":             aws.New(),
	"azure":           azure.New(),
	"openstack":       openstack.New(),
	"simulated":       panicky{simulated.New()},
	"userProvisioned": userprovisioned.New(),
}

func TestMain(m *testing.M) { harness.Main(m, providers) }
