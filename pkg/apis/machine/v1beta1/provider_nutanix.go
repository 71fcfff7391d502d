package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// NutanixSpec describes a machine on Nutanix AHV. Objects are given by name or by UUID.
type NutanixSpec struct {
	// cluster is the Prism Element cluster.
	Cluster string `json:"cluster"`
	// subnets get one network adapter each.
	// +listType=atomic
	Subnets []string `json:"subnets"`
	// image is the disk image of the system disk.
	// +optional
	Image string `json:"image,omitempty"`
	// project contains the VM. The default is the user's default project.
	// +optional
	Project string `json:"project,omitempty"`

	// vcpuSockets is the number of CPU sockets.
	VCPUSockets int32 `json:"vcpuSockets"`
	// vcpusPerSocket is the number of cores in each. The default is 1.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=1024
	VCPUsPerSocket int32 `json:"vcpusPerSocket,omitempty"`
	// cpuPassthrough shows the guest the host's CPU features, for nested virtualisation.
	// +optional
	CPUPassthrough bool `json:"cpuPassthrough,omitempty"`
	// memory is a multiple of 1Mi.
	Memory *resource.Quantity `json:"memory"`
	// systemDiskSize grows the image's disk.
	// +optional
	SystemDiskSize *resource.Quantity `json:"systemDiskSize,omitempty"`
	// dataDisks are further disks, which are destroyed with the VM.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=255
	DataDisks []NutanixDisk `json:"dataDisks,omitempty"`
	// bootType is the firmware. The default is Legacy.
	// +optional
	BootType NutanixBootType `json:"bootType,omitempty"`
	// gpus are passed through to the VM.
	// +optional
	// +listType=atomic
	GPUs []NutanixGPU `json:"gpus,omitempty"`
	// categories must exist, and are attached to the VM.
	// +optional
	// +listType=atomic
	Categories []NutanixCategory `json:"categories,omitempty"`
}

// NutanixBootType is the firmware of a VM.
// +enum
type NutanixBootType string

// The values of NutanixBootType.
const (
	NutanixBootLegacy NutanixBootType = "Legacy"
	NutanixBootUEFI   NutanixBootType = "UEFI"
	NutanixBootSecure NutanixBootType = "SecureBoot"
)

// NutanixDisk is a disk or a CD-ROM drive.
type NutanixDisk struct {
	// size is a multiple of 1Mi. A disk needs it unless it has an image.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// image fills the disk.
	// +optional
	Image string `json:"image,omitempty"`
	// deviceType is Disk by default.
	// +optional
	DeviceType NutanixDeviceType `json:"deviceType,omitempty"`
	// adapter is the bus. The default is SCSI for a disk, and SATA for a CD-ROM drive.
	// +optional
	Adapter NutanixAdapter `json:"adapter,omitempty"`
	// deviceIndex is the position on the bus. The default is the first that is free.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=255
	DeviceIndex *int32 `json:"deviceIndex,omitempty"`
	// storageContainerUUID is the storage container that contains the disk.
	// +optional
	StorageContainerUUID string `json:"storageContainerUUID,omitempty"`
	// flashMode keeps the disk on the fastest tier.
	// +optional
	FlashMode bool `json:"flashMode,omitempty"`
}

// NutanixDeviceType is a sort of drive.
// +enum
type NutanixDeviceType string

// The values of NutanixDeviceType.
const (
	NutanixDeviceDisk  NutanixDeviceType = "Disk"
	NutanixDeviceCDROM NutanixDeviceType = "CDROM"
)

// NutanixAdapter is a bus for drives.
// +enum
type NutanixAdapter string

// The values of NutanixAdapter.
const (
	NutanixAdapterSCSI NutanixAdapter = "SCSI"
	NutanixAdapterIDE  NutanixAdapter = "IDE"
	NutanixAdapterPCI  NutanixAdapter = "PCI"
	NutanixAdapterSATA NutanixAdapter = "SATA"
)

// NutanixGPU selects one of the cluster's GPUs or vGPU profiles, by exactly one field.
type NutanixGPU struct {
	// name is the model or profile, such as "Tesla T4 compute".
	// +optional
	Name string `json:"name,omitempty"`
	// deviceID is its device ID.
	// +optional
	DeviceID int32 `json:"deviceID,omitempty"`
}

// NutanixCategory is one value of a category.
type NutanixCategory struct {
	// key is the category's name.
	Key string `json:"key"`
	// value is one of its values.
	Value string `json:"value"`
}

// NutanixOverrides replace fields of a NutanixSpec.
type NutanixOverrides struct {
	// cluster replaces the spec's.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// subnets replace the spec's.
	// +optional
	// +listType=atomic
	Subnets []string `json:"subnets,omitempty"`
	// image replaces the spec's.
	// +optional
	Image string `json:"image,omitempty"`
	// vcpuSockets replaces the spec's.
	// +optional
	VCPUSockets int32 `json:"vcpuSockets,omitempty"`
	// vcpusPerSocket replaces the spec's.
	// +optional
	VCPUsPerSocket int32 `json:"vcpusPerSocket,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// gpus replace the spec's.
	// +optional
	// +listType=atomic
	GPUs []NutanixGPU `json:"gpus,omitempty"`
}

// Summary implements ProviderConfig.
func (s *NutanixSpec) Summary() ProviderSummary {
	summary := sizedSummary(s.VCPUSockets*WithDefaults(s).VCPUsPerSocket, s.Memory, int64(len(s.GPUs)))
	summary.Image = s.Image
	return summary
}

// SetImage implements ImageConfig.
func (s *NutanixSpec) SetImage(image string) { s.Image = image }
