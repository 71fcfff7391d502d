package baremetal

import (
	"context"
	"fmt"

	"github.com/stmcginnis/gofish/redfish"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	host, err := c.claims.Find(ctx, ref)
	if host == nil {
		return cloud.Progress{Done: err == nil}, err
	}
	if host.Spec.Redfish != nil {
		if idle, err := c.stop(ctx, host, ref); err != nil {
			return cloud.Progress{}, fmt.Errorf("%w; to free it as it is, remove its spec.redfish", hostError(host, err))
		} else if !idle {
			return cloud.Wait(pollInterval, ""), nil
		}
	}
	err = c.claims.Hosts.SetClaim(ctx, host, nil)
	return cloud.Progress{Done: err == nil}, err
}

// stop takes the next step towards a host that is off, with empty drives, and reports whether it is there.
func (c *connection) stop(ctx context.Context, host *v1beta1.Host, ref cloud.Ref) (bool, error) {
	server, err := c.server(ctx, host)
	if err != nil {
		return false, err
	}
	seed := c.seedOf(host, ref, server)
	switch {
	case server.PowerState == redfish.OffPowerState:
	case !host.Status.Claim.Started && !holds(server.seedDrive, seed.url):
		return true, seed.remove(ctx) // someone else powered it on
	case server.PowerState == redfish.PoweringOffPowerState:
		return false, nil
	default:
		return false, server.Reset(redfish.ForceOffResetType)
	}

	// An override that was never used would boot whatever is inserted next.
	if server.Boot.BootSourceOverrideEnabled == redfish.OnceBootSourceOverrideEnabled {
		return false, server.SetBoot(redfish.Boot{BootSourceOverrideEnabled: redfish.DisabledBootSourceOverrideEnabled})
	}
	for _, drive := range []*redfish.VirtualMedia{server.imageDrive, server.seedDrive} {
		if drive.Inserted {
			return false, eject(drive)
		}
	}
	return true, seed.remove(ctx)
}

func (c *connection) Reboot(ctx context.Context, ref cloud.Ref) error {
	host, err := c.claims.Find(ctx, ref)
	if err != nil {
		return err
	} else if host == nil {
		return cloud.Errorf(cloud.Gone, "the Machine has claimed no Host")
	}
	system, err := c.system(ctx, host)
	switch {
	case err != nil:
	case system.PowerState == redfish.OffPowerState:
		err = system.Reset(redfish.OnResetType)
	default:
		err = system.Reset(redfish.ForceRestartResetType)
	}
	return hostError(host, err)
}
