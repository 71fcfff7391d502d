package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/resource"
)

// PowerVSSpec describes a machine on IBM Power Virtual Server, in the workspace that is the account's project.
// Objects are given by name or by ID.
type PowerVSSpec struct {
	// image is one of the workspace's boot images.
	// +optional
	Image string `json:"image,omitempty"`
	// network is the instance's network.
	// +optional
	Network string `json:"network,omitempty"`
	// networkPattern is a regular expression that matches the name of just one network. It excludes network.
	// +optional
	NetworkPattern string `json:"networkPattern,omitempty"`
	// keyPairName is an SSH key of the workspace.
	// +optional
	KeyPairName string `json:"keyPairName,omitempty"`
	// systemType is the sort of host. The default is s922.
	// +optional
	SystemType string `json:"systemType,omitempty"`
	// processorType says how cores are shared. The default is Shared.
	// +optional
	ProcessorType PowerVSProcessorType `json:"processorType,omitempty"`
	// processors is the number of cores, in steps of 0.25, or of 1 if dedicated. The default is 0.5, or 1 if
	// dedicated.
	// +optional
	Processors *resource.Quantity `json:"processors,omitempty"`
	// memory is a multiple of 1Gi. The default is 32Gi.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// storageType is the boot volume's tier. The default is tier3.
	// +optional
	StorageType string `json:"storageType,omitempty"`
	// placementGroup is the ID of a server placement group.
	// +optional
	PlacementGroup string `json:"placementGroup,omitempty"`
	// tags are user tags.
	// +optional
	// +listType=set
	Tags []string `json:"tags,omitempty"`
	// loadBalancers are VPC application load balancers, which get the instance's address.
	// +optional
	// +listType=atomic
	LoadBalancers []PowerVSLoadBalancer `json:"loadBalancers,omitempty"`
}

// PowerVSProcessorType says how the cores of an instance are shared.
// +enum
type PowerVSProcessorType string

// The values of PowerVSProcessorType.
const (
	PowerVSShared    PowerVSProcessorType = "Shared"
	PowerVSCapped    PowerVSProcessorType = "Capped"
	PowerVSDedicated PowerVSProcessorType = "Dedicated"
)

// PowerVSLoadBalancer is a VPC application load balancer.
type PowerVSLoadBalancer struct {
	// name of the load balancer, or its ID.
	Name string `json:"name"`
	// pool is the name or ID of a pool. The default is every pool that is a listener's default, on that listener's
	// port.
	// +optional
	Pool string `json:"pool,omitempty"`
	// port is the instance's port. It is given together with pool.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=65535
	Port int32 `json:"port,omitempty"`
}

// PowerVSOverrides replace fields of a PowerVSSpec.
type PowerVSOverrides struct {
	// image replaces the spec's.
	// +optional
	Image string `json:"image,omitempty"`
	// network replaces the spec's.
	// +optional
	Network string `json:"network,omitempty"`
	// systemType replaces the spec's.
	// +optional
	SystemType string `json:"systemType,omitempty"`
	// processorType replaces the spec's.
	// +optional
	ProcessorType PowerVSProcessorType `json:"processorType,omitempty"`
	// processors replaces the spec's.
	// +optional
	Processors *resource.Quantity `json:"processors,omitempty"`
	// memory replaces the spec's.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// placementGroup replaces the spec's.
	// +optional
	PlacementGroup string `json:"placementGroup,omitempty"`
}

// Summary implements ProviderConfig.
func (s *PowerVSSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: WithDefaults(s).SystemType, Image: s.Image}
}

// SetImage implements ImageConfig.
func (s *PowerVSSpec) SetImage(image string) { s.Image = image }
