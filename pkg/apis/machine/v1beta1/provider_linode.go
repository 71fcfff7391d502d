package v1beta1

// LinodeSpec describes a machine on Linode.
type LinodeSpec struct {
	// region is the ID of a region that has the Metadata service, such as de-fra-2.
	Region string `json:"region"`
	// type is the ID of the plan, such as g6-standard-4.
	Type string `json:"type"`
	// image is the ID of an image that has cloud-init, such as linode/ubuntu24.04 or private/123.
	// +optional
	Image string `json:"image,omitempty"`
	// authorizedKeys are public SSH keys for root.
	// +optional
	// +listType=set
	AuthorizedKeys []string `json:"authorizedKeys,omitempty"`
	// privateIP adds an address in the region's shared private network.
	// +optional
	PrivateIP bool `json:"privateIP,omitempty"`
	// interfaces are up to three network interfaces, in order. The default is one public interface.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=3
	Interfaces []LinodeInterface `json:"interfaces,omitempty"`
	// firewallID is the ID of a Cloud Firewall.
	// +optional
	FirewallID int32 `json:"firewallID,omitempty"`
	// placementGroupID is the ID of a placement group.
	// +optional
	PlacementGroupID int32 `json:"placementGroupID,omitempty"`
	// diskEncryption encrypts the local disks. The default is the region's.
	// +optional
	DiskEncryption *bool `json:"diskEncryption,omitempty"`
	// backups turns on the Backups service, which costs extra.
	// +optional
	Backups bool `json:"backups,omitempty"`
	// nodeBalancers are those that the machine joins. They need privateIP.
	// +optional
	// +listType=atomic
	NodeBalancers []LinodeNodeBalancer `json:"nodeBalancers,omitempty"`
	// tags are added to the instance's tags.
	// +optional
	// +listType=set
	Tags []string `json:"tags,omitempty"`
}

// LinodeInterface is an interface in an instance's configuration profile.
type LinodeInterface struct {
	// purpose is the sort of network.
	Purpose LinodeInterfacePurpose `json:"purpose"`
	// label names the VLAN, for the purpose VLAN.
	// +optional
	Label string `json:"label,omitempty"`
	// ipamAddress is the address in the VLAN, as a CIDR. It suits only a single Machine.
	// +optional
	IPAMAddress string `json:"ipamAddress,omitempty"`
	// subnetID is the ID of the subnet, for the purpose VPC.
	// +optional
	SubnetID int32 `json:"subnetID,omitempty"`
	// publicNAT maps the instance's public address to its address in the VPC.
	// +optional
	PublicNAT bool `json:"publicNAT,omitempty"`
}

// LinodeInterfacePurpose is the sort of network that an interface is in.
// +enum
type LinodeInterfacePurpose string

const (
	// LinodePublic is the internet.
	LinodePublic LinodeInterfacePurpose = "Public"
	// LinodeVLAN is a private layer 2 network.
	LinodeVLAN LinodeInterfacePurpose = "VLAN"
	// LinodeVPC is a subnet of a VPC.
	LinodeVPC LinodeInterfacePurpose = "VPC"
)

// LinodeNodeBalancer is membership of one port of a NodeBalancer.
type LinodeNodeBalancer struct {
	// id of the NodeBalancer.
	ID int32 `json:"id"`
	// configID is the ID of the NodeBalancer's configuration for a port.
	ConfigID int32 `json:"configID"`
	// port on which the machine takes the traffic.
	Port int32 `json:"port"`
}

// LinodeOverrides replace fields of a LinodeSpec.
type LinodeOverrides struct {
	// region replaces the region.
	// +optional
	Region string `json:"region,omitempty"`
	// type replaces the plan.
	// +optional
	Type string `json:"type,omitempty"`
	// interfaces replaces all interfaces.
	// +optional
	// +listType=atomic
	Interfaces []LinodeInterface `json:"interfaces,omitempty"`
	// placementGroupID replaces the placement group.
	// +optional
	PlacementGroupID int32 `json:"placementGroupID,omitempty"`
}

// Summary implements ProviderConfig.
func (s *LinodeSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: s.Type, Region: s.Region, Image: s.Image}
}

// SetImage implements ImageConfig.
func (s *LinodeSpec) SetImage(image string) { s.Image = image }
