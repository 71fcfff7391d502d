package baremetal

import (
	"context"
	"errors"
	"regexp"

	"github.com/stmcginnis/gofish/redfish"

	"github.com/remuda-io/remuda/internal/provider/internal/nocloud"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// errRunning keeps an installer away from a server that is in use, whatever the Host's claim says.
var errRunning = errors.New("it is powered on, and Remuda installs only a host that is off; power it off if its disks may be erased")

// ubuntuInstaller matches the names under which Ubuntu publishes its installers. They run cloud-init themselves, says
// Subiquity's manual. Only the name can be checked, since only the host's controller reads the image.
var ubuntuInstaller = regexp.MustCompile(`/(ubuntu-[0-9.]+(-beta)?|[a-z]+)-(live-server|desktop)-(amd64|arm64)(\+largemem)?\.iso($|\?)`)

func (c *connection) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	spec := ref.Config.BareMetal
	if boot.Format != cloud.CloudInit {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "a bare-metal host takes only cloud-init user data")
	}
	if ubuntuInstaller.MatchString(spec.Image) {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "provider.bareMetal.image is named as Ubuntu's own installer, which would run the user data in memory "+
			"and install nothing; use an installer that does not run cloud-init")
	}
	host, err := c.claims.Acquire(ctx, ref, spec.HostSelector, func(host *v1beta1.Host) error {
		server, err := c.server(ctx, host)
		switch {
		case err != nil:
			return cause(err)
		case server.PowerState != redfish.OffPowerState:
			return errRunning
		}
		return cause(server.checkBootsVirtualMedia())
	})
	if err != nil {
		return cloud.Progress{}, err
	}
	var resume string
	if !host.Status.Claim.Started {
		if resume, err = c.start(ctx, host, ref, boot); err != nil {
			return cloud.Progress{}, hostError(host, err)
		}
	}
	return cloud.Progress{Done: host.Status.Claim.Started, RetryAfter: pollInterval, Resume: resume, Instance: new(c.claims.Instance(host, v1beta1.InstanceRunning))}, nil
}

// powerLag is a resume token that loses a character with each step. Until it is used up, a controller that shows
// the power as off may yet obey the last request to turn it on.
const powerLag = "......"

// start takes the next step, which it tells from the drives and the power. It returns a resume token.
func (c *connection) start(ctx context.Context, host *v1beta1.Host, ref cloud.Ref, boot cloud.Boot) (string, error) {
	server, err := c.server(ctx, host)
	if err != nil {
		return "", err
	}
	image, seed := ref.Config.BareMetal.Image, c.seedOf(host, ref, server)
	loaded := holds(server.seedDrive, seed.url)
	switch {
	case server.PowerState == redfish.OffPowerState && ref.Resume != "":
		return ref.Resume[1:], nil
	case server.PowerState == redfish.OffPowerState:
	case !loaded:
		return "", errRunning
	case server.PowerState == redfish.OnPowerState:
		return "", c.claims.MarkStarted(ctx, host)
	default:
		return "", nil
	}

	// The claim may be older than the firmware, or than this check.
	if err := server.checkBootsVirtualMedia(); err != nil {
		return "", err
	}
	volume, err := nocloud.Seed(ref.Name, boot.UserData, nil)
	if err == nil {
		err = seed.upload(ctx, volume)
	}
	if err != nil {
		return "", err
	}
	if !loaded || !holds(server.imageDrive, image) {
		if err := load(server.imageDrive, image); err != nil {
			return "", err
		}
		return "", load(server.seedDrive, seed.url)
	}
	once := redfish.Boot{BootSourceOverrideEnabled: redfish.OnceBootSourceOverrideEnabled, BootSourceOverrideTarget: server.installerTarget()}
	if err := server.SetBoot(once); err != nil {
		return "", err
	}
	return powerLag, server.Reset(redfish.OnResetType)
}
