// Package linode is the provider for Linode.
package linode

import (
	"context"
	"time"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const providerIDPrefix = "linode://"

var tags = lifecycle.PlainTags{MaxLength: 50, InstallationKey: "remuda-install"}

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

// Traits stay under the tightest limits: 200 pages of lists a minute, and 20 creates in 15 seconds.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true, ListLag: 30 * time.Second,
		RequestsPerMinute: 150, Burst: 40, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 10 * time.Second,
		MaxUserData: 16 << 10,
	}
}

type server = lifecycle.Server[linodego.Instance]

// connection makes its calls under restapi.CaptureError, since the SDK turns errors into text.
type connection struct {
	*lifecycle.Driver[linodego.Instance]
	api *linodego.Client
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	client, endpoint, err := restapi.Open(account, "https://"+linodego.APIHost, messageOf)
	if err != nil {
		return nil, err
	}
	api := linodego.NewClient(client)
	// The SDK takes the first three from the environment, and its debug log would contain user data.
	api.SetBaseURL(endpoint).SetAPIVersion("v4").SetDebug(false).SetRetryCount(0).SetUserAgent("remuda")
	c := &connection{api: &api}
	c.Driver = lifecycle.New(c, lifecycle.IDAfter(providerIDPrefix, lifecycle.IsNumber), 15*time.Second)
	return c, nil
}
