package vultr

import (
	"context"
	"encoding/base64"

	"github.com/vultr/govultr/v3"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	ctx, cause := restapi.CaptureError(ctx)
	r := requestOf(ref, boot)
	if !ref.Config.Vultr.PhysicalMachine {
		instance, _, err := c.api.Instance.Create(ctx, r)
		if err = restapi.Present(instance, err); err != nil {
			return nil, restapi.Creating("the instance", cause(err), createRules)
		}
		return convert(instance), nil
	}
	metal, _, err := c.api.BareMetalServer.Create(ctx, &govultr.BareMetalCreate{
		Label: r.Label, Hostname: r.Hostname, Region: r.Region, Plan: r.Plan, Tags: r.Tags, UserData: r.UserData, ActivationEmail: r.ActivationEmail,
		OsID: r.OsID, SnapshotID: r.SnapshotID, ImageID: r.ImageID, SSHKeyIDs: r.SSHKeys, EnableIPv6: r.EnableIPv6, ReservedIPv4: r.ReservedIPv4,
	})
	if err = restapi.Present(metal, err); err != nil {
		return nil, restapi.Creating("the bare-metal server", cause(err), createRules)
	}
	return convertPhysical(metal), nil
}

func requestOf(ref cloud.Ref, boot cloud.Boot) *govultr.InstanceCreateReq {
	spec := ref.Config.Vultr
	request := &govultr.InstanceCreateReq{
		Label: ref.Name, Hostname: ref.Name, Region: spec.Region, Plan: spec.Plan, Tags: tags.With(spec.Tags, ref.Identity),
		UserData: base64.StdEncoding.EncodeToString(boot.UserData), ActivationEmail: new(false), Backups: "disabled",
		SSHKeys: spec.SSHKeyIDs, EnableIPv6: &spec.EnableIPv6, AttachVPC: spec.VPCIDs, FirewallGroupID: spec.FirewallGroupID, ReservedIPv4: spec.ReservedIPv4,
	}
	if spec.EnableVPC {
		request.EnableVPC = &spec.EnableVPC
	}
	switch {
	case lifecycle.IsNumber(spec.Image):
		request.OsID = lifecycle.Number[int](spec.Image)
	case isUUID(spec.Image):
		request.SnapshotID = spec.Image
	default:
		request.ImageID = spec.Image
	}
	return request
}

func (c *connection) Tag(ctx context.Context, ref cloud.Ref, s server) (err error) {
	ctx, cause := restapi.CaptureError(ctx)
	if all := tags.With(s.Native.tags, ref.Identity); s.Native.physical {
		_, _, err = c.api.BareMetalServer.Update(ctx, s.ID, &govultr.BareMetalUpdate{Tags: all})
	} else {
		_, _, err = c.api.Instance.Update(ctx, s.ID, &govultr.InstanceUpdateReq{Tags: all})
	}
	return cause(err)
}

// controls are the calls that both sorts of server have.
type controls interface {
	Start(ctx context.Context, id string) error
	Reboot(ctx context.Context, id string) error
	Delete(ctx context.Context, id string) error
}

func (c *connection) controlsOf(s server) controls {
	if s.Native.physical {
		return c.api.BareMetalServer
	}
	return c.api.Instance
}

func (c *connection) Restart(ctx context.Context, s server) error {
	ctx, cause := restapi.CaptureError(ctx)
	if s.State == v1beta1.InstanceStopped {
		return cause(c.controlsOf(s).Start(ctx, s.ID))
	}
	return cause(c.controlsOf(s).Reboot(ctx, s.ID))
}
