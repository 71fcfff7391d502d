package openstack

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/tags"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Create creates volumes, ports and the floating IP before the server, so that a lack of any of
// them leaves no server, and one that exists needs nothing more.
func (c *connection) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	spec := ref.Config.OpenStack
	devices, ready, err := c.ensureVolumes(ctx, ref)
	if err != nil || !ready {
		return nil, err
	}
	opts := servers.CreateOpts{
		Name: ref.Name, AvailabilityZone: spec.AvailabilityZone, BlockDevice: devices,
		// The SDK encodes only what does not look like base64 already.
		UserData: base64.StdEncoding.AppendEncode(nil, boot.UserData),
		Metadata: metadataOf(ref.Identity), Tags: slices.Concat(spec.Tags, []string{installationTag(ref.Installation), keyTag(ref.Key)}),
	}
	maps.Copy(opts.Metadata, spec.Metadata)
	if spec.ConfigDrive {
		opts.ConfigDrive = &spec.ConfigDrive
	}
	flavor, err := c.flavor(ctx, spec.Flavor)
	if err != nil {
		return nil, err
	}
	opts.FlavorRef = flavor.ID
	if spec.RootVolume == nil {
		image, err := c.findImage(ctx, spec.Image)
		if err != nil {
			return nil, err
		}
		if opts.ImageRef = image.ID; len(devices) > 0 {
			root := servers.BlockDevice{SourceType: servers.SourceImage, DestinationType: servers.DestinationLocal, UUID: image.ID, DeleteOnTermination: true}
			opts.BlockDevice = slices.Insert(devices, 0, root)
		}
	}
	if opts.Networks, err = c.ensureNetworking(ctx, ref); err != nil {
		return nil, err
	}

	c.groups.RLock()
	defer c.groups.RUnlock()
	group, err := c.serverGroupID(ctx, ref)
	if err != nil {
		return nil, err
	}
	compute := *c.compute
	compute.Microversion = spec.ComputeAPIVersion
	created, err := servers.Create(ctx, &compute, keypairs.CreateOptsExt{CreateOptsBuilder: opts, KeyName: spec.KeyName}, servers.SchedulerHintOpts{Group: group}).Extract()
	if err != nil {
		return nil, explainCreate("creating the server", err)
	}
	return &server{Instance: cloud.Instance{
		ID: created.ID, ProviderID: providerIDPrefix + created.ID, Name: ref.Name, State: v1beta1.InstanceStarting,
		Type: flavor.Name, Region: c.region, Zone: spec.AvailabilityZone,
	}}, nil
}

// metadataOf keeps to Nova's and Cinder's 255 characters for a value.
func metadataOf(id cloud.Identity) map[string]string {
	metadata := id.Tags()
	for key, value := range metadata {
		metadata[key] = value[:min(len(value), 255)]
	}
	return metadata
}

// Tag writes the tags last, since they are what makes List calls show the server.
func (c *connection) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	if err := c.markNetworking(ctx, ref, s.ID); err != nil {
		return err
	}
	metadata := servers.MetadataOpts(metadataOf(ref.Identity))
	for key := range s.Native.Metadata {
		if _, kept := metadata[key]; !kept && slices.Contains(cloud.TagKeys(), key) {
			if err := servers.DeleteMetadatum(ctx, c.compute, s.ID, key).ExtractErr(); restapi.IgnoreNotFound(err) != nil {
				return explain("removing the server's metadata", err)
			}
		}
	}
	if len(metadata) > 0 {
		if _, err := servers.UpdateMetadata(ctx, c.compute, s.ID, metadata).Extract(); err != nil {
			return explain("setting the server's metadata", err)
		}
	}
	all := ownerTags(ref.Identity)
	if s.Native.Tags != nil {
		all = append(all, slices.DeleteFunc(*s.Native.Tags, func(tag string) bool { return strings.HasPrefix(tag, "remuda-") })...)
	}
	return explain("tagging the server", tags.ReplaceAll(ctx, c.compute, s.ID, tags.ReplaceAllOpts{Tags: all}).Err)
}

// Restart uses a hard reboot, which needs no help from a hung guest, and also starts a stopped server.
func (c *connection) Restart(ctx context.Context, s server) error {
	if strings.HasPrefix(s.Native.Status, "SHELVED") {
		return explain("unshelving the server", servers.Unshelve(ctx, c.compute, s.ID, servers.UnshelveOpts{}).ExtractErr())
	}
	return explain("rebooting the server", servers.Reboot(ctx, c.compute, s.ID, servers.RebootOpts{Type: servers.HardReboot}).ExtractErr())
}
