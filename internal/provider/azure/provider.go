// Package azure creates machines on Microsoft Azure, and on Azure Stack Hub, which has a subset of its API.
//
// It keeps no handle of a long operation. Each step reads the resources' provisioning states, so it
// continues from anywhere, also after a restart.
package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// vmPoll is long because the account's inventory shows a change of state sooner.
	vmPoll      = 15 * time.Second
	networkPoll = 2 * time.Second
	deletePoll  = 5 * time.Second
)

// versions are the API versions that a cloud accepts.
type versions struct{ compute, disks, network, resources string }

var (
	azureVersions = versions{"2024-11-01", "2024-03-02", "2024-05-01", "2021-04-01"}
	hubProfiles   = map[string]versions{
		"2020-09-01": {"2020-06-01", "2019-07-01", "2018-11-01", "2019-10-01"},
		"2019-03-01": {"2017-12-01", "2017-03-30", "2017-10-01", "2018-05-01"},
	}
)

type provider struct{ hub bool }

// New returns the provider for Azure.
func New() cloud.Provider { return provider{} }

// NewStackHub returns the provider for Azure Stack Hub.
func NewStackHub() cloud.Provider { return provider{hub: true} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true,
		// Resource Manager reads one resource afresh, but lists from a cache.
		ListLag:           time.Minute,
		RequestsPerMinute: 600, Burst: 100, MaxCreatesInFlight: 50,
		ListInterval: time.Minute, BusyListInterval: 10 * time.Second,
		MaxUserData: 65535, GzipUserData: true,
	}
}

// subscription is one account's access to one location of a subscription.
type subscription struct {
	id, location string
	hub          bool
	versions     versions

	manager   *resourceManager
	vms       *armcompute.VirtualMachinesClient
	sets      *armcompute.AvailabilitySetsClient
	skus      *armcompute.ResourceSKUsClient
	nics      *armnetwork.InterfacesClient
	publicIPs *armnetwork.PublicIPAddressesClient
	balancers *armnetwork.LoadBalancersClient
	catalogue catalogue
	// storage sends no token, since the URL of a blob carries its own.
	storage *http.Client
}

func (p provider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	if account.WorkloadIdentity == nil {
		if err := account.Require(keyClientID, keyClientSecret); err != nil {
			return nil, err
		}
	}
	s := &subscription{
		id: cmp.Or(account.Project, account.Credential(keySubscription)), location: account.Region, hub: p.hub, versions: azureVersions,
		storage: account.HTTP,
	}
	if s.id == "" || s.location == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs the subscription's ID in spec.project, and the location in spec.region")
	}
	if p.hub {
		var known bool
		if s.versions, known = hubProfiles[cmp.Or(account.Credential(keyProfile), "2020-09-01")]; !known {
			return nil, cloud.Errorf(cloud.InvalidConfig, "the key %s of the account's Secret must be 2020-09-01 or 2019-03-01", keyProfile)
		}
	}
	var err error
	if s.manager, err = p.signIn(ctx, account); err != nil {
		return nil, err
	}

	// The clients get no credential, because the transport adds the token.
	var errs [6]error
	compute, network := s.options(s.versions.compute), s.options(s.versions.network)
	s.vms, errs[0] = armcompute.NewVirtualMachinesClient(s.id, nil, compute)
	s.sets, errs[1] = armcompute.NewAvailabilitySetsClient(s.id, nil, compute)
	s.skus, errs[2] = armcompute.NewResourceSKUsClient(s.id, nil, s.options(""))
	s.nics, errs[3] = armnetwork.NewInterfacesClient(s.id, nil, network)
	s.publicIPs, errs[4] = armnetwork.NewPublicIPAddressesClient(s.id, nil, network)
	s.balancers, errs[5] = armnetwork.NewLoadBalancersClient(s.id, nil, network)
	return s, errors.Join(errs[:]...)
}

func (s *subscription) options(version string) *arm.ClientOptions {
	endpoint := azcloud.ServiceConfiguration{Endpoint: s.manager.endpoint, Audience: s.manager.endpoint}
	return &arm.ClientOptions{
		DisableRPRegistration: true,
		ClientOptions: policy.ClientOptions{
			APIVersion: version, Transport: s.manager, Retry: policy.RetryOptions{MaxRetries: -1},
			Cloud: azcloud.Configuration{Services: map[azcloud.ServiceName]azcloud.ServiceConfiguration{azcloud.ResourceManager: endpoint}},
		},
	}
}

// NormalizeProviderID ignores case, as Azure does, and the number of slashes after the scheme.
func (provider) NormalizeProviderID(providerID string) string {
	if id, ok := strings.CutPrefix(providerID, "azure://"); ok {
		return "azure:///" + strings.ToLower(strings.TrimLeft(id, "/"))
	}
	return providerID
}

// specOf returns nil for an orphan.
func specOf(config *v1beta1.ProviderSpec) *v1beta1.AzureSpec {
	switch {
	case config == nil:
		return nil
	case config.AzureStackHub != nil:
		return config.AzureStackHub.AsAzure()
	}
	return config.Azure
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// get reads a field that a reply may lack.
func get[T any](field *T) (value T) {
	if field != nil {
		return *field
	}
	return value
}
