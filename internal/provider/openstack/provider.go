// Package openstack is the provider for OpenStack.
package openstack

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// microversion is the first that can tag a server in the call that creates it.
	microversion     = "2.52"
	providerIDPrefix = "openstack:///"
)

var providerIDFormat = regexp.MustCompile(`^openstack://[^/]*/([0-9a-fA-F-]{36})$`)

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		ListLag:           30 * time.Second,
		RequestsPerMinute: 600, Burst: 50, MaxCreatesInFlight: 20,
		ListInterval: time.Minute, BusyListInterval: 5 * time.Second,
		// Nova's limit is on the text after base64.
		MaxUserData: 65535 / 4 * 3, GzipUserData: true,
	}
}

// NormalizeProviderID drops the region that a cloud-controller-manager with OS_CCM_REGIONAL adds.
func (provider) NormalizeProviderID(providerID string) string {
	if id := idOf(providerID); id != "" {
		return providerIDPrefix + id
	}
	return providerID
}

func idOf(providerID string) string {
	if match := providerIDFormat.FindStringSubmatch(providerID); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

type server = lifecycle.Server[servers.Server]

type connection struct {
	*lifecycle.Driver[servers.Server]
	region, projectID string
	// volume and balancer are nil if the cloud lacks the service.
	compute, network, image, volume, balancer *gophercloud.ServiceClient
	// groups keeps an empty server group from being deleted while a server is about to join it.
	groups sync.RWMutex
	// newGroup keeps two creates from creating a group each.
	newGroup sync.Mutex
}

func (provider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	login, err := readLogin(account)
	if err != nil {
		return nil, err
	}
	client, err := openstack.NewClient(account.Endpoint)
	if err != nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account's endpoint is not a URL")
	}
	client.HTTPClient = *account.HTTP
	if err := openstack.AuthenticateV3(ctx, client, login.options(), gophercloud.EndpointOpts{}); err != nil {
		return nil, explain("logging in", err)
	}
	token, ok := client.GetAuthResult().(interface {
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
		ExtractProject() (*tokens.Project, error)
	})
	if !ok {
		return nil, errors.New("the login returned no token")
	}
	catalog, catalogErr := token.ExtractServiceCatalog()
	project, projectErr := token.ExtractProject()
	if catalogErr != nil || projectErr != nil || project == nil {
		return nil, cloud.Errorf(cloud.Unauthorized, "the login is not scoped to a project; set the account's project")
	}
	// Another project's List call would look as if every server had vanished.
	if want := account.Project; want != "" && want != project.ID && !strings.EqualFold(want, project.Name) {
		return nil, cloud.Errorf(cloud.Unauthorized, "the credential is for the project %q, and the account for %q", project.Name, want)
	}

	c := &connection{projectID: project.ID}
	if c.region, err = regionOf(catalog, login.Region); err != nil {
		return nil, err
	}
	client.EndpointLocator = locator(catalog, account.ServiceEndpoints, c.region, login.Interface)
	if err := c.openServices(client); err != nil {
		return nil, err
	}
	c.Driver = lifecycle.New(c, idOf, 5*time.Second)
	return c, nil
}

func (c *connection) openServices(client *gophercloud.ProviderClient) error {
	for _, service := range []struct {
		client   **gophercloud.ServiceClient
		open     func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
		optional bool
	}{
		{&c.compute, openstack.NewComputeV2, false},
		{&c.network, openstack.NewNetworkV2, false},
		{&c.image, openstack.NewImageV2, false},
		{&c.volume, openstack.NewBlockStorageV3, true},
		{&c.balancer, openstack.NewLoadBalancerV2, true},
	} {
		opened, err := service.open(client, gophercloud.EndpointOpts{})
		if err == nil {
			*service.client = opened
		} else if !service.optional {
			return err
		}
	}
	c.compute.Microversion = microversion
	return nil
}

// regionOf returns the region to use. It never picks one of several, since their order may change.
func regionOf(catalog *tokens.ServiceCatalog, chosen string) (string, error) {
	var regions []string
	for _, entry := range catalog.Entries {
		for _, endpoint := range entry.Endpoints {
			if entry.Type == "compute" && !slices.Contains(regions, endpoint.RegionID) {
				regions = append(regions, endpoint.RegionID)
			}
		}
	}
	switch {
	case chosen == "" && len(regions) == 1:
		return regions[0], nil
	case slices.Contains(regions, chosen):
		return chosen, nil
	}
	return "", cloud.Errorf(cloud.InvalidConfig, "set the account's region to one of %q", regions)
}

// locator reads the catalogue. The SDK's own also calls each service, with no deadline.
func locator(catalog *tokens.ServiceCatalog, overrides map[string]string, region, face string) gophercloud.EndpointLocator {
	return func(opts gophercloud.EndpointOpts) (string, error) {
		if url := overrides[opts.Type]; url != "" {
			return gophercloud.NormalizeURL(url), nil
		}
		for _, entry := range catalog.Entries {
			if !slices.Contains(opts.Types(), entry.Type) || entry.Type == "volumev2" {
				continue
			}
			for _, endpoint := range entry.Endpoints {
				retired := opts.Type == "block-storage" && !strings.Contains(endpoint.URL, "/v3")
				if endpoint.RegionID == region && endpoint.Interface == face && !retired {
					return gophercloud.NormalizeURL(endpoint.URL), nil
				}
			}
		}
		return "", cloud.Errorf(cloud.InvalidConfig, "the catalogue has no %s endpoint of the %s service in the region %q", face, opts.Type, region)
	}
}
