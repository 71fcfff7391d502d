package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// CloudDirectorSpec describes a machine on VMware Cloud Director, in the organisation that is the account's project.
type CloudDirectorSpec struct {
	// vdc is the name of the virtual datacenter.
	VDC string `json:"vdc"`
	// vApp is the name of an existing vApp, to which the VM is added.
	VApp string `json:"vApp"`
	// catalog is the name of the catalog that contains the template.
	Catalog string `json:"catalog"`
	// template is the name of a vApp template with one VM.
	// +optional
	Template string `json:"template,omitempty"`
	// networks get one adapter each. The first is the primary.
	// +listType=atomic
	// +k8s:validation:maxItems=10
	Networks []CloudDirectorNetwork `json:"networks"`

	// cpus is the number of virtual CPUs. The default is the sizing policy's, or the template's.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=960
	CPUs int32 `json:"cpus,omitempty"`
	// coresPerSocket divides the CPUs into sockets.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=960
	CoresPerSocket int32 `json:"coresPerSocket,omitempty"`
	// memory is a multiple of 4Mi. The default is the sizing policy's, or the template's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// sizingPolicy is the name of one of the datacenter's VM sizing policies.
	// +optional
	SizingPolicy string `json:"sizingPolicy,omitempty"`
	// placementPolicy is the name of one of its VM placement policies.
	// +optional
	PlacementPolicy string `json:"placementPolicy,omitempty"`

	// diskSize grows the system disk.
	// +optional
	DiskSize *resource.Quantity `json:"diskSize,omitempty"`
	// diskBusType is the system disk's controller. The default is the template's.
	// +optional
	DiskBusType CloudDirectorBusType `json:"diskBusType,omitempty"`
	// diskIOPS is reserved for the system disk.
	// +optional
	DiskIOPS int32 `json:"diskIOPS,omitempty"`
	// storageProfile is the name of the storage policy. The default is the datacenter's.
	// +optional
	StorageProfile string `json:"storageProfile,omitempty"`
	// metadata is attached to the VM.
	// +optional
	Metadata map[string]string `json:"metadata,omitempty"`
}

// CloudDirectorNetwork is a network adapter.
type CloudDirectorNetwork struct {
	// name of a network of the vApp.
	Name string `json:"name"`
	// ipAllocationMode says where the address comes from. The default is DHCP.
	// +optional
	IPAllocationMode CloudDirectorIPMode `json:"ipAllocationMode,omitempty"`
}

// CloudDirectorIPMode says where an adapter's address comes from.
// +enum
type CloudDirectorIPMode string

// The values of CloudDirectorIPMode.
const (
	CloudDirectorDHCP CloudDirectorIPMode = "DHCP"
	CloudDirectorPool CloudDirectorIPMode = "Pool"
)

// CloudDirectorBusType is a disk controller.
// +enum
type CloudDirectorBusType string

// The values of CloudDirectorBusType.
const (
	CloudDirectorBusIDE         CloudDirectorBusType = "IDE"
	CloudDirectorBusParallel    CloudDirectorBusType = "Parallel"
	CloudDirectorBusSAS         CloudDirectorBusType = "SAS"
	CloudDirectorBusParavirtual CloudDirectorBusType = "Paravirtual"
	CloudDirectorBusSATA        CloudDirectorBusType = "SATA"
	CloudDirectorBusNVMe        CloudDirectorBusType = "NVMe"
)

// CloudDirectorOverrides replace fields of a CloudDirectorSpec.
type CloudDirectorOverrides struct {
	// vdc replaces the spec's.
	// +optional
	VDC string `json:"vdc,omitempty"`
	// vApp replaces the spec's.
	// +optional
	VApp string `json:"vApp,omitempty"`
	// catalog replaces the spec's.
	// +optional
	Catalog string `json:"catalog,omitempty"`
	// template replaces the spec's.
	// +optional
	Template string `json:"template,omitempty"`
	// networks replace the spec's.
	// +optional
	// +listType=atomic
	Networks []CloudDirectorNetwork `json:"networks,omitempty"`
	// cpus replaces the spec's.
	// +optional
	CPUs int32 `json:"cpus,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// sizingPolicy replaces the spec's.
	// +optional
	SizingPolicy string `json:"sizingPolicy,omitempty"`
	// placementPolicy replaces the spec's.
	// +optional
	PlacementPolicy string `json:"placementPolicy,omitempty"`
	// storageProfile replaces the spec's.
	// +optional
	StorageProfile string `json:"storageProfile,omitempty"`
}

// Summary implements ProviderConfig.
func (s *CloudDirectorSpec) Summary() ProviderSummary {
	summary := sizedSummary(s.CPUs, s.Memory, 0)
	summary.Image = s.Template
	return summary
}

// SetImage implements ImageConfig.
func (s *CloudDirectorSpec) SetImage(image string) { s.Template = image }
