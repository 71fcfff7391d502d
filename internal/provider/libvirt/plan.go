package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"k8s.io/apimachinery/pkg/api/resource"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// architectures maps libvirt's names to those of Kubernetes.
var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// minFreeSpace is the least that a pool must have left. Guests pause when their disks cannot grow.
const minFreeSpace = 1 << 30

// plan is a spec, with what it names looked up on its hypervisor.
type plan struct {
	*v1beta1.LibvirtSpec
	architecture string
	// session is true if the daemon cannot write to /var/log.
	session bool

	pool      virt.StoragePool
	folder    string
	freeSpace uint64
	base      libvirtxml.StorageVolumeBackingStore
	diskBytes uint64
}

func (h *hypervisor) plan(ctx context.Context, spec *v1beta1.LibvirtSpec) (*plan, error) {
	p := &plan{LibvirtSpec: spec, session: h.session}
	var err error
	if p.architecture, err = h.architecture(ctx); err != nil {
		return nil, err
	}
	if p.architecture == "aarch64" && spec.Firmware != v1beta1.LibvirtUEFI {
		return nil, cloud.Errorf(cloud.InvalidConfig, "%s is arm64, which needs firmware UEFI", h)
	}
	if err := h.planStorage(ctx, p); err != nil {
		return nil, err
	}
	if err := h.checkBaseIsNoMachine(ctx, p); err != nil {
		return nil, err
	}
	networks, err := h.networks(ctx)
	if err != nil {
		return nil, err
	}
	for _, wanted := range spec.Networks {
		if wanted.Network != "" && !slices.ContainsFunc(networks, func(network virt.Network) bool { return network.Name == wanted.Network }) {
			return nil, cloud.Errorf(cloud.InvalidConfig, "%s has no virtual network %q", h, wanted.Network)
		}
	}
	return p, nil
}

// checkBaseIsNoMachine covers the disks of adopted domains, whose names do not have the reserved prefix.
func (h *hypervisor) checkBaseIsNoMachine(ctx context.Context, p *plan) error {
	all, err := h.scan(ctx, nil)
	if err != nil {
		return err
	}
	isBase := func(file attachment) bool {
		return file.private && (file.source == p.base.Path || file.source == p.StoragePool+"/"+p.BaseVolume)
	}
	if slices.ContainsFunc(all, func(d scanned) bool { return d.metadata.Key != "" && slices.ContainsFunc(d.files, isBase) }) {
		return cloud.Errorf(cloud.InvalidConfig, "the base volume %s is the disk of a Machine", p.BaseVolume)
	}
	return nil
}

func (h *hypervisor) planStorage(ctx context.Context, p *plan) (err error) {
	if p.StoragePool == logPool {
		return cloud.Errorf(cloud.InvalidConfig, "the pool %s is reserved for reading the consoles of machines", logPool)
	}
	if p.pool, err = h.pool(ctx, p.StoragePool); err != nil {
		return invalidIf(err, virt.ErrNoStoragePool)
	}
	// libvirt knows of a file that was copied into the folder only after a refresh, which it rejects while
	// a volume is being built.
	stale := h.refresh(ctx, p.pool)
	if ignore(stale) != nil {
		return stale
	}
	var pool libvirtxml.StoragePool
	if err := h.client.describe(ctx, "reading the pool "+p.StoragePool, &pool, func(l *virt.Libvirt) (string, error) { return l.StoragePoolGetXMLDesc(p.pool, 0) }); err != nil {
		return err
	}
	if !slices.Contains([]string{"dir", "fs", "netfs"}, pool.Type) {
		return cloud.Errorf(cloud.InvalidConfig, "the pool %s is of the type %s, and copy-on-write disks need one of dir, fs and netfs", p.StoragePool, pool.Type)
	}
	p.folder, p.freeSpace = pool.Target.Path, pool.Available.Value

	var base libvirtxml.StorageVolume
	err = h.client.describe(ctx, "reading the base volume "+p.BaseVolume, &base, func(l *virt.Libvirt) (string, error) {
		return l.StorageVolGetXMLDesc(virt.StorageVol{Pool: p.pool.Name, Name: p.BaseVolume}, 0)
	})
	if err != nil {
		return cmp.Or(stale, invalidIf(err, virt.ErrNoStorageVol))
	}
	if format := base.Target.Format; format == nil || (format.Type != "qcow2" && format.Type != "raw") {
		return cloud.Errorf(cloud.InvalidConfig, "the base volume %s is neither qcow2 nor raw", p.BaseVolume)
	}
	p.base, p.diskBytes = libvirtxml.StorageVolumeBackingStore{Path: base.Target.Path, Format: base.Target.Format}, base.Capacity.Value
	if p.DiskSize != nil {
		if p.diskBytes = uint64(p.DiskSize.Value()); p.diskBytes < base.Capacity.Value {
			return cloud.Errorf(cloud.InvalidConfig, "diskSize %s is less than the %s of the base volume %s", p.DiskSize, quantity(base.Capacity.Value), p.BaseVolume)
		}
	}
	return nil
}

