// Package vultr is the provider for Vultr's instances and bare-metal servers.
package vultr

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/vultr/govultr/v3"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const providerIDPrefix = "vultr://"

var tags = lifecycle.PlainTags{MaxLength: 128}

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

// Traits stay under 30 calls a second, which Vultr counts for each source address.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		ListLag:           time.Minute,
		RequestsPerMinute: 300, Burst: 15, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 10 * time.Second,
	}
}

// machine is what Vultr's two sorts of server have in common.
type machine struct {
	physical bool
	tags     []string
}

type server = lifecycle.Server[machine]

// connection makes its calls under restapi.CaptureError, since the SDK turns errors into text.
type connection struct {
	*lifecycle.Driver[machine]
	api *govultr.Client
	// members is locked from reading a load balancer's members to writing them, since a write replaces all.
	members sync.Mutex
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	client, endpoint, err := restapi.Open(account, "https://api.vultr.com", messageOf)
	if err != nil {
		return nil, err
	}
	c := &connection{api: govultr.NewClient(client)}
	c.api.SetRetryLimit(0)
	c.api.SetUserAgent("remuda")
	if err := c.api.SetBaseURL(endpoint); err != nil {
		return nil, err
	}
	c.Driver = lifecycle.New(c, lifecycle.IDAfter(providerIDPrefix, isUUID), 15*time.Second)
	return c, nil
}

func isUUID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }
