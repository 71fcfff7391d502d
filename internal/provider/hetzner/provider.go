// Package hetzner is the provider for Hetzner Cloud.
package hetzner

import (
	"context"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const providerIDPrefix = "hcloud://"

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

// Traits leave half of a project's 3,600 calls an hour to its cloud-controller-manager and CSI driver.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true, ListLag: 15 * time.Second,
		RequestsPerMinute: 30, Burst: 500, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 20 * time.Second,
		MaxUserData: 32 << 10,
	}
}

type server = lifecycle.Server[*hcloud.Server]

type connection struct {
	*lifecycle.Driver[*hcloud.Server]
	api     *hcloud.Client
	noLogin restapi.NoLoginKey
	// groups is locked from choosing a placement group until the server is in it, so that the group
	// neither fills up nor is deleted meanwhile.
	groups sync.Mutex
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	client, endpoint, err := restapi.Open(account, hcloud.Endpoint, messageOf)
	if err != nil {
		return nil, err
	}
	c := &connection{api: hcloud.NewClient(
		hcloud.WithEndpoint(endpoint), hcloud.WithHTTPClient(client), hcloud.WithApplication("remuda", ""), hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	)}
	c.Driver = lifecycle.New(c, lifecycle.IDAfter(providerIDPrefix, lifecycle.IsNumber), 15*time.Second)
	return c, nil
}
