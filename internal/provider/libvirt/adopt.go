package libvirt

import (
	"context"
	"encoding/xml"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	h, d, err := c.find(ctx, ref)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case d == nil:
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "%s has no domain %s", h, ref.ProviderID)
	case d.metadata.Key != "" && d.metadata.Key != ref.Key:
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the domain %s carries another Machine's key, %s", d.handle.Name, d.metadata.Key)
	}
	state, err := h.powerOf(ctx, d)
	if err != nil {
		return cloud.Progress{}, err
	}
	if !d.belongsTo(ref.Identity) || d.metadata.Domain != d.uuid().String() {
		if err := h.tag(ctx, d, ref.Identity, state); err != nil {
			return cloud.Progress{}, err
		}
	}
	return h.done(d, state.instanceState()), nil
}

// Release implements cloud.Releaser.
func (c *connection) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	h, d, err := c.find(ctx, ref)
	if err != nil || d == nil || !d.belongsTo(ref.Identity) {
		return cloud.Progress{Done: err == nil}, err
	}
	state, err := h.powerOf(ctx, d)
	if err == nil {
		err = h.setMetadata(ctx, d, nil, state)
	}
	return cloud.Progress{Done: err == nil}, err
}

func (h *hypervisor) tag(ctx context.Context, d *domain, id cloud.Identity, state power) error {
	record := newMetadata(id, d.uuid().String())
	record.Addresses = d.metadata.Addresses
	for _, file := range d.files {
		if file.private && !slices.Contains(record.Adopted, file.source) {
			record.Adopted = append(record.Adopted, file.source)
		}
	}
	element, err := xml.Marshal(record)
	if err != nil {
		return err
	}
	persistent, err := ask(ctx, h.client, "reading the domain "+d.handle.Name, func(l *virt.Libvirt) (int32, error) { return l.DomainIsPersistent(d.handle) })
	if err != nil {
		return err
	}
	if persistent == 0 {
		return cloud.Errorf(cloud.InvalidConfig, "the domain %s is transient, and would vanish when it stops; define it first", d.handle.Name)
	}
	d.metadata = record
	return h.setMetadata(ctx, d, virt.OptString{string(element)}, state)
}

// setMetadata removes Remuda's element if it is given none.
func (h *hypervisor) setMetadata(ctx context.Context, d *domain, element virt.OptString, state power) error {
	where := virt.DomainAffectConfig
	if state.state != virt.DomainShutoff {
		where |= virt.DomainAffectLive
	}
	return h.client.do(ctx, "setting the metadata of the domain "+d.handle.Name, func(l *virt.Libvirt) error {
		return l.DomainSetMetadata(d.handle, int32(virt.DomainMetadataElement), element, virt.OptString{"remuda"}, virt.OptString{metadataNamespace}, where)
	})
}
