// Package userprovisioned turns Hosts that already run an operating system into nodes.
package userprovisioned

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/remuda-io/remuda/internal/provider/internal/hostclaim"
	"github.com/remuda-io/remuda/internal/provider/internal/sshlogin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true, RequestsPerMinute: 600, Burst: 50, MaxCreatesInFlight: 10,
		ListInterval: time.Minute, BusyListInterval: 5 * time.Second,
	}
}

// Connect needs no key, since the account's Hosts may all be joined by hand.
func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	c := &connection{claims: hostclaim.Claims{Provider: "userProvisioned", Hosts: account.Hosts}, meter: account.Meter}
	if len(account.Secret[sshlogin.PrivateKey]) > 0 {
		var err error
		if c.signer, err = sshlogin.Signer(account); err != nil {
			return nil, err
		}
	}
	return c, nil
}

type connection struct {
	claims hostclaim.Claims
	meter  func(http.RoundTripper) http.RoundTripper
	signer ssh.Signer
}

// List contacts no host. Whether one is well shows on its Node.
func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	hosts, err := c.claims.Claimed(ctx, filter)
	var instances []cloud.Instance
	for i := range hosts {
		instances = append(instances, c.claims.Instance(&hosts[i], v1beta1.InstanceRunning))
	}
	return instances, err
}

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	return c.claims.Shape(ctx, config.UserProvisioned.HostSelector)
}

func (c *connection) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.claims.Adopt(ctx, ref)
}

func (c *connection) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	return c.claims.Release(ctx, ref)
}
