package libvirt

import (
	"context"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Reboot(ctx context.Context, ref cloud.Ref) error {
	h, d, err := c.find(ctx, ref)
	if err != nil {
		return err
	}
	if d == nil || !d.belongsTo(ref.Identity) {
		return fmt.Errorf("%s has no domain %s with this Machine's key", h, ref.ProviderID)
	}
	state, err := h.powerOf(ctx, d)
	if err != nil {
		return err
	}
	if state == migrated {
		return fmt.Errorf("the domain %s has migrated away from %s, and may be running on the same disks elsewhere", d.handle.Name, h)
	}
	if state.state != virt.DomainRunning {
		if err := h.stop(ctx, d); err != nil {
			return err
		}
		return h.start(ctx, d)
	}

	// An agent that answers shows that the guest can shut down cleanly. A hung guest would ignore the ACPI
	// button, and libvirt would report success all the same.
	patience, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	if h.guests.do(patience, "rebooting the domain "+d.handle.Name, func(l *virt.Libvirt) error { return l.DomainReboot(d.handle, virt.DomainRebootGuestAgent) }) == nil {
		return nil
	}
	return h.client.do(ctx, "resetting the domain "+d.handle.Name, func(l *virt.Libvirt) error { return l.DomainReset(d.handle, 0) })
}
