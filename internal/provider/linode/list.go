package linode

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

var states = lifecycle.States[linodego.InstanceStatus]{
	v1beta1.InstanceStarting:    {linodego.InstanceProvisioning, linodego.InstanceBooting, linodego.InstanceRebuilding, linodego.InstanceRestoring},
	v1beta1.InstanceRunning:     {linodego.InstanceRunning, linodego.InstanceRebooting},
	v1beta1.InstanceStopped:     {linodego.InstanceOffline, "stopped"},
	v1beta1.InstanceTerminating: {linodego.InstanceDeleting},
}

// filter is an X-Filter header.
type filter struct {
	Tag      string `json:"tags,omitempty"`
	Label    string `json:"label,omitempty"`
	LinodeID int    `json:"linode_id,omitempty"`
	OrderBy  string `json:"+order_by,omitempty"`
}

func pages[T any](ctx context.Context, by filter, list func(context.Context, *linodego.ListOptions) ([]T, error)) func(int) (restapi.Page[T], error) {
	ctx, cause := restapi.CaptureError(ctx)
	header, _ := json.Marshal(by) // strings and numbers always encode
	return func(number int) (restapi.Page[T], error) {
		opts := &linodego.ListOptions{PageOptions: &linodego.PageOptions{Page: number}, PageSize: 500, Filter: string(header)}
		items, err := list(ctx, opts)
		return restapi.Page[T]{Items: items, Total: opts.Results, More: number < opts.Pages}, cause(err)
	}
}

func (c *connection) List(ctx context.Context, of cloud.Filter) ([]cloud.Instance, error) {
	found, err := c.matching(ctx, filter{Tag: tags.Tag(cloud.TagInstallation, of.Installation)})
	return lifecycle.Instances(found, of), err
}

func (c *connection) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	return c.matching(ctx, filter{Tag: tags.Tag(cloud.TagKey, id.Key)})
}

func (c *connection) matching(ctx context.Context, by filter) ([]server, error) {
	by.OrderBy = "id"
	listed, err := restapi.AllPages(func(i linodego.Instance) int { return i.ID }, pages(ctx, by, c.api.ListInstances))
	if err != nil {
		return nil, err
	}
	return c.withVPCAddresses(ctx, listed)
}

func (c *connection) Get(ctx context.Context, id string) (*server, error) {
	watched, cause := restapi.CaptureError(ctx)
	instance, err := c.api.GetInstance(watched, lifecycle.Number[int](id))
	if err != nil {
		return nil, restapi.IgnoreNotFound(cause(err))
	}
	found, err := c.withVPCAddresses(ctx, []linodego.Instance{*instance})
	if err != nil {
		return nil, err
	}
	return &found[0], nil
}

// withVPCAddresses adds what an instance's own record leaves out, from one more List call.
func (c *connection) withVPCAddresses(ctx context.Context, instances []linodego.Instance) (servers []server, _ error) {
	inVPC := map[int][]string{}
	if slices.ContainsFunc(instances, func(i linodego.Instance) bool { return states.Of(i.Status) != v1beta1.InstanceStarting }) {
		var by filter
		if len(instances) == 1 {
			by.LinodeID = instances[0].ID
		}
		type key struct {
			nic     int
			address string
		}
		ips, err := restapi.AllPages(func(ip linodego.VPCIP) key { return key{ip.InterfaceID, addressOf(ip)} }, pages(ctx, by, c.api.ListAllVPCIPAddresses))
		if err != nil {
			return nil, err
		}
		for _, ip := range ips {
			inVPC[ip.LinodeID] = append(inVPC[ip.LinodeID], addressOf(ip))
		}
	}
	for _, instance := range instances {
		servers = append(servers, convert(instance, inVPC[instance.ID]))
	}
	return servers, nil
}

// addressOf returns "" for a range.
func addressOf(ip linodego.VPCIP) string {
	if ip.Address == nil {
		return ""
	}
	return *ip.Address
}

func convert(i linodego.Instance, internal []string) server {
	var external []string
	for _, ip := range i.IPv4 {
		if ip.IsPrivate() {
			internal = append(internal, ip.String())
		} else {
			external = append(external, ip.String())
		}
	}
	if slaac, err := netip.ParsePrefix(i.IPv6); err == nil {
		external = append(external, slaac.Addr().String())
	}
	id := strconv.Itoa(i.ID)
	return server{Native: i, Instance: cloud.Instance{
		Identity: tags.Identity(i.Tags), ID: id, ProviderID: providerIDPrefix + id, Name: nameOf(i.Label), State: states.Of(i.Status),
		Addresses: lifecycle.Addresses(internal, external), Type: i.Type, Region: i.Region,
	}}
}

// labelOf avoids two dashes in a row, which a label may not have, and the name of a Machine from v0.1.0 may. No name
// has an underscore, so labels stay distinct.
func labelOf(name string) string { return strings.ReplaceAll(name, "--", "-_") }
func nameOf(label string) string { return strings.ReplaceAll(label, "-_", "--") }
