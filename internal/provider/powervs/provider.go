// Package powervs runs Machines on IBM Power Virtual Server.
//
// It uses the SDK's types and not its client, which replaces the process's default TLS settings and
// cannot be given another transport.
package powervs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

type provider struct{}

// New returns the Power Virtual Server provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		// Ownership is in tags, which follow the instance.
		ListLag:           3 * time.Minute,
		RequestsPerMinute: 300, Burst: 50, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 30 * time.Second,
		// 63 KB, once it is base64.
		MaxUserData: 47_000,
	}
}

var providerIDPattern = regexp.MustCompile(`^ibmpowervs://[^/]*/[^/]*/([-0-9a-z]+)/([-0-9a-z]+)$`)

// NormalizeProviderID drops the region and zone, which follow from the workspace.
func (provider) NormalizeProviderID(providerID string) string {
	return providerIDPattern.ReplaceAllString(providerID, "ibmpowervs:////$1/$2")
}

// server's Native is its CRN.
type server = lifecycle.Server[string]

// workspace is the Cloud of one workspace.
type workspace struct {
	ibm.Balanced[string]
	id, region, zone string
	api              *restapi.API
	tagging          *ibm.Client
	owners           owners
}

var (
	zoneNumber = regexp.MustCompile(`-?[0-9]+$`)
	zoneName   = regexp.MustCompile(`^[a-z][-a-z0-9_]*$`)
	// vpcRegions has the regions that the VPC API knows by another name.
	vpcRegions = map[string]string{
		"dal": "us-south", "wdc": "us-east", "tor": "ca-tor", "mon": "ca-mon", "sao": "br-sao",
		"lon": "eu-gb", "mad": "eu-es", "tok": "jp-tok", "osa": "jp-osa", "syd": "au-syd", "che": "in-che",
	}
)

func (provider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	session, err := ibm.SignIn(account)
	if err != nil {
		return nil, err
	}
	if account.Project == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account's project must be the ID of a workspace")
	}
	catalogue := ibm.ServiceURL(account, "resourcecontroller", "https://resource-controller.cloud.ibm.com")
	var found struct {
		GUID, CRN string
		Zone      string `json:"region_id"`
	}
	resources := &restapi.API{HTTP: session.Client(account.HTTP, catalogue), Base: catalogue, Explain: explain}
	if err := resources.JSON(ctx, http.MethodGet, ibm.Path("v2", "resource_instances", account.Project), nil, &found); err != nil {
		return nil, fmt.Errorf("looking up the workspace %s: %w", account.Project, err)
	}
	if !strings.Contains(found.CRN, ":power-iaas:") || !zoneName.MatchString(found.Zone) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account's project, %s, is no workspace of Power Virtual Server", account.Project)
	}
	w := &workspace{id: found.GUID, zone: found.Zone, region: zoneNumber.ReplaceAllString(found.Zone, ""), tagging: ibm.NewTagging(account, session)}
	endpoint, err := restapi.Endpoint(account, "https://"+w.region+".power-iaas.cloud.ibm.com")
	if err != nil {
		return nil, err
	}
	w.api = &restapi.API{
		HTTP: session.Client(account.HTTP, endpoint), Base: endpoint + ibm.Path("pcloud", "v1", "cloud-instances", w.id),
		Header: http.Header{"Crn": {found.CRN}}, Explain: explain,
	}
	w.Balanced = ibm.Balanced[string]{Driver: lifecycle.New(w, w.idOf, 30*time.Second), Pools: poolsOf, Balancers: func() (*ibm.Client, error) {
		return ibm.NewVPC(account, session, account.ServiceEndpoints["vpc"], cmp.Or(vpcRegions[w.region], w.region))
	}}
	return w, nil
}

func (w *workspace) idOf(providerID string) string {
	if match := providerIDPattern.FindStringSubmatch(providerID); match != nil && match[1] == w.id {
		return match[2]
	}
	return ""
}

func poolsOf(config *v1beta1.ProviderSpec) (pools []ibm.Pool) {
	for _, named := range config.PowerVS.LoadBalancers {
		pools = append(pools, ibm.Pool{Balancer: named.Name, Pool: named.Pool, Port: named.Port})
	}
	return pools
}

// Shape implements cloud.Cloud. The guest sees each core that it has a part of, with eight threads.
func (w *workspace) Shape(_ context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	cores, memoryGiB := sizeOf(config.PowerVS)
	return cloud.Shape{CPUs: int64(math.Ceil(cores)) * 8, MemoryBytes: memoryGiB << 30, Architecture: "ppc64le"}, nil
}

func sizeOf(spec *v1beta1.PowerVSSpec) (cores float64, memoryGiB int64) {
	return float64(spec.Processors.MilliValue()) / 1000, spec.Memory.Value() >> 30
}