func (h *hypervisor) architecture(ctx context.Context) (string, error) {
	unlock := h.cache.lock()
	known := h.cache.architecture
	unlock()
	if known != "" {
		return known, nil
	}
	var capabilities libvirtxml.Caps
	if err := h.client.describe(ctx, "reading the capabilities", &capabilities, (*virt.Libvirt).ConnectGetCapabilities); err != nil {
		return "", err
	}
	if capabilities.Host.CPU == nil || architectures[capabilities.Host.CPU.Arch] == "" {
		return "", cloud.Errorf(cloud.InvalidConfig, "%s is neither amd64 nor arm64", h)
	}
	defer h.cache.lock()()
	h.cache.architecture = capabilities.Host.CPU.Arch
	return h.cache.architecture, nil
}

// checkMemory returns NoCapacity if the guests would have more memory than the hypervisor. libvirt would
// start one more, and the kernel would later kill any of them.
func (h *hypervisor) checkMemory(ctx context.Context, wanted *resource.Quantity) error {
	totalKiB, err := ask(ctx, h.client, "reading the size of the memory", func(l *virt.Libvirt) (uint64, error) {
		_, memory, _, _, _, _, _, _, err := l.NodeGetInfo()
		return memory, err
	})
	if err != nil {
		return err
	}
	records, err := h.statistics(ctx, virt.DomainStatsBalloon, virt.ConnectGetAllDomainsStatsActive)
	if err != nil {
		return err
	}
	var usedKiB uint64
	for _, record := range records {
		usedKiB += statistic[uint64](record, virt.DomainStatsBalloonCurrent)
	}
	if usedKiB<<10+uint64(wanted.Value()) > totalKiB<<10 {
		return cloud.Errorf(cloud.NoCapacity, "%s has no capacity for %s of memory: its running guests have %s of its %s", h, wanted, quantity(usedKiB<<10), quantity(totalKiB<<10))
	}
	return nil
}

func (h *hypervisor) checkRoom(ctx context.Context, p *plan) error {
	if p.freeSpace < minFreeSpace {
		return cloud.Errorf(cloud.NoCapacity, "the pool %s on %s has only %s left", p.StoragePool, h, quantity(p.freeSpace))
	}
	return h.checkMemory(ctx, p.Memory)
}

// quantity rounds up to whole Mi.
func quantity(bytes uint64) fmt.Stringer {
	return resource.NewQuantity(int64((bytes+1<<20-1)>>20<<20), resource.BinarySI)
}

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	p := &plan{LibvirtSpec: config.Libvirt}
	h, err := c.named(p.Host)
	if err != nil {
		return cloud.Shape{}, err
	}
	architecture, err := h.architecture(ctx)
	if err != nil {
		return cloud.Shape{}, err
	}
	if p.DiskSize != nil {
		p.diskBytes = uint64(p.DiskSize.Value())
	} else if p.BaseVolume != "" {
		if err := h.planStorage(ctx, p); err != nil {
			return cloud.Shape{}, err
		}
	}
	return cloud.Shape{CPUs: int64(p.CPUs), MemoryBytes: p.Memory.Value(), DiskBytes: int64(p.diskBytes), Architecture: architectures[architecture]}, nil
}
