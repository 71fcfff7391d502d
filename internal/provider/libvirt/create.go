package libvirt

import (
	"context"
	"errors"
	"fmt"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	h, d, err := c.find(ctx, ref)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case d == nil && (ref.Observed != nil || ref.ProviderID != ""):
		return cloud.Progress{}, cloud.Errorf(cloud.Gone, "the domain %s was removed from %s before it was complete", ref.Name, h)
	case d != nil && !d.belongsTo(ref.Identity):
		return cloud.Progress{}, fmt.Errorf("the domain %s on %s no longer has this Machine's key in its metadata", d.handle.Name, h)
	case d != nil:
		state, err := h.powerOf(ctx, d)
		if err != nil {
			return cloud.Progress{}, err
		}
		if state.instanceState() == v1beta1.InstanceRunning {
			return h.done(d, v1beta1.InstanceRunning), nil
		}
		if state.state != virt.DomainShutoff || state == migrated {
			return cloud.Progress{}, fmt.Errorf("the domain %s on %s is paused, has crashed or has migrated; virsh domstate --reason says why", d.handle.Name, h)
		}
	}

	if !h.creating.TryLock() {
		return cloud.Wait(time.Second, ""), nil
	}
	defer h.creating.Unlock()
	if d == nil {
		d, err = h.build(ctx, ref, boot)
	} else if d, err = h.resume(ctx, ref, boot, d); cloud.KindOf(err) == cloud.NoCapacity {
		err = errors.New(err.Error()) // that kind promises that no domain is left
	}
	if err == nil {
		err = invalidIf(h.start(ctx, d), virt.ErrConfigUnsupported)
	}
	if err != nil {
		return cloud.Progress{}, err
	}
	return h.done(d, v1beta1.InstanceRunning), nil
}

// build makes a domain ready to start. Autostart is set last, so it also says that nothing is missing.
func (h *hypervisor) build(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*domain, error) {
	p, err := h.plan(ctx, ref.Config.Libvirt)
	if err != nil {
		return nil, err
	}
	if err := h.checkRoom(ctx, p); err != nil {
		return nil, err
	}
	b, err := p.resolvedSpec(ref, boot)
	if err != nil {
		return nil, err
	}
	text, err := b.domain.Marshal()
	if err != nil {
		return nil, err
	}
	handle, err := ask(ctx, h.client, "defining the domain "+ref.Name, func(l *virt.Libvirt) (virt.Domain, error) { return l.DomainDefineXMLFlags(text, 0) })
	if err != nil {
		return nil, invalidIf(err, virt.ErrConfigUnsupported, virt.ErrInvalidArg, virt.ErrXMLError, virt.ErrXMLDetail)
	}
	if err := h.createVolumes(ctx, p.pool, b); err != nil {
		return nil, err
	}
	if err := h.client.do(ctx, "setting autostart for the domain "+ref.Name, func(l *virt.Libvirt) error { return l.DomainSetAutostart(handle, 1) }); err != nil {
		return nil, err
	}
	return parseDomain(handle, b.domain)
}

// resume makes a domain that is shut off ready to start.
func (h *hypervisor) resume(ctx context.Context, ref cloud.Ref, boot cloud.Boot, d *domain) (*domain, error) {
	autostart, err := ask(ctx, h.client, "reading the domain "+d.handle.Name, func(l *virt.Libvirt) (int32, error) { return l.DomainGetAutostart(d.handle) })
	if err != nil {
		return nil, err
	}
	if autostart == 0 && d.uuid() == ownUUID(ref.Identity) {
		return h.build(ctx, ref, boot)
	}
	return d, h.checkMemory(ctx, ref.Config.Libvirt.Memory)
}

func (h *hypervisor) start(ctx context.Context, d *domain) error {
	return h.client.do(ctx, "starting the domain "+d.handle.Name, func(l *virt.Libvirt) error { return l.DomainCreate(d.handle) })
}
