// Package gcp creates machines on Google Compute Engine.
package gcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	// instancePoll is long because the account's inventory shows a change of state sooner.
	instancePoll  = 10 * time.Second
	operationPoll = 3 * time.Second
)

type provider struct{}

// New returns the provider for Google Compute Engine.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate:  true,
		ListLag:           30 * time.Second,
		RequestsPerMinute: 600, Burst: 100, MaxCreatesInFlight: 50,
		ListInterval: 30 * time.Second, BusyListInterval: 5 * time.Second,
		// Metadata is text, so it cannot be compressed.
		MaxUserData: 256 << 10,
	}
}

// project is one account's access to one project.
type project struct {
	id string
	// region confines the account, if it is set.
	region string
	api    *compute.Service
	// failed maps a Machine's key to the last failed operation that was reported for it. A resume
	// token outlives an error, so it cannot say that its operation has been dealt with.
	failed sync.Map
	// epoch keeps the request IDs of retries apart from those that an earlier connection used.
	epoch string
}

func (provider) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	// The key's own project is no default: a new key from another would make every instance seem gone.
	if account.Project == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs spec.project")
	}
	session, err := signIn(ctx, account)
	if err != nil {
		return nil, err
	}
	p := &project{id: account.Project, region: account.Region, epoch: rand.Text()}
	endpoint := strings.TrimSuffix(strings.TrimRight(cmp.Or(account.Endpoint, "https://compute.googleapis.com"), "/"), "/compute/v1") + "/compute/v1/"
	p.api, err = compute.NewService(ctx, option.WithHTTPClient(session.Client(account.HTTP, endpoint)), option.WithEndpoint(endpoint))
	return p, err
}

func (p *project) covers(zone string) bool { return p.region == "" || p.region == regionOf(zone) }

func regionOf(zone string) string { return (&v1beta1.GCPSpec{Zone: zone}).Summary().Region }

// machine is one Machine's instance.
type machine struct {
	*project
	ref cloud.Ref
	// spec is empty for an orphan.
	spec       *v1beta1.GCPSpec
	zone, name string
}

// locate trusts the providerID before the config, since an adopted instance can be anywhere.
func (p *project) locate(ref cloud.Ref) (*machine, error) {
	m := &machine{project: p, ref: ref, spec: &v1beta1.GCPSpec{}}
	if ref.Config != nil {
		m.spec = ref.Config.GCP
	}
	if m.zone, m.name = m.spec.Zone, ref.Name; ref.ProviderID != "" {
		place, ours := strings.CutPrefix(ref.ProviderID, "gce://"+p.id+"/")
		if m.zone, m.name, _ = strings.Cut(place, "/"); !ours || m.name == "" {
			return nil, cloud.Errorf(cloud.InvalidConfig, "providerID %q is not of the form gce://%s/ZONE/NAME", ref.ProviderID, p.id)
		}
	}
	if !p.covers(m.zone) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the zone %s is not in the account's region, %s", m.zone, p.region)
	}
	return m, nil
}

// read returns nil if there is no instance of that name. One that it returns may be someone else's.
func (m *machine) read(ctx context.Context) (*compute.Instance, error) {
	instance, err := do(m.api.Instances.Get(m.id, m.zone, m.name).Fields(instanceFields).Context(ctx))
	// A project that does not exist, or has not enabled the API, answers 404 too. The message has the path of
	// what is missing: cloudfoundry/bosh-bootloader#166.
	if isAbsent(err) && strings.Contains(err.Error(), "/zones/") || isUnknownZone(err) {
		return nil, nil
	}
	return instance, err
}

// zonal returns the path of a resource in the instance's zone.
func (m *machine) zonal(collection, name string) string {
	return "projects/" + m.id + "/zones/" + m.zone + "/" + collection + "/" + name
}
