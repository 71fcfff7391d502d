package openstack

import (
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// groupPrefix starts the names of the groups that an installation owns, since groups take no tags.
func groupPrefix(id cloud.Identity) string { return "remuda-" + id.Installation + "-" }

func (c *connection) serverGroups(ctx context.Context) ([]servergroups.ServerGroup, error) {
	return all(ctx, "listing server groups", servergroups.List(c.compute, nil), servergroups.ExtractServerGroups)
}

// serverGroupID returns "" if the config names no group.
func (c *connection) serverGroupID(ctx context.Context, ref cloud.Ref) (string, error) {
	spec := ref.Config.OpenStack.ServerGroup
	if spec == nil {
		return "", nil
	}
	name := spec.Name
	if spec.Policy != "" {
		c.newGroup.Lock()
		defer c.newGroup.Unlock()
		name = groupPrefix(ref.Identity) + name
	}
	listed, err := c.serverGroups(ctx)
	listed = slices.DeleteFunc(listed, func(g servergroups.ServerGroup) bool {
		return (g.Name != name && g.ID != name) || (spec.Policy != "" && !slices.Contains(g.Policies, string(spec.Policy)))
	})
	if err != nil || spec.Policy == "" {
		group, err := one("server group "+name, listed, err)
		return group.ID, err
	}
	if len(listed) > 0 {
		return listed[0].ID, nil
	}
	group, err := servergroups.Create(ctx, c.compute, servergroups.CreateOpts{Name: name, Policies: []string{string(spec.Policy)}}).Extract()
	if err = restapi.Present(group, err); err != nil {
		return "", explainCreate("creating the server group", err)
	}
	return group.ID, nil
}

func (c *connection) deleteServerGroups(ctx context.Context, ref cloud.Ref) error {
	if ref.Config != nil && (ref.Config.OpenStack.ServerGroup == nil || ref.Config.OpenStack.ServerGroup.Policy == "") {
		return nil
	}
	c.groups.Lock()
	defer c.groups.Unlock()
	listed, err := c.serverGroups(ctx)
	for _, group := range listed {
		if err == nil && strings.HasPrefix(group.Name, groupPrefix(ref.Identity)) {
			err = c.deleteIfUnused(ctx, group)
		}
	}
	return err
}

// deleteIfUnused reads the members, because a group lists a server for a moment after Nova calls it DELETED.
func (c *connection) deleteIfUnused(ctx context.Context, group servergroups.ServerGroup) error {
	for _, id := range group.Members {
		if member, err := c.Get(ctx, id); err != nil || member != nil {
			return err
		}
	}
	return restapi.IgnoreNotFound(explain("deleting the server group", servergroups.Delete(ctx, c.compute, group.ID).ExtractErr()))
}
