package userprovisioned

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

//go:embed host.sh
var hostScript string

// hostCommand contains only letters, digits and base64 beside its fixed text, so any login shell can run it.
func hostCommand(action string, ref cloud.Ref, userData []byte) string {
	script := base64.StdEncoding.EncodeToString([]byte(hostScript))
	return fmt.Sprintf(`bash -c 'eval "$(echo %s | base64 -d)"' remuda %s %s %x`, script, action, ref.UUID("host"), sha256.Sum256(userData))
}

func (c *connection) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	if boot.Format == cloud.Ignition || boot.Gzipped {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the user data of a user-provisioned host must be a bash script")
	}
	host, err := c.claims.Acquire(ctx, ref, ref.Config.UserProvisioned.HostSelector, func(host *v1beta1.Host) error {
		switch {
		case host.Spec.Redfish != nil:
			return errors.New("it has spec.redfish, which is for the provider bareMetal")
		case host.Spec.SSH == nil:
			return nil
		default:
			return c.run(ctx, host, hostCommand("check", ref, nil), nil)
		}
	})
	if err != nil {
		return cloud.Progress{}, err
	}
	if !host.Status.Claim.Started {
		if err := c.start(ctx, host, ref, boot.UserData); err != nil {
			return cloud.Progress{}, fmt.Errorf("the Host %s: %w", host.Name, err)
		}
	}
	return cloud.Progress{Done: true, Instance: new(c.claims.Instance(host, v1beta1.InstanceRunning))}, nil
}

func (c *connection) start(ctx context.Context, host *v1beta1.Host, ref cloud.Ref, userData []byte) (err error) {
	command := hostCommand("join", ref, userData)
	if host.Spec.SSH != nil {
		err = c.run(ctx, host, command, userData)
	} else {
		err = c.claims.Hosts.OfferJoinCommand(ctx, host, "echo "+base64.StdEncoding.EncodeToString(userData)+" | base64 -d | sudo "+command+"\n")
	}
	if err != nil {
		return err
	}
	return c.claims.MarkStarted(ctx, host)
}
