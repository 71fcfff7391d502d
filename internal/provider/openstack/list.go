package openstack

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// A server's identity is in its metadata. Nova cannot filter on that, so two tags repeat it. Names are
// never searched for: they are not unique, and Nova reads them as regular expressions.
func installationTag(installation string) string { return cloud.TagInstallation + "=" + installation }
func keyTag(key string) string                   { return cloud.TagKey + "=" + key }

func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	found, err := c.tagged(ctx, installationTag(filter.Installation))
	return lifecycle.Instances(found, filter), err
}

func (c *connection) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	return c.tagged(ctx, keyTag(id.Key))
}

func (c *connection) tagged(ctx context.Context, tag string) ([]server, error) {
	listed, err := all(ctx, "listing servers", servers.List(c.compute, servers.ListOpts{Tags: tag}), servers.ExtractServers)
	var found []server
	for _, s := range listed {
		if s.Status != "DELETED" {
			found = append(found, c.convert(s))
		}
	}
	return found, err
}

func (c *connection) Get(ctx context.Context, id string) (*server, error) {
	s, err := servers.Get(ctx, c.compute, id).Extract()
	if err != nil || s.Status == "DELETED" {
		return nil, restapi.IgnoreNotFound(explain("reading the server", err))
	}
	return new(c.convert(*s)), nil
}

// all reads every page of a list, or none.
func all[T any](ctx context.Context, doing string, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	var items []T
	err := pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		more, err := extract(page)
		items = append(items, more...)
		return true, err
	})
	if err != nil {
		return nil, explain(doing, err)
	}
	return items, nil
}

func (c *connection) convert(s servers.Server) server {
	flavor, _ := s.Flavor["original_name"].(string)
	internal, external := addressesOf(s)
	converted := server{Native: s, Instance: cloud.Instance{
		Identity: cloud.IdentityOf(s.Metadata), ID: s.ID, ProviderID: providerIDPrefix + s.ID, Name: s.Name, State: stateOf(s),
		Addresses: lifecycle.Addresses(internal, external), Type: flavor, Region: c.region, Zone: s.AvailabilityZone,
	}}
	if s.Status == "ERROR" && s.LaunchedAt.IsZero() {
		converted.Broken = faultOf(s)
	}
	return converted
}

func stateOf(s servers.Server) v1beta1.InstanceState {
	is := func(statuses ...string) bool { return slices.Contains(statuses, s.Status) }
	switch {
	case s.TaskState == "deleting":
		return v1beta1.InstanceTerminating
	case is("BUILD", "REBUILD"):
		return v1beta1.InstanceStarting
	case is("ACTIVE", "REBOOT", "HARD_REBOOT", "MIGRATING", "VERIFY_RESIZE", "PASSWORD"):
		return v1beta1.InstanceRunning
	case is("SHUTOFF", "SHELVED", "SHELVED_OFFLOADED"):
		return v1beta1.InstanceStopped
	}
	// A server in ERROR may well be running, and a paused or suspended one can continue where it left off.
	return v1beta1.InstanceUnknown
}

func addressesOf(s servers.Server) (internal, external []string) {
	var byNetwork map[string][]struct {
		Addr string `json:"addr"`
		Type string `json:"OS-EXT-IPS:type"`
	}
	if encoded, err := json.Marshal(s.Addresses); err != nil || json.Unmarshal(encoded, &byNetwork) != nil {
		return nil, nil
	}
	for _, addresses := range byNetwork {
		for _, address := range addresses {
			if address.Type == "floating" {
				external = append(external, address.Addr)
			} else {
				internal = append(internal, address.Addr)
			}
		}
	}
	return internal, append(external, s.AccessIPv4, s.AccessIPv6)
}
