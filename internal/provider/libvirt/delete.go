package libvirt

import (
	"context"
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	id, err := uuidOf(ref)
	if err != nil {
		return cloud.Progress{Done: true}, nil // no domain has such a providerID
	}
	h, err := c.locate(ref)
	if err != nil && ref.ProviderID == "" {
		return cloud.Progress{Done: true}, nil // Ensure has rejected the same name
	} else if err != nil {
		return cloud.Progress{}, fmt.Errorf("%s; add it again, so that the domain can be deleted", err.Error())
	}
	// A migration leaves a definition or volumes behind. Where the domain runs comes first, so
	// that no disk is deleted from under it.
	places := []*hypervisor{h}
	for _, other := range c.hypervisors {
		if other != h && (other.cache.has(id) || ref.Config != nil && ref.Config.Libvirt.Host == other.name) {
			places = append(places, other)
		}
	}
	// Without a providerID, what was observed may be a copy, beside a domain that no List call has shown yet.
	ids := []uuid.UUID{id}
	if own := ownUUID(ref.Identity); ref.ProviderID == "" && id != own {
		ids = append(ids, own)
	}
	for _, place := range places {
		for _, id := range ids {
			if err := place.delete(ctx, ref, id); err != nil {
				return cloud.Progress{}, err
			}
		}
	}
	return cloud.Progress{Done: true}, nil
}

func (h *hypervisor) delete(ctx context.Context, ref cloud.Ref, id uuid.UUID) error {
	d, err := h.lookUp(ctx, id)
	switch {
	case err != nil:
		return err
	case d == nil:
		return h.deleteStrays(ctx, ref, id)
	case !d.belongsTo(ref.Identity):
		return nil
	}
	if err := h.stop(ctx, d); err != nil {
		return err
	}
	// A copy has the original's metadata, and the volumes that it names are the original's.
	if d.metadata.Domain == id.String() {
		volumes, err := h.belongings(ctx, d)
		if err != nil {
			return err
		}
		if err := h.deleteUnused(ctx, volumes, id); err != nil {
			return err
		}
	}
	err = h.client.do(ctx, "undefining the domain "+d.handle.Name, func(l *virt.Libvirt) error {
		return l.DomainUndefineFlags(d.handle, virt.DomainUndefineNvram|virt.DomainUndefineManagedSave|virt.DomainUndefineSnapshotsMetadata|virt.DomainUndefineCheckpointsMetadata)
	})
	if ignore(err, virt.ErrNoDomain) != nil {
		return err
	}
	h.cache.changed(id, nil)
	return nil
}

// deleteStrays removes the volumes of a domain that someone else has undefined.
func (h *hypervisor) deleteStrays(ctx context.Context, ref cloud.Ref, id uuid.UUID) error {
	if ref.Config == nil || id != ownUUID(ref.Identity) {
		return nil
	}
	volumes, err := h.volumesOf(ctx, ref.Identity, ref.Config.Libvirt.StoragePool)
	if ref.ProviderID == "" {
		err = ignore(err, virt.ErrOperationInvalid) // the pool is not active, which is why nothing was created
	}
	if err != nil {
		return err
	}
	return h.deleteUnused(ctx, namesOf(volumes), id)
}

// stop cuts the power, if it is on.
func (h *hypervisor) stop(ctx context.Context, d *domain) error {
	err := h.client.do(ctx, "stopping the domain "+d.handle.Name, func(l *virt.Libvirt) error { return l.DomainDestroyFlags(d.handle, 0) })
	return ignore(err, virt.ErrOperationInvalid, virt.ErrNoDomain)
}

// sources maps volumes to the ways in which a domain can name them.
type sources map[virt.StorageVol][]string

func namesOf(volumes []virt.StorageVol) sources {
	names := sources{}
	for _, volume := range volumes {
		// In a pool of files the key is the path.
		names[volume] = []string{volume.Key, volume.Pool + "/" + volume.Name}
	}
	return names
}

// belongings are the volumes that Remuda created for a domain, and those that it was adopted with and still has.
func (h *hypervisor) belongings(ctx context.Context, d *domain) (sources, error) {
	if d.metadata.Pool != "" {
		volumes, err := h.volumesOf(ctx, d.metadata.identity(), d.metadata.Pool)
		return namesOf(volumes), err
	}
	adopted := sources{}
	for _, file := range d.files {
		if !slices.Contains(d.metadata.Adopted, file.source) {
			continue
		}
		volume, err := h.volumeAt(ctx, file.source)
		if err != nil {
			return nil, err
		}
		if volume != nil {
			adopted[*volume] = append(namesOf([]virt.StorageVol{*volume})[*volume], file.source)
		}
	}
	return adopted, nil
}

// deleteUnused spares the volumes that a domain other than their owner has.
func (h *hypervisor) deleteUnused(ctx context.Context, volumes sources, owner uuid.UUID) error {
	if len(volumes) == 0 {
		return nil
	}
	all, err := h.scan(ctx, nil)
	if err != nil {
		return err
	}
	for volume, names := range volumes {
		inUse := slices.ContainsFunc(all, func(other scanned) bool {
			return other.uuid() != owner && slices.ContainsFunc(other.files, func(file attachment) bool { return slices.Contains(names, file.source) })
		})
		if inUse {
			continue
		}
		if err := h.deleteVolume(ctx, volume); err != nil {
			return err
		}
	}
	return nil
}
