package hetzner

import (
	"context"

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

func (c *connection) deleteEmptyGroups(ctx context.Context, installation string) error {
	c.groups.Lock()
	defer c.groups.Unlock()
	groups, err := c.ownGroups(ctx, installation)
	if err != nil {
		return err
	}
	for _, group := range groups {
		if len(group.Servers) > 0 || group.Labels[cloud.TagInstallation] != installation {
			continue
		}
		if _, err := c.api.PlacementGroup.Delete(ctx, group); restapi.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
