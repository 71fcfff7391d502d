// Package nutanix runs Machines on Nutanix AHV, through version 3 of Prism Central's API.
//
// It uses the SDK's types and not its client, which replaces the process's default TLS settings and
// takes some error replies for successes.
package nutanix

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	providerIDPrefix = "nutanix://"
	maxDescription   = 1000
)

type provider struct{}

// New returns the Nutanix provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		ListLag:           time.Minute,
		RequestsPerMinute: 600, Burst: 30, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 15 * time.Second,
		// The API takes 128,000 characters of base64.
		MaxUserData: 96_000,
	}
}

// NormalizeProviderID lowers the case of the UUID.
func (provider) NormalizeProviderID(providerID string) string {
	if id := idOf(providerID); id != "" {
		return providerIDPrefix + id
	}
	return providerID
}

func idOf(providerID string) string {
	return lifecycle.IDAfter(providerIDPrefix, func(id string) bool { return uuid.Validate(id) == nil })(strings.ToLower(providerID))
}

type server = lifecycle.Server[*v3.VMIntentResource]

// prism is the Cloud of one Prism Central.
type prism struct {
	*lifecycle.Driver[*v3.VMIntentResource]
	api *restapi.API
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if err := account.Require("username", "password"); err != nil {
		return nil, err
	}
	endpoint, err := restapi.RequiredEndpoint(account, "https://prism.example.com:9440")
	if err != nil {
		return nil, err
	}
	login := base64.StdEncoding.EncodeToString([]byte(account.Credential("username") + ":" + account.Credential("password")))
	p := &prism{api: &restapi.API{
		HTTP: account.HTTP, Base: endpoint + "/api/nutanix/v3", Header: http.Header{"Authorization": {"Basic " + login}}, Explain: explain,
	}}
	p.Driver = lifecycle.New(p, idOf, 10*time.Second)
	return p, nil
}

// Shape implements cloud.Cloud.
func (p *prism) Shape(_ context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.Nutanix
	shape := cloud.Shape{
		CPUs: int64(spec.VCPUSockets) * int64(spec.VCPUsPerSocket), MemoryBytes: spec.Memory.Value(),
		GPUs: int64(len(spec.GPUs)), Architecture: "amd64",
	}
	if spec.SystemDiskSize != nil {
		shape.DiskBytes = spec.SystemDiskSize.Value()
	}
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	return shape, nil
}
