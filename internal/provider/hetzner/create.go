package hetzner

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec := ref.Config.Hetzner
	opts := hcloud.ServerCreateOpts{
		Name: ref.Name, ServerType: &hcloud.ServerType{Name: spec.ServerType}, Image: &hcloud.Image{Name: spec.Image},
		UserData: string(boot.UserData), Labels: labelsWith(spec.Labels, ref.Identity),
		PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: *spec.AssignPublicIPv4, EnableIPv6: *spec.AssignPublicIPv6},
	}
	if lifecycle.IsNumber(spec.Image) {
		opts.Image = &hcloud.Image{ID: lifecycle.Number[int64](spec.Image)}
	}
	if spec.Location != "" {
		opts.Location = &hcloud.Location{Name: spec.Location}
	}
	err := c.resolveNames(ctx, spec, &opts)
	if err != nil {
		return nil, err
	}
	if spec.PlacementGroupPrefix != "" {
		c.groups.Lock()
		defer c.groups.Unlock()
		if opts.PlacementGroup, err = c.groupWithCapacity(ctx, ref); err != nil {
			return nil, err
		}
	}
	result, _, err := c.api.Server.Create(ctx, opts)
	if restapi.Rejected(err, string(hcloud.ErrorCodeUniquenessError)) {
		return c.namesake(ctx, ref)
	} else if err != nil {
		return nil, restapi.Creating("the server", err, createRules)
	}
	created := convert(result.Server)
	created.Task = strconv.FormatInt(result.Action.ID, 10)
	return &created, nil
}

// namesake returns the server that an earlier create created, or nil while List calls do not show it.
func (c *connection) namesake(ctx context.Context, ref cloud.Ref) (*server, error) {
	s, _, err := c.api.Server.GetByName(ctx, ref.Name)
	if err != nil || s == nil {
		return nil, err
	}
	return lifecycle.Namesake(ref, convert(s))
}

func (c *connection) resolveNames(ctx context.Context, spec *v1beta1.HetznerSpec, opts *hcloud.ServerCreateOpts) (err error) {
	if opts.Networks, err = resolve(ctx, "network", c.api.Network.Get, spec.Networks...); err != nil {
		return err
	}
	firewalls, err := resolve(ctx, "firewall", c.api.Firewall.Get, spec.Firewalls...)
	if err != nil {
		return err
	}
	for _, firewall := range firewalls {
		opts.Firewalls = append(opts.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *firewall})
	}
	if len(spec.SSHKeys) > 0 {
		opts.SSHKeys, err = resolve(ctx, "SSH key", c.api.SSHKey.Get, spec.SSHKeys...)
		return err
	}
	id, err := c.noLoginKey(ctx)
	opts.SSHKeys = []*hcloud.SSHKey{{ID: id}}
	return err
}

func (c *connection) noLoginKey(ctx context.Context) (int64, error) {
	idOf := func(key *hcloud.SSHKey, _ *hcloud.Response, err error) (int64, error) {
		if err != nil || key == nil {
			return 0, err
		}
		return key.ID, nil
	}
	return c.noLogin.ID(
		func() (int64, error) { return idOf(c.api.SSHKey.GetByName(ctx, restapi.NoLoginKeyName)) },
		func(public string) (int64, error) {
			return idOf(c.api.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: restapi.NoLoginKeyName, PublicKey: public}))
		})
}

// resolve looks up names or IDs.
func resolve[T any](ctx context.Context, what string, get func(context.Context, string) (*T, *hcloud.Response, error), names ...string) ([]*T, error) {
	var all []*T
	for _, name := range names {
		found, _, err := get(ctx, name)
		if restapi.IgnoreNotFound(err) != nil {
			return nil, err
		} else if found == nil {
			return nil, cloud.Errorf(cloud.InvalidConfig, "the project has no %s %s", what, name)
		}
		all = append(all, found)
	}
	return all, nil
}

// labelsWith returns labels in which the identity has replaced any earlier one.
func labelsWith(others map[string]string, id cloud.Identity) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, others)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "remuda-") })
	for key, value := range id.Tags() {
		labels[key] = lifecycle.Fit(value, 63)
	}
	return labels
}

func (c *connection) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	_, _, err := c.api.Server.Update(ctx, s.Native, hcloud.ServerUpdateOpts{Labels: labelsWith(s.Native.Labels, ref.Identity)})
	return err
}

// Restart cuts the power, since Hetzner's reboot is an ACPI request that a hung guest ignores.
func (c *connection) Restart(ctx context.Context, s server) error {
	restart := c.api.Server.Reset
	if s.State == v1beta1.InstanceStopped {
		restart = c.api.Server.Poweron
	}
	_, _, err := restart(ctx, s.Native)
	return err
}
