package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// IBMCloudSpec describes a machine on IBM Cloud VPC. The region is the account's. Resources are given
// by name or by ID.
type IBMCloudSpec struct {
	// profile is the size, such as bx2-4x16.
	Profile string `json:"profile"`
	// image is the boot image.
	// +optional
	Image string `json:"image,omitempty"`
	// zone is the zone, such as us-south-1. If absent, the subnet's.
	// +optional
	Zone string `json:"zone,omitempty"`
	// resourceGroup contains the instance. If absent, the account's default group.
	// +optional
	ResourceGroup string `json:"resourceGroup,omitempty"`

	// vpc is the virtual private cloud.
	VPC string `json:"vpc"`
	// networkResourceGroup is the resource group in which the VPC must be. If absent, any.
	// +optional
	NetworkResourceGroup string `json:"networkResourceGroup,omitempty"`
	// subnet is the subnet of the primary interface. It is required, here or in each zone's overrides.
	// +optional
	Subnet string `json:"subnet,omitempty"`
	// securityGroups are those of the primary interface. If absent, the VPC's default group.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=5
	SecurityGroups []string `json:"securityGroups,omitempty"`
	// loadBalancers are the load balancer pools that the instance joins.
	// +optional
	// +listType=atomic
	LoadBalancers []IBMCloudLoadBalancer `json:"loadBalancers,omitempty"`

	// bootVolume is the system disk. It is always deleted with the instance.
	// +optional
	BootVolume IBMCloudVolume `json:"bootVolume,omitzero"`
	// dedicatedHost is the dedicated host to run on.
	// +optional
	DedicatedHost string `json:"dedicatedHost,omitempty"`
	// sshKeys are SSH keys of the region.
	// +optional
	// +listType=set
	SSHKeys []string `json:"sshKeys,omitempty"`
	// tags are user tags for the instance and its boot volume, such as env:prod.
	// +optional
	// +listType=set
	Tags []string `json:"tags,omitempty"`
}

// IBMCloudOverrides replace fields of an IBMCloudSpec.
type IBMCloudOverrides struct {
	// profile replaces the size.
	// +optional
	Profile string `json:"profile,omitempty"`
	// image replaces the boot image.
	// +optional
	Image string `json:"image,omitempty"`
	// zone replaces the zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// subnet replaces the subnet.
	// +optional
	Subnet string `json:"subnet,omitempty"`
	// dedicatedHost replaces the dedicated host. An empty string means none.
	// +optional
	DedicatedHost *string `json:"dedicatedHost,omitempty"`
}

// IBMCloudVolume is a block storage volume.
type IBMCloudVolume struct {
	// size is a whole number of Gi. The default is the image's minimum.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// profile is the volume profile. The default is general-purpose.
	// +optional
	Profile string `json:"profile,omitempty"`
	// iops is the provisioned operations a second, for the profiles custom and sdp.
	// +optional
	IOPS int32 `json:"iops,omitempty"`
	// bandwidthMbps is the provisioned bandwidth, for the profile sdp.
	// +optional
	BandwidthMbps int32 `json:"bandwidthMbps,omitempty"`
	// encryptionKey is the CRN of a root key. If absent, IBM manages the key.
	// +optional
	EncryptionKey string `json:"encryptionKey,omitempty"`
}

// IBMCloudLoadBalancer names a pool of an application load balancer.
type IBMCloudLoadBalancer struct {
	// name of the load balancer, or its ID.
	Name string `json:"name"`
	// pool is the name or ID of the pool.
	Pool string `json:"pool"`
	// port is the instance's port.
	Port int32 `json:"port"`
}

// Summary implements ProviderConfig.
func (s *IBMCloudSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: s.Profile, Zone: s.Zone, Image: s.Image}
}

// SetImage implements ImageConfig.
func (s *IBMCloudSpec) SetImage(image string) { s.Image = image }
