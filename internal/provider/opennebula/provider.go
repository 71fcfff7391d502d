// Package opennebula runs Machines on OpenNebula, through its XML-RPC API.
package opennebula

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const providerIDPrefix = "one://"

type provider struct{}

// New returns the OpenNebula provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		ListLag:           30 * time.Second,
		RequestsPerMinute: 600, Burst: 30, MaxCreatesInFlight: 15,
		ListInterval: time.Minute, BusyListInterval: 10 * time.Second,
		// The guest reads it from a shell variable, and each List call carries it.
		MaxUserData: 64 << 10,
	}
}

// NormalizeProviderID maps Kubermatic's spelling to the cloud-controller-manager's.
func (provider) NormalizeProviderID(providerID string) string {
	if id := idOf(providerID); id != "" {
		return providerIDPrefix + id
	}
	return providerID
}

func idOf(providerID string) string {
	return cmp.Or(lifecycle.IDAfter(providerIDPrefix, lifecycle.IsNumber)(providerID), lifecycle.IDAfter("opennebula://", lifecycle.IsNumber)(providerID))
}

type server = lifecycle.Server[vm]

// one is the Cloud of one OpenNebula user.
type one struct {
	*lifecycle.Driver[vm]
	api     *restapi.API
	session string

	mu sync.Mutex
	// keys are those that VMs had when they were last read, by ID.
	keys map[int]string
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if err := account.Require("username", "password"); err != nil {
		return nil, err
	}
	endpoint, err := restapi.RequiredEndpoint(account, "https://one.example.com:2633/RPC2")
	if err != nil {
		return nil, err
	}
	o := &one{
		// An error status is never OpenNebula's own.
		api:     &restapi.API{HTTP: account.HTTP, Base: endpoint, Explain: func([]byte) string { return "" }},
		session: account.Credential("username") + ":" + account.Credential("password"), keys: map[int]string{},
	}
	o.Driver = lifecycle.New(o, idOf, 10*time.Second)
	return o, nil
}

// Shape implements cloud.Cloud.
func (o *one) Shape(_ context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.OpenNebula
	shape := cloud.Shape{CPUs: int64(spec.VCPUs), MemoryBytes: spec.Memory.Value(), Architecture: "amd64"}
	if spec.DiskSize != nil {
		shape.DiskBytes = spec.DiskSize.Value()
	}
	return shape, nil
}
