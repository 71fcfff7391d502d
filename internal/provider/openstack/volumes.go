package openstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const rootDevice = "root"

func disksOf(spec *v1beta1.OpenStackSpec) []v1beta1.OpenStackBlockDevice {
	if spec.RootVolume == nil {
		return spec.AdditionalBlockDevices
	}
	return append([]v1beta1.OpenStackBlockDevice{{Name: rootDevice, OpenStackVolume: *spec.RootVolume}}, spec.AdditionalBlockDevices...)
}

func isVolume(disk v1beta1.OpenStackBlockDevice) bool {
	return disk.Storage != v1beta1.OpenStackStorageLocal
}

// ensureVolumes creates the volumes itself. Nova could, but they would carry no tags, and no zone.
func (c *connection) ensureVolumes(ctx context.Context, ref cloud.Ref) (devices []servers.BlockDevice, ready bool, err error) {
	disks := disksOf(ref.Config.OpenStack)
	var existing []volumes.Volume
	if slices.ContainsFunc(disks, isVolume) {
		if c.volume == nil {
			return nil, false, cloud.Errorf(cloud.InvalidConfig, "the cloud has no block-storage service in the region %q", c.region)
		}
		if existing, err = c.ownVolumes(ctx, ref.Identity); err != nil {
			return nil, false, err
		}
	}
	ready = true
	for _, disk := range disks {
		device := servers.BlockDevice{BootIndex: -1, DeleteOnTermination: true, Tag: disk.Name}
		if disk.Name == rootDevice {
			device.BootIndex, device.Tag = 0, ""
		}
		if isVolume(disk) {
			device.SourceType, device.DestinationType = servers.SourceVolume, servers.DestinationVolume
			if device.UUID, err = c.ensureVolume(ctx, ref, disk, existing); err != nil {
				return nil, false, err
			}
			ready = ready && device.UUID != ""
		} else {
			device.SourceType, device.DestinationType, device.VolumeSize = servers.SourceBlank, servers.DestinationLocal, int(disk.Size.Value()>>30)
		}
		devices = append(devices, device)
	}
	return devices, ready, nil
}

// ensureVolume returns a volume's ID once it is available.
func (c *connection) ensureVolume(ctx context.Context, ref cloud.Ref, disk v1beta1.OpenStackBlockDevice, existing []volumes.Volume) (string, error) {
	name := ref.Name + "-" + disk.Name
	if i := slices.IndexFunc(existing, func(v volumes.Volume) bool { return v.Name == name }); i >= 0 {
		switch volume := existing[i]; volume.Status {
		case "available":
			return volume.ID, nil
		case "error":
			if err := c.deleteVolume(ctx, volume.ID); err != nil {
				return "", err
			}
			return "", cloud.Errorf(cloud.NoCapacity, "Cinder could not create the volume %s, which was removed; its back end may be full", name)
		case "error_deleting":
			return "", fmt.Errorf("the volume %s is in the state error_deleting; an administrator of the cloud has to reset it", volume.ID)
		}
		return "", nil
	}
	opts := volumes.CreateOpts{
		Name: name, Size: int(disk.Size.Value() >> 30), VolumeType: disk.Type, AvailabilityZone: disk.AvailabilityZone, Metadata: metadataOf(ref.Identity),
	}
	if disk.Name == rootDevice {
		image, err := c.findImage(ctx, ref.Config.OpenStack.Image)
		if err != nil {
			return "", err
		}
		opts.ImageID = image.ID
	}
	return "", explainCreate("creating the volume "+name, volumes.Create(ctx, c.volume, opts, nil).Err)
}

func (c *connection) ownVolumes(ctx context.Context, id cloud.Identity) ([]volumes.Volume, error) {
	opts := volumes.ListOpts{Metadata: map[string]string{cloud.TagKey: id.Key}}
	listed, err := all(ctx, "listing volumes", volumes.List(c.volume, opts), volumes.ExtractVolumes)
	// Cinder gives a volume that someone restores from a backup the original's metadata, and notes the backup there.
	return slices.DeleteFunc(listed, func(v volumes.Volume) bool { return !id.Owns(v.Metadata) || v.Metadata["src_backup_id"] != "" }), err
}

func (c *connection) deleteVolume(ctx context.Context, id string) error {
	return restapi.IgnoreNotFound(explain("deleting the volume "+id, volumes.Delete(ctx, c.volume, id, nil).ExtractErr()))
}

// deleteVolumes removes those that Nova did not: it deletes only what it had attached.
func (c *connection) deleteVolumes(ctx context.Context, ref cloud.Ref, survives func(serverID string) bool) (done bool, err error) {
	if c.volume == nil || (ref.Config != nil && !slices.ContainsFunc(disksOf(ref.Config.OpenStack), isVolume)) {
		return true, nil
	}
	own, err := c.ownVolumes(ctx, ref.Identity)
	if err != nil {
		return false, err
	}
	own = slices.DeleteFunc(own, func(v volumes.Volume) bool {
		return slices.ContainsFunc(v.Attachments, func(a volumes.Attachment) bool { return survives(a.ServerID) })
	})
	for _, volume := range own {
		switch volume.Status {
		case "creating", "downloading", "detaching", "deleting":
		default:
			// Cinder's error says what is in the way, such as an attachment or a snapshot.
			if err := c.deleteVolume(ctx, volume.ID); err != nil {
				return false, err
			}
		}
	}
	return len(own) == 0, nil
}
