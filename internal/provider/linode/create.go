package linode

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	if err := c.checkDelivery(ctx, ref.Config.Linode, boot); err != nil {
		return nil, err
	}
	watched, cause := restapi.CaptureError(ctx)
	instance, err := c.api.CreateInstance(watched, optionsOf(ref, boot))
	if err = cause(err); restapi.Rejected(err, labelTaken) {
		found, err := c.matching(ctx, filter{Label: labelOf(ref.Name)})
		if err != nil || len(found) == 0 {
			return nil, err
		}
		return lifecycle.Namesake(ref, found[0])
	} else if err != nil {
		return nil, restapi.Creating("the Linode", err, createRules)
	}
	return new(convert(*instance, nil)), nil
}

// checkDelivery rejects a machine that would start, and cost money, without ever reading its user data.
func (c *connection) checkDelivery(ctx context.Context, spec *v1beta1.LinodeSpec, boot cloud.Boot) error {
	if boot.Format != cloud.CloudInit {
		return cloud.Errorf(cloud.InvalidConfig, "Linode's images read only cloud-init; choose another os.profile")
	}
	ctx, cause := restapi.CaptureError(ctx)
	region, err := c.api.GetRegion(ctx, spec.Region)
	if err != nil {
		return invalidIfMissing(cause(err), "region", spec.Region)
	}
	if !slices.Contains(region.Capabilities, "Metadata") {
		return cloud.Errorf(cloud.InvalidConfig, "the region %s has no Metadata service to deliver user data", spec.Region)
	}
	image, err := c.api.GetImage(ctx, spec.Image)
	if err != nil {
		return invalidIfMissing(cause(err), "image", spec.Image)
	}
	if !slices.Contains(image.Capabilities, "cloud-init") {
		return cloud.Errorf(cloud.InvalidConfig, "the image %s is not marked as having cloud-init", spec.Image)
	}
	return nil
}

func optionsOf(ref cloud.Ref, boot cloud.Boot) linodego.InstanceCreateOptions {
	spec := ref.Config.Linode
	opts := linodego.InstanceCreateOptions{
		Label: labelOf(ref.Name), Region: spec.Region, Type: spec.Type, Image: spec.Image, Tags: tags.With(spec.Tags, ref.Identity),
		// Deploying an image takes a password. Nobody learns this one.
		RootPass: rand.Text() + "-" + strings.ToLower(rand.Text()), AuthorizedKeys: spec.AuthorizedKeys,
		PrivateIP: spec.PrivateIP, FirewallID: int(spec.FirewallID), BackupsEnabled: spec.Backups,
		Metadata: &linodego.InstanceMetadataOptions{UserData: base64.StdEncoding.EncodeToString(boot.UserData)},
		// The kubelet does not start with swap, of which Linode creates a disk by default.
		SwapSize: new(0),
		// New accounts default to the newer sort of interface, of which a Linode gets none unless they are listed.
		InterfaceGeneration: linodego.GenerationLegacyConfig,
	}
	for _, nic := range spec.Interfaces {
		created := linodego.InstanceConfigInterfaceCreateOptions{
			Purpose: linodego.ConfigInterfacePurpose(strings.ToLower(string(nic.Purpose))), Label: nic.Label, IPAMAddress: nic.IPAMAddress,
		}
		if nic.SubnetID != 0 {
			created.SubnetID = new(int(nic.SubnetID))
		}
		if nic.PublicNAT {
			created.IPv4 = &linodego.VPCIPv4{NAT1To1: new("any")}
		}
		opts.Interfaces = append(opts.Interfaces, created)
	}
	if spec.PlacementGroupID != 0 {
		opts.PlacementGroup = &linodego.InstanceCreatePlacementGroupOptions{ID: int(spec.PlacementGroupID)}
	}
	if encrypt := spec.DiskEncryption; encrypt != nil {
		if opts.DiskEncryption = linodego.InstanceDiskEncryptionDisabled; *encrypt {
			opts.DiskEncryption = linodego.InstanceDiskEncryptionEnabled
		}
	}
	return opts
}

func (c *connection) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	ctx, cause := restapi.CaptureError(ctx)
	_, err := c.api.UpdateInstance(ctx, s.Native.ID, linodego.InstanceUpdateOptions{Tags: new(tags.With(s.Native.Tags, ref.Identity))})
	return cause(err)
}

// Restart boots the configuration profile that was booted last.
func (c *connection) Restart(ctx context.Context, s server) error {
	ctx, cause := restapi.CaptureError(ctx)
	if s.State == v1beta1.InstanceStopped {
		return cause(c.api.BootInstance(ctx, s.Native.ID, 0))
	}
	return cause(c.api.RebootInstance(ctx, s.Native.ID, 0))
}
