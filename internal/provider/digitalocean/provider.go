// Package digitalocean is the provider for DigitalOcean.
package digitalocean

import (
	"context"
	"time"

	"github.com/digitalocean/godo"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const providerIDPrefix = "digitalocean://"

var tags = lifecycle.PlainTags{MaxLength: 255}

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

// Traits use half of a token's 5,000 calls an hour, and stay under its 250 a minute.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		ListLag:           time.Minute,
		RequestsPerMinute: 40, Burst: 150, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 15 * time.Second,
		MaxUserData: 64 << 10,
	}
}

type server = lifecycle.Server[godo.Droplet]

type connection struct {
	*lifecycle.Driver[godo.Droplet]
	api     *godo.Client
	noLogin restapi.NoLoginKey
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	client, endpoint, err := restapi.Open(account, "https://api.digitalocean.com", messageOf)
	if err != nil {
		return nil, err
	}
	api, err := godo.New(client, godo.SetBaseURL(endpoint+"/"), godo.SetUserAgent("remuda"))
	if err != nil {
		return nil, err
	}
	c := &connection{api: api}
	c.Driver = lifecycle.New(c, lifecycle.IDAfter(providerIDPrefix, lifecycle.IsNumber), 15*time.Second)
	return c, nil
}
