package libvirt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// logPool is the name of the storage pool that exists while a log is read.
const logPool = "remuda-console-logs"

// Check implements cloud.Checker.
func (c *connection) Check(ctx context.Context, ref cloud.Ref) ([]string, error) {
	h, err := c.named(ref.Config.Libvirt.Host)
	if err == nil {
		_, err = h.plan(ctx, ref.Config.Libvirt)
	}
	if err != nil {
		return nil, err
	}
	return []string{"storage", "image", "network"}, nil
}

// ConsoleOutput implements cloud.ConsoleReader.
func (c *connection) ConsoleOutput(ctx context.Context, ref cloud.Ref) ([]byte, error) {
	h, d, err := c.find(ctx, ref)
	if err != nil {
		return nil, err
	}
	if d == nil || !d.belongsTo(ref.Identity) {
		return nil, fmt.Errorf("%s has no domain with this Machine's key", h)
	}
	var definition libvirtxml.Domain
	if err := h.client.describe(ctx, "reading the domain "+d.handle.Name, &definition, func(l *virt.Libvirt) (string, error) { return l.DomainGetXMLDesc(d.handle, 0) }); err != nil {
		return nil, err
	}
	if definition.Devices != nil {
		for _, serial := range definition.Devices.Serials {
			if serial.Log != nil {
				return h.readLog(ctx, serial.Log.File)
			}
		}
	}
	return nil, cloud.Errorf(cloud.InvalidConfig, "the domain %s does not log its serial console, as one that was adopted or is a session's need not", d.handle.Name)
}

// readLog returns the end of a file. libvirt streams a console only from now on, and hands out a file only as a volume,
// so the file's folder becomes a transient pool for the time of the call.
func (h *hypervisor) readLog(ctx context.Context, file string) (_ []byte, err error) {
	h.reading.Lock()
	defer h.reading.Unlock()
	text, err := (&libvirtxml.StoragePool{Type: "dir", Name: logPool, Target: &libvirtxml.StoragePoolTarget{Path: path.Dir(file)}}).Marshal()
	if err != nil {
		return nil, err
	}
	pool, err := ask(ctx, h.client, "opening the folder of "+file, func(l *virt.Libvirt) (virt.StoragePool, error) {
		if pool, err := l.StoragePoolLookupByTargetPath(path.Dir(file)); !rejected(err, virt.ErrNoStoragePool) {
			return pool, err
		}
		return l.StoragePoolCreateXML(text, 0)
	})
	if err != nil {
		return nil, err
	}
	if pool.Name == logPool {
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
			defer cancel()
			// That stops the pool, and leaves its files.
			err = errors.Join(err, h.client.do(ctx, "closing the pool "+logPool, func(l *virt.Libvirt) error { return l.StoragePoolDestroy(pool) }))
		}()
	}
	if err := h.refresh(ctx, pool); err != nil {
		return nil, err
	}
	return ask(ctx, h.client, "reading "+file, func(l *virt.Libvirt) ([]byte, error) {
		volume := virt.StorageVol{Pool: pool.Name, Name: path.Base(file)}
		_, _, size, err := l.StorageVolGetInfoFlags(volume, uint32(virt.StorageVolGetPhysical))
		if err != nil || size == 0 {
			return nil, err
		}
		var output bytes.Buffer
		length := min(size, cloud.MaxConsoleBytes)
		err = l.StorageVolDownload(volume, &output, size-length, length, 0)
		return output.Bytes(), err
	})
}
