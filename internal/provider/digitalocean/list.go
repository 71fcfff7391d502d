package digitalocean

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/digitalocean/godo"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var states = lifecycle.States[string]{v1beta1.InstanceStarting: {"new"}, v1beta1.InstanceRunning: {"active"}, v1beta1.InstanceStopped: {"off"}}

func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	found, err := c.tagged(ctx, tags.Tag(cloud.TagInstallation, filter.Installation))
	return lifecycle.Instances(found, filter), err
}

func (c *connection) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	return c.tagged(ctx, tags.Tag(cloud.TagKey, id.Key))
}

// tagged also returns all GPU Droplets. List calls leave those out unless asked for them, and then take no tag.
func (c *connection) tagged(ctx context.Context, tag string) ([]server, error) {
	found, err := lifecycle.AllPages(convert, pages(ctx, func(ctx context.Context, opts *godo.ListOptions) ([]godo.Droplet, *godo.Response, error) {
		return c.api.Droplets.ListByTag(ctx, tag, opts)
	}))
	if err != nil {
		return nil, err
	}
	withGPUs, err := lifecycle.AllPages(convert, pages(ctx, c.api.Droplets.ListWithGPUs))
	if err != nil {
		return nil, err
	}
	for _, gpu := range withGPUs {
		if !slices.ContainsFunc(found, func(s server) bool { return s.ID == gpu.ID }) {
			found = append(found, gpu)
		}
	}
	return found, nil
}

func pages[T any](ctx context.Context, list func(context.Context, *godo.ListOptions) ([]T, *godo.Response, error)) func(int) (restapi.Page[T], error) {
	return func(number int) (page restapi.Page[T], _ error) {
		items, response, err := list(ctx, &godo.ListOptions{Page: number, PerPage: 200})
		if err != nil {
			return page, err
		} else if response.Meta == nil {
			return page, errors.New("the answer is not a page of a list")
		}
		return restapi.Page[T]{Items: items, Total: response.Meta.Total, More: response.Links != nil && !response.Links.IsLastPage()}, nil
	}
}

func (c *connection) Get(ctx context.Context, id string) (*server, error) {
	droplet, _, err := c.api.Droplets.Get(ctx, lifecycle.Number[int](id))
	if err = restapi.Present(droplet, err); err != nil {
		return nil, restapi.IgnoreNotFound(err)
	}
	return new(convert(*droplet)), nil
}

func convert(d godo.Droplet) server {
	id, byType := strconv.Itoa(d.ID), map[string][]string{}
	if d.Networks != nil {
		for _, network := range d.Networks.V4 {
			byType[network.Type] = append(byType[network.Type], network.IPAddress)
		}
		for _, network := range d.Networks.V6 {
			byType[network.Type] = append(byType[network.Type], network.IPAddress)
		}
	}
	converted := server{Native: d, Instance: cloud.Instance{
		Identity: tags.Identity(d.Tags), ID: id, ProviderID: providerIDPrefix + id, Name: d.Name, State: states.Of(d.Status),
		Addresses: lifecycle.Addresses(byType["private"], byType["public"]), Type: d.SizeSlug,
	}}
	if d.Region != nil {
		converted.Region = d.Region.Slug
	}
	return converted
}
