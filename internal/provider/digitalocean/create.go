package digitalocean

import (
	"context"
	"slices"
	"strconv"

	"github.com/digitalocean/godo"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec := ref.Config.DigitalOcean
	keys, err := c.sshKeys(ctx, spec.SSHKeys)
	if err != nil {
		return nil, err
	}
	request := &godo.DropletCreateRequest{
		Name: ref.Name, Region: spec.Region, Size: spec.Size, Image: godo.DropletCreateImage{Slug: spec.Image}, VPCUUID: spec.VPCID, SSHKeys: keys,
		IPv6: spec.IPv6, Backups: spec.Backups, Monitoring: spec.Monitoring, UserData: string(boot.UserData), Tags: tags.With(spec.Tags, ref.Identity),
	}
	if lifecycle.IsNumber(spec.Image) {
		request.Image = godo.DropletCreateImage{ID: lifecycle.Number[int](spec.Image)}
	}
	for _, id := range spec.VolumeIDs {
		request.Volumes = append(request.Volumes, godo.DropletCreateVolume{ID: id})
	}
	droplet, response, err := c.api.Droplets.Create(ctx, request)
	if err = restapi.Present(droplet, err); err != nil {
		return nil, restapi.Creating("the Droplet", err, createRules)
	}
	created := convert(*droplet)
	if response.Links != nil && len(response.Links.Actions) > 0 {
		created.Task = strconv.Itoa(response.Links.Actions[0].ID)
	}
	return &created, nil
}

func (c *connection) sshKeys(ctx context.Context, given []string) (keys []godo.DropletCreateSSHKey, _ error) {
	for _, key := range given {
		if lifecycle.IsNumber(key) {
			keys = append(keys, godo.DropletCreateSSHKey{ID: lifecycle.Number[int](key)})
		} else {
			keys = append(keys, godo.DropletCreateSSHKey{Fingerprint: key})
		}
	}
	if len(keys) > 0 {
		return keys, nil
	}
	id, err := c.noLogin.ID(func() (int64, error) {
		all, err := restapi.AllPages(func(key godo.Key) int { return key.ID }, pages(ctx, c.api.Keys.List))
		if i := slices.IndexFunc(all, func(key godo.Key) bool { return key.Name == restapi.NoLoginKeyName }); i >= 0 {
			return int64(all[i].ID), nil
		}
		return 0, err
	}, func(public string) (int64, error) {
		key, _, err := c.api.Keys.Create(ctx, &godo.KeyCreateRequest{Name: restapi.NoLoginKeyName, PublicKey: public})
		if err = restapi.Present(key, err); err != nil {
			return 0, err
		}
		return int64(key.ID), nil
	})
	return []godo.DropletCreateSSHKey{{ID: int(id)}}, err
}

// Tag creates each tag before it applies it. Only the call that creates a Droplet does both.
func (c *connection) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	droplet := []godo.Resource{{ID: s.ID, Type: godo.DropletResourceType}}
	have, want := s.Native.Tags, tags.With(s.Native.Tags, ref.Identity)
	for _, tag := range restapi.Where(want, func(tag string) bool { return !slices.Contains(have, tag) }) {
		if _, _, err := c.api.Tags.Create(ctx, &godo.TagCreateRequest{Name: tag}); err != nil {
			return err
		}
		if _, err := c.api.Tags.TagResources(ctx, tag, &godo.TagResourcesRequest{Resources: droplet}); err != nil {
			return err
		}
	}
	for _, tag := range restapi.Where(have, func(tag string) bool { return !slices.Contains(want, tag) }) {
		if _, err := c.api.Tags.UntagResources(ctx, tag, &godo.UntagResourcesRequest{Resources: droplet}); err != nil {
			return err
		}
	}
	return nil
}

// Restart cycles the power, which needs no help from a hung guest.
func (c *connection) Restart(ctx context.Context, s server) (err error) {
	if s.State == v1beta1.InstanceStopped {
		_, _, err = c.api.DropletActions.PowerOn(ctx, s.Native.ID)
	} else {
		_, _, err = c.api.DropletActions.PowerCycle(ctx, s.Native.ID)
	}
	return err
}
