package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// OpenNebulaSpec describes a machine on OpenNebula. Objects are given by name or by ID.
type OpenNebulaSpec struct {
	// vcpus is the number of CPUs that the guest sees.
	VCPUs int32 `json:"vcpus"`
	// cpu is the share of the host's CPUs that the scheduler reserves, such as 500m. The default is vcpus.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// cpuModel is the processor that the guest sees, by libvirt's name. If absent, host-passthrough. Name a model that
	// all hosts support if VMs migrate between hosts that differ.
	// +optional
	CPUModel string `json:"cpuModel,omitempty"`
	// memory is a multiple of 1Mi.
	Memory *resource.Quantity `json:"memory"`
	// image is the system disk's. It must not be persistent.
	// +optional
	Image string `json:"image,omitempty"`
	// datastore contains the image, and tells it from others of its name.
	// +optional
	Datastore string `json:"datastore,omitempty"`
	// diskSize grows the system disk.
	// +optional
	DiskSize *resource.Quantity `json:"diskSize,omitempty"`
	// networks get one network adapter each.
	// +listType=atomic
	Networks []string `json:"networks"`
	// enableVNC gives the VM a console.
	// +optional
	EnableVNC bool `json:"enableVNC,omitempty"`
	// templateAttributes are further single-valued attributes of the VM, such as SCHED_REQUIREMENTS.
	// +optional
	TemplateAttributes map[string]string `json:"templateAttributes,omitempty"`
}

// OpenNebulaOverrides replace fields of an OpenNebulaSpec.
type OpenNebulaOverrides struct {
	// vcpus replaces the spec's.
	// +optional
	VCPUs int32 `json:"vcpus,omitempty"`
	// cpu replaces the spec's.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// image replaces the spec's.
	// +optional
	Image string `json:"image,omitempty"`
	// datastore replaces the spec's.
	// +optional
	Datastore string `json:"datastore,omitempty"`
	// networks replace the spec's.
	// +optional
	// +listType=atomic
	Networks []string `json:"networks,omitempty"`
	// templateAttributes replace the spec's.
	// +optional
	TemplateAttributes map[string]string `json:"templateAttributes,omitempty"`
}

// Summary implements ProviderConfig.
func (s *OpenNebulaSpec) Summary() ProviderSummary {
	summary := sizedSummary(s.VCPUs, s.Memory, 0)
	summary.Image = s.Image
	return summary
}

// SetImage implements ImageConfig.
func (s *OpenNebulaSpec) SetImage(image string) { s.Image = image }
