// Package simulated is a cloud that costs nothing, and its provider. The Server keeps the instances,
// and a Control makes it misbehave.
package simulated

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// MaxListLag is the most Settings.ListLag under which one Machine is sure to get one instance.
const MaxListLag = 5 * time.Second

type provider struct {
	// inMemory serves the accounts that have no endpoint, for as long as the process lives.
	inMemory func() *Server
}

// New returns the provider.
func New() cloud.Provider { return provider{sync.OnceValue(newServer)} }

// Traits do not promise an idempotent create, since an account's settings can turn that off.
func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		ListLag:           MaxListLag,
		RequestsPerMinute: 600_000, Burst: 2000, MaxCreatesInFlight: 1000,
		ListInterval: 5 * time.Second, BusyListInterval: time.Second,
		GzipUserData: true,
	}
}

func (p provider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	httpClient, endpoint := account.HTTP, strings.TrimSuffix(account.Endpoint, "/")
	if endpoint == "" {
		httpClient, endpoint = &http.Client{Transport: account.Meter(p.inMemory())}, "http://simulated.invalid"
	}
	c := &connection{
		client:   client{httpClient, endpoint + "/accounts/" + url.PathEscape(account.Name)},
		password: account.Credential("password"),
	}
	c.Driver = lifecycle.New(c, lifecycle.IDAfter(providerIDPrefix(account.Name), func(id string) bool { return strings.HasPrefix(id, "i-") }), time.Second)
	if err := c.login(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

type server = lifecycle.Server[struct{}]

type connection struct {
	*lifecycle.Driver[struct{}]
	client   client
	password string
	session  atomic.Pointer[string]
}

func (c *connection) login(ctx context.Context) error {
	var session string
	if err := c.client.call(ctx, "", http.MethodPost, "/login", c.password, &session); err != nil {
		return err
	}
	c.session.Store(&session)
	return nil
}

// call logs in again if the session has expired.
func (c *connection) call(ctx context.Context, method, path string, body, result any) error {
	err := c.client.call(ctx, *c.session.Load(), method, path, body, result)
	if cloud.KindOf(err) != cloud.Unauthorized {
		return err
	}
	if err := c.login(ctx); err != nil {
		return err
	}
	return c.client.call(ctx, *c.session.Load(), method, path, body, result)
}

func instancePath(id string) string { return "/instances/" + url.PathEscape(id) }
