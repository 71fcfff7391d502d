// Package alibaba creates machines on Alibaba Cloud's Elastic Compute Service.
package alibaba

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const poll = 10 * time.Second

type provider struct{}

// New returns the provider for Alibaba Cloud.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate:  true,
		ListLag:           time.Minute,
		RequestsPerMinute: 600, Burst: 50, MaxCreatesInFlight: 50,
		// A spot notice comes five minutes ahead.
		ListInterval: 30 * time.Second, BusyListInterval: 5 * time.Second,
		MaxUserData: 32 << 10, GzipUserData: true,
	}
}

// region is one account's access to one region.
type region struct {
	*lifecycle.Driver[struct{}]
	name                        string
	compute, vpc, slb, resource service
}

type server = lifecycle.Server[struct{}]

var (
	regionName        = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`)
	instanceID        = regexp.MustCompile(`^i-[0-9a-z]+$`)
	providerIDPattern = regexp.MustCompile(`^alicloud://[-a-z0-9]+\.i-[0-9a-z]+$`)
)

func (p provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if !regionName.MatchString(account.Region) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs spec.region, such as eu-central-1")
	}
	if err := account.Require(keyID, keySecret); err != nil {
		return nil, err
	}
	r := &region{name: account.Region}
	for _, s := range []struct {
		into                    *service
		endpoint, host, version string
	}{
		{&r.compute, account.Endpoint, "ecs." + r.name, "2014-05-26"},
		{&r.vpc, account.ServiceEndpoints["vpc"], "vpc." + r.name, "2016-04-28"},
		{&r.slb, account.ServiceEndpoints["slb"], "slb." + r.name, "2014-05-15"},
		{&r.resource, account.ServiceEndpoints["resourcemanager"], "resourcemanager", "2020-03-31"},
	} {
		var err error
		if *s.into, err = newService(account, s.endpoint, s.host, s.version); err != nil {
			return nil, err
		}
	}
	inRegion := lifecycle.IDAfter(r.name+".", instanceID.MatchString)
	r.Driver = lifecycle.New(r, func(providerID string) string { return inRegion(p.NormalizeProviderID(providerID)) }, poll)
	return r, nil
}

// NormalizeProviderID drops the scheme, which the cloud-controller-manager reads but does not write.
func (provider) NormalizeProviderID(providerID string) string {
	if providerIDPattern.MatchString(providerID) {
		return strings.TrimPrefix(providerID, "alicloud://")
	}
	return providerID
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// get reads a field of a reply, any of which may be absent.
func get[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
