package v1beta1

// VultrSpec describes a machine on Vultr.
type VultrSpec struct {
	// region is the ID of the region, such as fra.
	Region string `json:"region"`
	// plan is the ID of the plan, such as vc2-4c-8gb.
	Plan string `json:"plan"`
	// physicalMachine requests a bare-metal server, of a bare-metal plan.
	// +optional
	PhysicalMachine bool `json:"physicalMachine,omitempty"`
	// image is the number of an operating system, such as "2284", the UUID of a snapshot, or the image
	// ID of a marketplace application.
	// +optional
	Image string `json:"image,omitempty"`
	// sshKeyIDs are IDs of the account's SSH keys, for root.
	// +optional
	// +listType=set
	SSHKeyIDs []string `json:"sshKeyIDs,omitempty"`
	// enableIPv6 gives the machine a public IPv6 address.
	// +optional
	EnableIPv6 bool `json:"enableIPv6,omitempty"`
	// enableVPC attaches the region's default VPC. It is not for physical machines.
	// +optional
	EnableVPC bool `json:"enableVPC,omitempty"`
	// vpcIDs are VPCs to attach, in place of the default. They are not for physical machines.
	// +optional
	// +listType=set
	VPCIDs []string `json:"vpcIDs,omitempty"`
	// firewallGroupID is the ID of a firewall group. It is not for physical machines.
	// +optional
	FirewallGroupID string `json:"firewallGroupID,omitempty"`
	// reservedIPv4 is the ID of a reserved IP to be the main address. It outlives the machine, and suits only a single Machine.
	// +optional
	ReservedIPv4 string `json:"reservedIPv4,omitempty"`
	// loadBalancerIDs are the load balancers that the machine joins. They are not for physical machines.
	// +optional
	// +listType=set
	LoadBalancerIDs []string `json:"loadBalancerIDs,omitempty"`
	// tags are added to the machine's tags.
	// +optional
	// +listType=set
	Tags []string `json:"tags,omitempty"`
}

// VultrOverrides replace fields of a VultrSpec.
type VultrOverrides struct {
	// region replaces the region.
	// +optional
	Region string `json:"region,omitempty"`
	// plan replaces the plan.
	// +optional
	Plan string `json:"plan,omitempty"`
	// vpcIDs replaces all VPCs.
	// +optional
	// +listType=set
	VPCIDs []string `json:"vpcIDs,omitempty"`
}

// Summary implements ProviderConfig.
func (s *VultrSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: s.Plan, Region: s.Region, Image: s.Image}
}

// SetImage implements ImageConfig.
func (s *VultrSpec) SetImage(image string) { s.Image = image }
