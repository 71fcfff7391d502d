package hetzner

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	groupSize = 10
	// prefixLabel contains the placementGroupPrefix for which a group was created.
	prefixLabel = "remuda-placement"
)

func (c *connection) ownGroups(ctx context.Context, installation string) ([]*hcloud.PlacementGroup, error) {
	opts := hcloud.ListOpts{PerPage: pageSize, LabelSelector: cloud.TagInstallation + "=" + installation}
	return c.api.PlacementGroup.AllWithOpts(ctx, hcloud.PlacementGroupListOpts{ListOpts: opts})
}

// groupWithCapacity needs the groups lock.
func (c *connection) groupWithCapacity(ctx context.Context, ref cloud.Ref) (*hcloud.PlacementGroup, error) {
	prefix := ref.Config.Hetzner.PlacementGroupPrefix
	groups, err := c.ownGroups(ctx, ref.Installation)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if group.Labels[prefixLabel] == prefix && len(group.Servers) < groupSize {
			return group, nil
		}
	}
	result, _, err := c.api.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{
		Name: prefix + "-" + rand.String(8), Type: hcloud.PlacementGroupTypeSpread,
		Labels: map[string]string{cloud.TagInstallation: ref.Installation, prefixLabel: prefix},
	})
	return result.PlacementGroup, restapi.Creating("a placement group", err, createRules)
}

// deleteUnusedGroups goes by the servers that exist, since a group may still list one that has been deleted.
func (c *connection) deleteUnusedGroups(ctx context.Context, installation string) error {
	c.groups.Lock()
	defer c.groups.Unlock()
	groups, err := c.ownGroups(ctx, installation)
	if err != nil {
		return err
	}
	// One listing saves a read for each group.
	var listed []server
	if len(groups) > 1 {
		if listed, err = c.labelled(ctx, cloud.TagInstallation+"="+installation); err != nil {
			return err
		}
	}
	for _, group := range groups {
		used := slices.ContainsFunc(listed, func(s server) bool { return slices.Contains(group.Servers, s.Native.ID) })
		if used || group.Labels[cloud.TagInstallation] != installation {
			continue
		}
		if err := c.deleteIfUnused(ctx, group); err != nil {
			return fmt.Errorf("deleting the placement group %s: %w", group.Name, err)
		}
	}
	return nil
}

func (c *connection) deleteIfUnused(ctx context.Context, group *hcloud.PlacementGroup) error {
	for _, id := range group.Servers {
		if member, err := c.Get(ctx, strconv.FormatInt(id, 10)); err != nil || member != nil {
			return err
		}
	}
	_, err := c.api.PlacementGroup.Delete(ctx, group)
	return restapi.IgnoreNotFound(err)
}
