package libvirt

import (
	"encoding/xml"
	"path"

	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/internal/provider/internal/nocloud"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// logFolder has libvirt's own log of each domain. SELinux lets virtlogd write there, and logrotate tends it.
const logFolder = "/var/log/libvirt/qemu"

// resolvedSpec is all that is created for one machine.
type resolvedSpec struct {
	domain *libvirtxml.Domain
	// disks start with the system's.
	disks []libvirtxml.StorageVolume
	// boot contains bootData, which is secret: a NoCloud seed or an Ignition config.
	boot     libvirtxml.StorageVolume
	bootData []byte
}

func (p *plan) resolvedSpec(ref cloud.Ref, boot cloud.Boot) (*resolvedSpec, error) {
	adapters, err := nocloud.PlanAdapters(ref.Identity, len(p.Networks), boot.Addresses)
	if err != nil {
		return nil, err
	}
	b := &resolvedSpec{domain: p.machine(ref)}
	prefix := volumePrefix(ref.Identity)

	root := newVolume(prefix+"root.qcow2", "qcow2", p.diskBytes)
	root.BackingStore = &p.base
	b.disks = append(b.disks, root)
	p.attach(b.domain, root)
	for _, data := range p.DataDisks {
		volume := newVolume(prefix+"data-"+data.Name+".qcow2", "qcow2", uint64(data.Size.Value()))
		b.disks = append(b.disks, volume)
		p.attach(b.domain, volume).Serial = data.Name
	}

	if boot.Format == cloud.Ignition {
		b.bootData = boot.UserData
		b.boot = newVolume(prefix+"config.ign", "raw", uint64(len(b.bootData)))
		// Unlike an argument for QEMU, this has libvirt open the file to the guest under AppArmor and SELinux.
		file := path.Join(p.folder, b.boot.Name)
		b.domain.SysInfo = []libvirtxml.DomainSysInfo{{FWCfg: &libvirtxml.DomainSysInfoFWCfg{Entry: []libvirtxml.DomainSysInfoEntry{
			{Name: "opt/com.coreos/config", File: file}, {Name: "opt/org.flatcar-linux/config", File: file},
		}}}}
	} else {
		if b.bootData, err = nocloud.Seed(ref.Name, boot.UserData, nocloud.NetplanOf(adapters)); err != nil {
			return nil, err
		}
		b.boot = newVolume(prefix+"seed.iso", "raw", uint64(len(b.bootData)))
		// It is a disk, since the kernels of cloud images have no driver for a CD drive's controller.
		p.attach(b.domain, b.boot).ReadOnly = &libvirtxml.DomainDiskReadOnly{}
	}

	record := newMetadata(ref.Identity, b.domain.UUID)
	record.Pool = p.StoragePool
	for i, network := range p.Networks {
		b.domain.Devices.Interfaces = append(b.domain.Devices.Interfaces, newInterface(network, ref.MAC(i)))
		for _, static := range adapters[i].Addresses {
			record.Addresses = append(record.Addresses, staticAddress{ref.MAC(i), static.Address.Addr()})
		}
	}
	element, err := xml.Marshal(record)
	b.domain.Metadata = &libvirtxml.DomainMetadata{XML: string(element)}
	return b, err
}

// machine returns a domain without disks and adapters.
func (p *plan) machine(ref cloud.Ref) *libvirtxml.Domain {
	serial := libvirtxml.DomainSerial{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}
	if !p.session {
		serial.Log = &libvirtxml.DomainChardevLog{File: path.Join(logFolder, ref.Name+"-serial.log"), Append: "on"}
	}
	domain := &libvirtxml.Domain{
		Type: string(p.DomainType), Name: ref.Name, UUID: ownUUID(ref.Identity).String(),
		Memory: &libvirtxml.DomainMemory{Value: uint(p.Memory.Value() >> 20), Unit: "MiB"},
		VCPU:   &libvirtxml.DomainVCPU{Value: uint(p.possibleCPUs()), Current: uint(p.CPUs)},
		CPU:    p.processor(),
		OS: &libvirtxml.DomainOS{
			Type:        &libvirtxml.DomainOSType{Type: "hvm", Arch: p.architecture, Machine: "virt"},
			BootDevices: []libvirtxml.DomainBootDevice{{Dev: "hd"}},
		},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		Clock:    &libvirtxml.DomainClock{Offset: "utc"},
		Devices: &libvirtxml.DomainDeviceList{
			Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
			Serials:     []libvirtxml.DomainSerial{serial},
			Channels: []libvirtxml.DomainChannel{{
				Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{}},
				Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: "org.qemu.guest_agent.0"}},
			}},
			RNGs: []libvirtxml.DomainRNG{{Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}}}},
		},
	}
	if p.architecture == "x86_64" {
		domain.OS.Type.Machine, domain.Features.APIC = "q35", &libvirtxml.DomainFeatureAPIC{}
		// The GRUB of Debian's cloud images resets in a loop on a machine without a display adapter.
		domain.Devices.Videos = []libvirtxml.DomainVideo{{Model: libvirtxml.DomainVideoModel{Type: "vga"}}}
	}
	if p.Firmware == v1beta1.LibvirtUEFI {
		domain.OS.Firmware = "efi"
		domain.OS.FirmwareInfo = &libvirtxml.DomainOSFirmwareInfo{Features: []libvirtxml.DomainOSFirmwareFeature{{Name: "secure-boot", Enabled: "no"}}}
	}
	return domain
}

