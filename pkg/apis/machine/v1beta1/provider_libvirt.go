package v1beta1

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// LibvirtSpec describes a machine on a hypervisor that runs libvirt and QEMU.
type LibvirtSpec struct {
	// host is the name of one of the account's serviceEndpoints, each of which is a further hypervisor.
	// The default is the hypervisor at the account's endpoint.
	// +optional
	Host string `json:"host,omitempty"`
	// storagePool contains the base volume and the machine's volumes, as files. The default is "default".
	// +optional
	StoragePool string `json:"storagePool,omitempty"`
	// baseVolume is the name of a cloud image in the storage pool, in qcow2 or raw format. The system disk
	// stores only what differs from it, so it must neither change nor be deleted while a machine uses it.
	// +optional
	BaseVolume string `json:"baseVolume,omitempty"`

	// cpus is the number of virtual CPUs.
	CPUs int32 `json:"cpus"`
	// memory is a multiple of 1Mi.
	Memory *resource.Quantity `json:"memory"`
	// diskSize is the size of the system disk, a multiple of 1Mi. The default, and the least, is the base volume's.
	// +optional
	DiskSize *resource.Quantity `json:"diskSize,omitempty"`
	// dataDisks are further, empty disks, which are destroyed with the machine.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=20
	DataDisks []LibvirtDisk `json:"dataDisks,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// networks get one virtio adapter each. The default is one adapter on the virtual network "default".
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=10
	Networks []LibvirtNetwork `json:"networks,omitempty"`

	// firmware starts the guest. The default is BIOS. An arm64 hypervisor needs UEFI.
	// +optional
	Firmware LibvirtFirmware `json:"firmware,omitempty"`
	// cpuMode says which processor the guest sees. The default is HostPassthrough.
	// +optional
	CPUMode LibvirtCPUMode `json:"cpuMode,omitempty"`
	// cpuModel is a model that "virsh cpu-models" lists, such as Skylake-Server. It needs cpuMode Custom.
	// +optional
	CPUModel string `json:"cpuModel,omitempty"`
	// domainType says whether the guest runs on the processor or is emulated. The default is kvm.
	// +optional
	DomainType LibvirtDomainType `json:"domainType,omitempty"`
}

// LibvirtDisk is an empty disk.
type LibvirtDisk struct {
	// name is a DNS label of at most 20 characters. The guest finds the disk at /dev/disk/by-id/virtio-<name>.
	Name string `json:"name"`
	// size is a multiple of 1Mi.
	Size resource.Quantity `json:"size"`
}

// LibvirtNetwork is a network adapter.
type LibvirtNetwork struct {
	// network is the name of one of libvirt's virtual networks. It excludes bridge.
	// +optional
	Network string `json:"network,omitempty"`
	// bridge is the name of a bridge of the hypervisor, such as br0.
	// +optional
	Bridge string `json:"bridge,omitempty"`
	// ipPools name the IPPools from each of which the adapter gets one static address. With none it uses DHCP.
	// +optional
	// +listType=set
	IPPools []string `json:"ipPools,omitempty"`
}

// LibvirtFirmware is the firmware of a guest.
// +enum
type LibvirtFirmware string

const (
	// LibvirtBIOS is QEMU's own BIOS.
	LibvirtBIOS LibvirtFirmware = "BIOS"
	// LibvirtUEFI is the hypervisor's UEFI firmware, without Secure Boot.
	LibvirtUEFI LibvirtFirmware = "UEFI"
)

// LibvirtCPUMode says which processor a guest sees.
// +enum
type LibvirtCPUMode string

const (
	// LibvirtHostPassthrough is the hypervisor's own processor. An emulated guest gets all that QEMU can emulate.
	LibvirtHostPassthrough LibvirtCPUMode = "HostPassthrough"
	// LibvirtHostModel is the model closest to the hypervisor's processor.
	LibvirtHostModel LibvirtCPUMode = "HostModel"
	// LibvirtCustomCPU is the model that cpuModel names.
	LibvirtCustomCPU LibvirtCPUMode = "Custom"
)

// LibvirtDomainType says how a guest is run.
// +enum
type LibvirtDomainType string

const (
	// LibvirtKVM runs the guest on the hypervisor's processor.
	LibvirtKVM LibvirtDomainType = "kvm"
	// LibvirtQEMU emulates the processor, which is many times slower and needs no KVM.
	LibvirtQEMU LibvirtDomainType = "qemu"
)

// LibvirtOverrides replace fields of a LibvirtSpec.
type LibvirtOverrides struct {
	// host replaces the spec's. An empty string selects the account's endpoint.
	// +optional
	Host *string `json:"host,omitempty"`
	// storagePool replaces the spec's.
	// +optional
	StoragePool string `json:"storagePool,omitempty"`
	// baseVolume replaces the spec's.
	// +optional
	BaseVolume string `json:"baseVolume,omitempty"`
	// cpus replaces the spec's.
	// +optional
	CPUs int32 `json:"cpus,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// diskSize replaces the spec's.
	// +optional
	DiskSize *resource.Quantity `json:"diskSize,omitempty"`
	// networks replace the spec's.
	// +optional
	// +listType=atomic
	Networks []LibvirtNetwork `json:"networks,omitempty"`
}

