package vultr

import (
	"context"
	"errors"
	"net/http"

	"github.com/vultr/govultr/v3"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// all reads every page of a list, or none.
func all[T any](ctx context.Context, tag string, list func(context.Context, *govultr.ListOptions) ([]T, *govultr.Meta, *http.Response, error)) ([]T, error) {
	ctx, cause := restapi.CaptureError(ctx)
	var items []T
	for opts := (&govultr.ListOptions{PerPage: 500, Tag: tag}); ; {
		page, meta, _, err := list(ctx, opts)
		if err != nil {
			return nil, cause(err)
		} else if meta == nil {
			return nil, errors.New("the answer is not a page of a list")
		}
		if items = append(items, page...); meta.Links == nil || meta.Links.Next == "" {
			return items, nil
		}
		opts.Cursor = meta.Links.Next
	}
}

func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	found, err := c.tagged(ctx, tags.Tag(cloud.TagInstallation, filter.Installation))
	return lifecycle.Instances(found, filter), err
}

func (c *connection) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	return c.tagged(ctx, tags.Tag(cloud.TagKey, id.Key))
}

// tagged also returns all bare-metal servers, whose List call has no filter.
func (c *connection) tagged(ctx context.Context, tag string) (found []server, _ error) {
	instances, err := all(ctx, tag, c.api.Instance.List)
	if err != nil {
		return nil, err
	}
	physical, err := all(ctx, "", c.api.BareMetalServer.List)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		found = append(found, *convert(&instance))
	}
	for _, metal := range physical {
		found = append(found, *convertPhysical(&metal))
	}
	return found, nil
}

// Get tries both sorts, since a providerID does not say which it is.
func (c *connection) Get(ctx context.Context, id string) (*server, error) {
	ctx, cause := restapi.CaptureError(ctx)
	instance, _, err := c.api.Instance.Get(ctx, id)
	if err = restapi.Present(instance, err); err == nil {
		return convert(instance), nil
	} else if !restapi.NotFound(cause(err)) {
		return nil, cause(err)
	}
	metal, _, err := c.api.BareMetalServer.Get(ctx, id)
	if err = restapi.Present(metal, err); err != nil {
		// vultr/terraform-provider-vultr, vultr/resource_vultr_bare_metal_server.go, knows an unknown ID by these words, whatever the status.
		if rejection, ok := errors.AsType[*restapi.StatusError](cause(err)); ok && rejection.Status < http.StatusInternalServerError && restapi.ContainsAny(rejection.Message, "invalid server") {
			return nil, nil
		}
		return nil, restapi.IgnoreNotFound(cause(err))
	}
	return convertPhysical(metal), nil
}

func convert(i *govultr.Instance) *server {
	internal := []string{i.InternalIP}
	for _, vpc := range i.VPCs {
		// In spite of its name, this is the instance's own address.
		internal = append(internal, vpc.Subnet)
	}
	return &server{Native: machine{tags: i.Tags}, Instance: cloud.Instance{
		Identity: tags.Identity(i.Tags), ID: i.ID, ProviderID: providerIDPrefix + i.ID, Name: i.Label, State: stateOf(i),
		Addresses: lifecycle.Addresses(internal, []string{i.MainIP, i.V6MainIP}), Type: i.Plan, Region: i.Region,
	}}
}

func convertPhysical(m *govultr.BareMetalServer) *server {
	converted := convert(&govultr.Instance{
		ID: m.ID, Label: m.Label, Tags: m.Tags, Status: m.Status, PowerStatus: m.PowerStatus,
		MainIP: m.MainIP, V6MainIP: m.V6MainIP, VPCs: m.VPC, Plan: m.Plan, Region: m.Region,
	})
	converted.Native.physical = true
	return converted
}

func stateOf(i *govultr.Instance) v1beta1.InstanceState {
	stopped := i.PowerStatus == "stopped"
	switch {
	// A new instance is active, but stopped and locked, while its disk is written.
	case i.Status == "pending", i.Status == "active" && stopped && (i.ServerStatus == "locked" || i.ServerStatus == "installingbooting"):
		return v1beta1.InstanceStarting
	case i.Status != "active":
		return v1beta1.InstanceUnknown
	case stopped:
		return v1beta1.InstanceStopped
	}
	return v1beta1.InstanceRunning
}