// possibleCPUs gives an emulated guest with one CPU room for a second. QEMU otherwise leaves out the guest's memory
// barriers, and the guest can then miss the end of a disk request and hang.
func (p *plan) possibleCPUs() int32 {
	if p.DomainType == v1beta1.LibvirtQEMU {
		return max(2, p.CPUs)
	}
	return p.CPUs
}

func (p *plan) processor() *libvirtxml.DomainCPU {
	cpu := &libvirtxml.DomainCPU{Topology: &libvirtxml.DomainCPUTopology{Sockets: 1, Cores: int(p.possibleCPUs()), Threads: 1}}
	switch {
	case p.CPUMode == v1beta1.LibvirtCustomCPU:
		cpu.Mode, cpu.Model = "custom", &libvirtxml.DomainCPUModel{Value: p.CPUModel, Fallback: "forbid"}
	case p.CPUMode == v1beta1.LibvirtHostModel:
		cpu.Mode = "host-model"
	case p.DomainType == v1beta1.LibvirtQEMU:
		cpu.Mode = "maximum"
	default:
		cpu.Mode = "host-passthrough"
	}
	return cpu
}

// attach adds a disk by its path, because AppArmor's helper does not resolve a pool's volumes.
func (p *plan) attach(domain *libvirtxml.Domain, volume libvirtxml.StorageVolume) *libvirtxml.DomainDisk {
	index := len(domain.Devices.Disks)
	domain.Devices.Disks = append(domain.Devices.Disks, libvirtxml.DomainDisk{
		Device: "disk",
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: volume.Target.Format.Type, Discard: "unmap"},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: path.Join(p.folder, volume.Name)}},
		Target: &libvirtxml.DomainDiskTarget{Dev: "vd" + string(rune('a'+index)), Bus: "virtio"},
	})
	return &domain.Devices.Disks[index]
}

func newInterface(network v1beta1.LibvirtNetwork, mac string) libvirtxml.DomainInterface {
	source := &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: network.Network}}
	if network.Bridge != "" {
		source = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: network.Bridge}}
	}
	return libvirtxml.DomainInterface{MAC: &libvirtxml.DomainInterfaceMAC{Address: mac}, Source: source, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"}}
}

// newVolume is sparse, and private. libvirt hands it to QEMU's user while the domain runs.
func newVolume(name, format string, bytes uint64) libvirtxml.StorageVolume {
	volume := libvirtxml.StorageVolume{
		Name: name, Capacity: &libvirtxml.StorageVolumeSize{Value: bytes}, Allocation: &libvirtxml.StorageVolumeSize{},
		Target: &libvirtxml.StorageVolumeTarget{
			Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}, Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"},
		},
	}
	if format == "qcow2" {
		volume.Target.Compat = "1.1" // libvirt's default is older, and cannot give space back
	}
	return volume
}
