package hetzner

import (
	"context"
	"errors"
	"net/netip"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const pageSize = 50

var states = lifecycle.States[hcloud.ServerStatus]{
	v1beta1.InstanceStarting:    {hcloud.ServerStatusInitializing, hcloud.ServerStatusStarting, hcloud.ServerStatusRebuilding},
	v1beta1.InstanceRunning:     {hcloud.ServerStatusRunning, hcloud.ServerStatusMigrating},
	v1beta1.InstanceStopped:     {hcloud.ServerStatusOff},
	v1beta1.InstanceTerminating: {hcloud.ServerStatusDeleting},
}

func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	found, err := c.labelled(ctx, cloud.TagInstallation+"="+filter.Installation)
	return lifecycle.Instances(found, filter), err
}

func (c *connection) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	return c.labelled(ctx, cloud.TagKey+"="+id.Key)
}

func (c *connection) labelled(ctx context.Context, selector string) ([]server, error) {
	return lifecycle.AllPages(convert, func(number int) (page restapi.Page[*hcloud.Server], _ error) {
		opts := hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{Page: number, PerPage: pageSize, LabelSelector: selector}, Sort: []string{"id:asc"}}
		items, response, err := c.api.Server.List(ctx, opts)
		if err != nil {
			return page, err
		}
		paging := response.Meta.Pagination
		if paging == nil {
			return page, errors.New("the answer is not a page of servers")
		}
		return restapi.Page[*hcloud.Server]{Items: items, Total: paging.TotalEntries, More: paging.NextPage != 0}, nil
	})
}

func (c *connection) Get(ctx context.Context, id string) (*server, error) {
	s, _, err := c.api.Server.GetByID(ctx, lifecycle.Number[int64](id))
	if err != nil {
		return nil, restapi.IgnoreNotFound(err)
	}
	return new(convert(s)), nil
}

func convert(s *hcloud.Server) server {
	id := strconv.FormatInt(s.ID, 10)
	var internal []string
	for _, network := range s.PrivateNet {
		internal = append(internal, network.IP.String())
	}
	external := []string{s.PublicNet.IPv4.IP.String()}
	// A server gets a /64, and its images use the first address.
	if network, ok := netip.AddrFromSlice(s.PublicNet.IPv6.IP); ok && !network.IsUnspecified() {
		external = append(external, network.Next().String())
	}
	return server{Native: s, Instance: cloud.Instance{
		Identity: cloud.IdentityOf(s.Labels), ID: id, ProviderID: providerIDPrefix + id, Name: s.Name, State: states.Of(s.Status),
		Addresses: lifecycle.Addresses(internal, external), Type: s.ServerType.Name, Region: s.Location.Name,
	}}
}
