package libvirt

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// A providerID names no hypervisor, so that it outlasts a migration.
const providerIDPrefix = "libvirt://"

// ownUUID is the UUID of the domain that Remuda defines for an identity.
func ownUUID(id cloud.Identity) uuid.UUID { return uuid.MustParse(id.UUID("domain")) }

// parseProviderID takes only the spelling that List calls give.
func parseProviderID(providerID string) (uuid.UUID, error) {
	id, err := uuid.Parse(strings.TrimPrefix(providerID, providerIDPrefix))
	if err != nil || providerID != providerIDPrefix+id.String() {
		return id, cloud.Errorf(cloud.InvalidConfig, "%q is not %s and a domain's UUID in lower case", providerID, providerIDPrefix)
	}
	return id, nil
}

// uuidOf returns the UUID that a Ref's domain has, or will have.
func uuidOf(ref cloud.Ref) (uuid.UUID, error) {
	switch {
	case ref.ProviderID != "":
		return parseProviderID(ref.ProviderID)
	case ref.Observed != nil:
		return parseProviderID(ref.Observed.ProviderID)
	}
	return ownUUID(ref.Identity), nil
}

// domain is what matters of a domain's definition.
type domain struct {
	handle   virt.Domain
	metadata metadata
	adapters []adapter
	files    []attachment
	readAt   time.Time
	// probed is shared with later readings of the domain, until it stops.
	probed *atomic.Pointer[probe]
}

// probe is an answer of a guest's agent.
type probe struct {
	interfaces []virt.DomainInterface
	at         time.Time
}

type adapter struct {
	// network is empty unless the adapter is on a virtual network.
	mac, network string
}

// attachment is storage that a domain uses.
type attachment struct {
	// source is an absolute path, or pool/volume.
	source string
	// private is false for what is meant to be shared: installation media, shareable disks and backing files.
	private bool
}

func (d *domain) uuid() uuid.UUID { return uuid.UUID(d.handle.UUID) }

func (d *domain) belongsTo(id cloud.Identity) bool { return id.Owns(d.metadata.identity().Tags()) }

func parseDomain(handle virt.Domain, definition *libvirtxml.Domain) (*domain, error) {
	d := &domain{handle: handle, readAt: time.Now(), probed: &atomic.Pointer[probe]{}}
	var err error
	if d.metadata, err = metadataOf(definition); err != nil {
		return nil, fmt.Errorf("reading the metadata of the domain %s: %w", handle.Name, err)
	}
	for _, info := range definition.SysInfo {
		if info.FWCfg != nil {
			for _, entry := range info.FWCfg.Entry {
				d.attach(entry.File, false)
			}
		}
	}
	if definition.Devices == nil {
		return d, nil
	}
	for _, disk := range definition.Devices.Disks {
		d.attach(sourceOf(disk.Source), disk.Device == "disk" && disk.ReadOnly == nil && disk.Shareable == nil)
		for below := disk.BackingStore; below != nil; below = below.BackingStore {
			d.attach(sourceOf(below.Source), false)
		}
	}
	for _, card := range definition.Devices.Interfaces {
		if card.MAC == nil {
			continue
		}
		found := adapter{mac: card.MAC.Address}
		if card.Source != nil && card.Source.Network != nil {
			found.network = card.Source.Network.Network
		}
		d.adapters = append(d.adapters, found)
	}
	return d, nil
}

func (d *domain) attach(source string, writable bool) {
	if source != "" {
		// A seed is read-only, and still one machine's.
		d.files = append(d.files, attachment{source, writable || strings.HasPrefix(path.Base(source), v1beta1.LibvirtVolumePrefix)})
	}
}

func sourceOf(source *libvirtxml.DomainDiskSource) string {
	switch {
	case source == nil:
	case source.File != nil:
		return source.File.File
	case source.Block != nil:
		return source.Block.Dev
	case source.Volume != nil:
		return source.Volume.Pool + "/" + source.Volume.Volume
	}
	return ""
}

// read returns nil if the domain is gone.
func (h *hypervisor) read(ctx context.Context, handle virt.Domain) (*domain, error) {
	var definition libvirtxml.Domain
	err := h.client.describe(ctx, "reading the domain "+handle.Name, &definition, func(l *virt.Libvirt) (string, error) { return l.DomainGetXMLDesc(handle, 0) })
	if err != nil {
		return nil, ignore(err, virt.ErrNoDomain)
	}
	return parseDomain(handle, &definition)
}

// lookUp reads a domain as it is now, whoever owns it. It returns nil if there is none.
func (h *hypervisor) lookUp(ctx context.Context, id uuid.UUID) (*domain, error) {
	handle, err := ask(ctx, h.client, "looking for the domain "+id.String(), func(l *virt.Libvirt) (virt.Domain, error) { return l.DomainLookupByUUID(virt.UUID(id)) })
	if err != nil {
		return nil, ignore(err, virt.ErrNoDomain)
	}
	return h.read(ctx, handle)
}

// find returns a Ref's hypervisor and the domain with its UUID, or nil.
func (c *connection) find(ctx context.Context, ref cloud.Ref) (*hypervisor, *domain, error) {
	id, err := uuidOf(ref)
	if err != nil {
		return nil, nil, err
	}
	h, err := c.locate(ref)
	if err != nil {
		return nil, nil, err
	}
	d, err := h.lookUp(ctx, id)
	return h, d, err
}

// power is a domain's state, and libvirt's reason for it.
type power struct {
	state  virt.DomainState
	reason int32
}

// migrated is the state of the definition that a migration leaves behind.
var migrated = power{virt.DomainShutoff, int32(virt.DomainShutoffMigrated)}

func (h *hypervisor) powerOf(ctx context.Context, d *domain) (power, error) {
	return ask(ctx, h.client, "reading the state of the domain "+d.handle.Name, func(l *virt.Libvirt) (power, error) {
		state, reason, err := l.DomainGetState(d.handle, 0)
		return power{virt.DomainState(state), reason}, err
	})
}

// instanceState is Unknown for a guest that is paused, saved or migrated, since its pods may carry on.
func (p power) instanceState() v1beta1.InstanceState {
	switch p.state {
	case virt.DomainRunning, virt.DomainBlocked, virt.DomainShutdown:
		return v1beta1.InstanceRunning
	case virt.DomainPaused:
		if virt.DomainPausedReason(p.reason) == virt.DomainPausedStartingUp {
			return v1beta1.InstanceStarting
		}
	case virt.DomainShutoff:
		if virt.DomainShutoffReason(p.reason) != virt.DomainShutoffSaved && p != migrated {
			return v1beta1.InstanceStopped
		}
	case virt.DomainCrashed:
		return v1beta1.InstanceStopped
	}
	return v1beta1.InstanceUnknown
}

func (h *hypervisor) instance(d *domain, state v1beta1.InstanceState, leases []virt.NetworkDhcpLease) cloud.Instance {
	return cloud.Instance{
		Identity: d.metadata.identity(), ID: d.uuid().String() + "@" + h.name, ProviderID: providerIDPrefix + d.uuid().String(),
		Name: d.handle.Name, State: state, Addresses: d.addresses(leases),
	}
}

// done ends an operation that has changed a domain.
func (h *hypervisor) done(d *domain, state v1beta1.InstanceState) cloud.Progress {
	instance := h.instance(d, state, nil)
	h.cache.changed(d.uuid(), &instance)
	return cloud.Progress{Done: true, Instance: &instance}
}