// LibvirtVolumePrefix starts the name of every volume that Remuda creates.
const LibvirtVolumePrefix = "remuda-"

// Summary implements ProviderConfig.
func (s *LibvirtSpec) Summary() ProviderSummary {
	summary := sizedSummary(s.CPUs, s.Memory, 0)
	summary.Image, summary.Hardware = s.BaseVolume, s.Host
	return summary
}

// IPPools implements IPPoolConfig.
func (s *LibvirtSpec) IPPools() (names [][]string) {
	for _, network := range s.Networks {
		names = append(names, network.IPPools)
	}
	return names
}

// usesForeignDHCP reports whether an adapter gets an address of which libvirt has no lease.
func (s *LibvirtSpec) usesForeignDHCP() bool {
	return slices.ContainsFunc(s.Networks, func(network LibvirtNetwork) bool { return network.Bridge != "" && len(network.IPPools) == 0 })
}

// SetImage implements ImageConfig.
func (s *LibvirtSpec) SetImage(image string) { s.BaseVolume = image }

// LibvirtURI is where a hypervisor of a CloudAccount is reached.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type LibvirtURI struct {
	// Transport is tls, ssh or unix.
	Transport string
	// Address is host:port, and User who logs in over SSH.
	Address, User string
	// Socket is the path of libvirt's socket. Over SSH it may be empty.
	Socket string
	// Driver is the URI that the daemon is asked to open, such as qemu:///system.
	Driver string
}

// ParseLibvirtURI reads the endpoint of a hypervisor. It takes none of the parameters by which libvirt's own
// client reads files, runs commands or skips checks. Its errors do not repeat the text, which may contain a password.
func ParseLibvirtURI(text string) (LibvirtURI, error) {
	malformed := errors.New("must be qemu+tls://HOST[:PORT]/system, qemu+ssh://USER@HOST[:PORT]/system or qemu+unix:///system?socket=PATH")
	parsed, err := url.Parse(text)
	if err != nil || parsed.Fragment != "" || (parsed.Path != "/system" && parsed.Path != "/session") {
		return LibvirtURI{}, malformed
	}
	if _, set := parsed.User.Password(); set {
		return LibvirtURI{}, errors.New("may not contain a password")
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil || len(query) != len(query["socket"]) {
		return LibvirtURI{}, errors.New("may have no parameter but one socket")
	}
	uri := LibvirtURI{User: parsed.User.Username(), Socket: query.Get("socket"), Driver: "qemu://" + parsed.Path}
	if query.Has("socket") && !path.IsAbs(uri.Socket) {
		return LibvirtURI{}, errors.New("must give the socket as an absolute path")
	}
	if number, err := strconv.ParseUint(cmp.Or(parsed.Port(), "1"), 10, 16); err != nil || number == 0 {
		return LibvirtURI{}, errors.New("must have a port between 1 and 65535")
	}
	switch host := parsed.Hostname(); {
	case parsed.Scheme == "qemu+tls" && host != "" && uri.User == "" && uri.Socket == "":
		uri.Transport, uri.Address = "tls", net.JoinHostPort(host, cmp.Or(parsed.Port(), "16514"))
	case parsed.Scheme == "qemu+ssh" && host != "" && uri.User != "":
		uri.Transport, uri.Address = "ssh", net.JoinHostPort(host, cmp.Or(parsed.Port(), "22"))
	case parsed.Scheme == "qemu+unix" && parsed.Host == "" && uri.User == "" && uri.Socket != "":
		uri.Transport = "unix"
	default:
		return LibvirtURI{}, malformed
	}
	if parsed.Path == "/session" && uri.Socket == "" {
		return LibvirtURI{}, errors.New("must name the socket of a session")
	}
	return uri, nil
}
