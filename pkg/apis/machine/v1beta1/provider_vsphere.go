package v1beta1

import (
	"cmp"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// VSphereSpec describes a machine on VMware vSphere. Inventory objects are given by name, by path, or by managed
// object ID.
type VSphereSpec struct {
	// datacenter contains the VM.
	Datacenter string `json:"datacenter"`
	// cluster is the compute cluster or standalone host. It is needed unless resourcePool is given, or
	// the datacenter has only one.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// resourcePool contains the VM. The default is the cluster's root pool.
	// +optional
	ResourcePool string `json:"resourcePool,omitempty"`
	// folder contains the VM, and must exist. The default is the datacenter's VM folder.
	// +optional
	Folder string `json:"folder,omitempty"`
	// datastore contains the VM's files. The default is the template's.
	// +optional
	Datastore string `json:"datastore,omitempty"`
	// datastoreCluster has Storage DRS choose the datastore. It excludes datastore.
	// +optional
	DatastoreCluster string `json:"datastoreCluster,omitempty"`
	// storagePolicy names the storage policy of the VM and its disks. It needs a datastore that can meet it.
	// +optional
	StoragePolicy string `json:"storagePolicy,omitempty"`

	// template is the template or VM to clone.
	// +optional
	Template string `json:"template,omitempty"`
	// cloneMode says whether the template's disks are copied or shared. The default is Full.
	// +optional
	CloneMode VSphereCloneMode `json:"cloneMode,omitempty"`
	// snapshot of the template from which a linked clone starts. The default is its current snapshot.
	// +optional
	Snapshot string `json:"snapshot,omitempty"`

	// cpus is the number of virtual CPUs. The default is the template's.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=960
	CPUs int32 `json:"cpus,omitempty"`
	// coresPerSocket divides the CPUs into sockets.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=960
	CoresPerSocket int32 `json:"coresPerSocket,omitempty"`
	// memory is a multiple of 4Mi. The default is the template's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// diskSize grows the template's first disk. A linked clone's disk cannot grow.
	// +optional
	DiskSize *resource.Quantity `json:"diskSize,omitempty"`
	// dataDisks are further, empty disks, which are destroyed with the VM.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	// +k8s:validation:maxItems=29
	DataDisks []VSphereDisk `json:"dataDisks,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// networks replace the template's network adapters, with one vmxnet3 adapter each.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=10
	Networks []VSphereNetwork `json:"networks,omitempty"`
	// pciDevices are passed through to the VM, whose memory is then reserved in full.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=64
	PCIDevices []VSpherePCIDevice `json:"pciDevices,omitempty"`
	// extraConfig contains further advanced settings of the VM.
	// +optional
	ExtraConfig map[string]string `json:"extraConfig,omitempty"`

	// tagIDs are the URNs of vSphere tags to attach to the VM.
	// +optional
	// +listType=set
	TagIDs []string `json:"tagIDs,omitempty"`
	// vmGroup is an existing DRS group of the cluster, which the VM joins before it is powered on.
	// +optional
	VMGroup string `json:"vmGroup,omitempty"`
	// antiAffinityGroup has DRS prefer different hosts for the VMs of one namespace that give the same name.
	// +optional
	AntiAffinityGroup string `json:"antiAffinityGroup,omitempty"`
}

// VSphereCloneMode says how a template's disks are cloned.
// +enum
type VSphereCloneMode string

const (
	// VSphereFullClone copies the disks.
	VSphereFullClone VSphereCloneMode = "Full"
	// VSphereLinkedClone stores only what differs from a snapshot of the template.
	VSphereLinkedClone VSphereCloneMode = "Linked"
)

// VSphereDisk is an empty disk.
type VSphereDisk struct {
	// name tells the disks of this list apart.
	Name string `json:"name"`
	// size is a multiple of 1Mi.
	Size resource.Quantity `json:"size"`
	// provisioningMode says when space is allocated. The default is Thin.
	// +optional
	ProvisioningMode VSphereProvisioningMode `json:"provisioningMode,omitempty"`
}

// VSphereProvisioningMode says when a disk's space is allocated.
// +enum
type VSphereProvisioningMode string

const (
	// VSphereThin allocates space as it is written.
	VSphereThin VSphereProvisioningMode = "Thin"
	// VSphereThick allocates all space at once, and zeroes it as it is written.
	VSphereThick VSphereProvisioningMode = "Thick"
	// VSphereEagerlyZeroed allocates and zeroes all space at once.
	VSphereEagerlyZeroed VSphereProvisioningMode = "EagerlyZeroed"
)

// VSphereNetwork is a network adapter.
type VSphereNetwork struct {
	// name of the network, distributed port group or NSX segment.
	Name string `json:"name"`
	// ipPools name the IPPools from each of which the adapter gets one static address. With none it uses DHCP.
	// +optional
	// +listType=set
	IPPools []string `json:"ipPools,omitempty"`
}

// VSpherePCIDevice is a virtual GPU, or a whole device that DRS finds on some host.
type VSpherePCIDevice struct {
	// vgpuProfile is an NVIDIA vGPU profile, such as grid_t4-4q. It excludes the other fields.
	// +optional
	VGPUProfile string `json:"vgpuProfile,omitempty"`
	// vendorID is the PCI vendor, such as 0x10de.
	// +optional
	VendorID int32 `json:"vendorID,omitempty"`
	// deviceID is the PCI device, such as 0x1eb8.
	// +optional
	DeviceID int32 `json:"deviceID,omitempty"`
}

// VSphereOverrides replace fields of a VSphereSpec.
type VSphereOverrides struct {
	// datacenter replaces the spec's.
	// +optional
	Datacenter string `json:"datacenter,omitempty"`
	// cluster replaces the spec's.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// resourcePool replaces the spec's. An empty string removes it.
	// +optional
	ResourcePool *string `json:"resourcePool,omitempty"`
	// folder replaces the spec's.
	// +optional
	Folder string `json:"folder,omitempty"`
	// datastore replaces the spec's. An empty string removes it.
	// +optional
	Datastore *string `json:"datastore,omitempty"`
	// datastoreCluster replaces the spec's. An empty string removes it.
	// +optional
	DatastoreCluster *string `json:"datastoreCluster,omitempty"`
	// template replaces the spec's.
	// +optional
	Template string `json:"template,omitempty"`
	// cpus replaces the spec's.
	// +optional
	CPUs int32 `json:"cpus,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// networks replace the spec's.
	// +optional
	// +listType=atomic
	Networks []VSphereNetwork `json:"networks,omitempty"`
	// pciDevices replace the spec's.
	// +optional
	// +listType=atomic
	PCIDevices []VSpherePCIDevice `json:"pciDevices,omitempty"`
	// tagIDs replace the spec's.
	// +optional
	// +listType=set
	TagIDs []string `json:"tagIDs,omitempty"`
	// vmGroup replaces the spec's.
	// +optional
	VMGroup string `json:"vmGroup,omitempty"`
}

// Summary implements ProviderConfig.
func (s *VSphereSpec) Summary() ProviderSummary {
	summary := sizedSummary(s.CPUs, s.Memory, s.GPUs())
	summary.Region, summary.Image, summary.Hardware = s.Datacenter, s.Template, s.Cluster
	if path.IsAbs(s.Cluster) {
		summary.Hardware = path.Base(s.Cluster)
	}
	return summary
}

// IPPools implements IPPoolConfig.
func (s *VSphereSpec) IPPools() (names [][]string) {
	for _, network := range s.Networks {
		names = append(names, network.IPPools)
	}
	return names
}

// SetImage implements ImageConfig.
func (s *VSphereSpec) SetImage(image string) { s.Template = image }

// GPUs counts the devices that are NVIDIA's.
func (s *VSphereSpec) GPUs() int64 {
	const nvidia = 0x10de
	var count int64
	for _, device := range s.PCIDevices {
		if cmp.Or(device.VendorID, nvidia) == nvidia {
			count++
		}
	}
	return count
}

// sizedSummary is the summary of an instance whose spec gives a size, and no instance type.
func sizedSummary(cpus int32, memory *resource.Quantity, gpus int64) ProviderSummary {
	if cpus == 0 || memory == nil {
		return ProviderSummary{}
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(cpus), resource.DecimalSI),
		corev1.ResourceMemory: memory.DeepCopy(),
	}
	if gpus > 0 {
		capacity[ResourceGPU] = *resource.NewQuantity(gpus, resource.DecimalSI)
	}
	return ProviderSummary{InstanceType: fmt.Sprintf("%dcpu-%s", cpus, memory), Capacity: capacity}
}
