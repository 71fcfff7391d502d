package libvirt

import (
	"bytes"
	"context"
	"path"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// volumePrefix starts the names of an identity's volumes, and of no others, since its parts contain no dash.
// It is a stored format.
func volumePrefix(id cloud.Identity) string {
	return v1beta1.LibvirtVolumePrefix + id.Installation + "-" + id.Key + "-"
}

func (h *hypervisor) pool(ctx context.Context, name string) (virt.StoragePool, error) {
	return ask(ctx, h.client, "looking for the pool "+name, func(l *virt.Libvirt) (virt.StoragePool, error) { return l.StoragePoolLookupByName(name) })
}

func (h *hypervisor) refresh(ctx context.Context, pool virt.StoragePool) error {
	return h.client.do(ctx, "refreshing the pool "+pool.Name, func(l *virt.Libvirt) error { return l.StoragePoolRefresh(pool, 0) })
}

// createVolumes keeps the disks that an earlier call created. It creates the boot volume anew, since an upload
// that broke off looks like one that did not.
func (h *hypervisor) createVolumes(ctx context.Context, pool virt.StoragePool, b *resolvedSpec) error {
	for _, disk := range b.disks {
		if _, err := h.makeVolume(ctx, pool, disk); ignore(err, virt.ErrStorageVolExist) != nil {
			return err
		}
	}
	volume, err := h.makeVolume(ctx, pool, b.boot)
	if rejected(err, virt.ErrStorageVolExist) {
		if err = h.deleteVolume(ctx, virt.StorageVol{Pool: pool.Name, Name: b.boot.Name}); err == nil {
			volume, err = h.makeVolume(ctx, pool, b.boot)
		}
	}
	if err != nil {
		return err
	}
	return h.client.do(ctx, "writing the volume "+volume.Name, func(l *virt.Libvirt) error {
		return l.StorageVolUpload(volume, bytes.NewReader(b.bootData), 0, uint64(len(b.bootData)), 0)
	})
}

func (h *hypervisor) makeVolume(ctx context.Context, pool virt.StoragePool, volume libvirtxml.StorageVolume) (virt.StorageVol, error) {
	text, err := volume.Marshal()
	if err != nil {
		return virt.StorageVol{}, err
	}
	return ask(ctx, h.client, "creating the volume "+volume.Name, func(l *virt.Libvirt) (virt.StorageVol, error) { return l.StorageVolCreateXML(pool, text, 0) })
}

func (h *hypervisor) deleteVolume(ctx context.Context, volume virt.StorageVol) error {
	err := h.client.do(ctx, "deleting the volume "+volume.Name, func(l *virt.Libvirt) error { return l.StorageVolDelete(volume, 0) })
	return ignore(err, virt.ErrNoStorageVol)
}

// volumesOf returns what carries an identity in a pool, which includes the overlays of external snapshots.
func (h *hypervisor) volumesOf(ctx context.Context, id cloud.Identity, poolName string) (found []virt.StorageVol, err error) {
	pool, err := h.pool(ctx, poolName)
	if err != nil {
		return nil, ignore(err, virt.ErrNoStoragePool)
	}
	if err := ignore(h.refresh(ctx, pool)); err != nil {
		return nil, err
	}
	volumes, err := ask(ctx, h.client, "listing the pool "+poolName, func(l *virt.Libvirt) ([]virt.StorageVol, error) {
		volumes, _, err := l.StoragePoolListAllVolumes(pool, 1, 0)
		return volumes, err
	})
	for _, volume := range volumes {
		if strings.HasPrefix(volume.Name, volumePrefix(id)) {
			found = append(found, volume)
		}
	}
	return found, err
}

// volumeAt returns the volume behind an attachment's source, or nil if no active pool has it.
func (h *hypervisor) volumeAt(ctx context.Context, source string) (*virt.StorageVol, error) {
	pool, err := ask(ctx, h.client, "looking for the pool of "+source, func(l *virt.Libvirt) (virt.StoragePool, error) {
		if path.IsAbs(source) {
			return l.StoragePoolLookupByTargetPath(path.Dir(source))
		}
		return l.StoragePoolLookupByName(path.Dir(source))
	})
	if err != nil {
		return nil, ignore(err, virt.ErrNoStoragePool)
	}
	if err := ignore(h.refresh(ctx, pool)); err != nil {
		return nil, err
	}
	volume, err := ask(ctx, h.client, "looking for the volume "+source, func(l *virt.Libvirt) (virt.StorageVol, error) {
		return l.StorageVolLookupByName(pool, path.Base(source))
	})
	if err != nil {
		return nil, ignore(err, virt.ErrNoStorageVol)
	}
	return &volume, nil
}
