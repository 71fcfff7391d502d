// Package baremetal installs physical Hosts through their management controllers, over Redfish.
package baremetal

import (
	"context"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/hostclaim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// pollInterval is the wait for a controller to apply what it has accepted.
const pollInterval = 5 * time.Second

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

// Traits lists seldom, since a List call asks every claimed host's controller.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true, RequestsPerMinute: 1200, Burst: 200, MaxCreatesInFlight: 10,
		ListInterval: 5 * time.Minute, BusyListInterval: 30 * time.Second,
	}
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if err := account.Require("username", "password"); err != nil {
		return nil, err
	}
	if account.Endpoint == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs an endpoint: the URL of a folder on a web server, to which user data is uploaded for the hosts")
	}
	return &connection{account: account, claims: hostclaim.Claims{Provider: "bareMetal", Hosts: account.Hosts}}, nil
}

type connection struct {
	account cloud.Account
	claims  hostclaim.Claims
}

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	return c.claims.Shape(ctx, config.BareMetal.HostSelector)
}

func (c *connection) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.claims.Adopt(ctx, ref)
}

func (c *connection) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	return c.claims.Release(ctx, ref)
}
