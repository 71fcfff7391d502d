package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// OpenStackSpec describes a machine on OpenStack. The region and the project are the account's.
type OpenStackSpec struct {
	// flavor is the name or ID of the flavor.
	Flavor string `json:"flavor"`
	// image is the name or ID of the image. A name must match one active image.
	// +optional
	Image string `json:"image,omitempty"`
	// availabilityZone is Nova's zone. If absent, Nova chooses.
	// +optional
	AvailabilityZone string `json:"availabilityZone,omitempty"`
	// keyName is the name of a key pair of the account's user.
	// +optional
	KeyName string `json:"keyName,omitempty"`

	// ports are the server's network ports, in order. If absent, it has one on the project's only internal network.
	// +optional
	// +listType=atomic
	Ports []OpenStackPort `json:"ports,omitempty"`
	// securityGroups are names or IDs of groups for the ports that name none. If absent, they get the project's default group.
	// +optional
	// +listType=set
	SecurityGroups []string `json:"securityGroups,omitempty"`
	// primarySubnet is the ID of the subnet whose address gets the floating IP and joins load
	// balancers. The default is the subnet of the first IPv4 address.
	// +optional
	PrimarySubnet string `json:"primarySubnet,omitempty"`
	// floatingIP gives the server a floating IP.
	// +optional
	FloatingIP *OpenStackFloatingIP `json:"floatingIP,omitempty"`
	// loadBalancerPools are the Octavia pools that the server joins.
	// +optional
	// +listType=atomic
	LoadBalancerPools []OpenStackPool `json:"loadBalancerPools,omitempty"`

	// rootVolume boots the server from a new Cinder volume, in place of the flavor's disk.
	// +optional
	RootVolume *OpenStackVolume `json:"rootVolume,omitempty"`
	// additionalBlockDevices are further disks, created and deleted with the server.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	AdditionalBlockDevices []OpenStackBlockDevice `json:"additionalBlockDevices,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// serverGroup places the server with, or away from, others.
	// +optional
	ServerGroup *OpenStackServerGroup `json:"serverGroup,omitempty"`
	// configDrive delivers user data on a drive, for networks without the metadata service.
	// +optional
	ConfigDrive bool `json:"configDrive,omitempty"`
	// metadata is added to the server's metadata.
	// +optional
	Metadata map[string]string `json:"metadata,omitempty"`
	// tags are added to the server's tags.
	// +optional
	// +listType=set
	Tags []string `json:"tags,omitempty"`
	// computeAPIVersion is the microversion of the call that creates the server. The default, and the least, is "2.52".
	// +optional
	ComputeAPIVersion string `json:"computeAPIVersion,omitempty"`
}

// OpenStackOverrides replace fields of an OpenStackSpec.
type OpenStackOverrides struct {
	// flavor replaces the flavor.
	// +optional
	Flavor string `json:"flavor,omitempty"`
	// availabilityZone replaces the zone.
	// +optional
	AvailabilityZone string `json:"availabilityZone,omitempty"`
	// ports replaces all ports.
	// +optional
	// +listType=atomic
	Ports []OpenStackPort `json:"ports,omitempty"`
	// primarySubnet replaces the primary subnet.
	// +optional
	PrimarySubnet string `json:"primarySubnet,omitempty"`
	// rootVolume replaces the root volume.
	// +optional
	RootVolume *OpenStackVolume `json:"rootVolume,omitempty"`
	// additionalBlockDevices replaces all further disks.
	// +optional
	// +listType=atomic
	AdditionalBlockDevices []OpenStackBlockDevice `json:"additionalBlockDevices,omitempty"`
	// serverGroup replaces the server group.
	// +optional
	ServerGroup *OpenStackServerGroup `json:"serverGroup,omitempty"`
}

// OpenStackFilter selects one network or subnet. All that is given must match.
type OpenStackFilter struct {
	// id of the network or subnet.
	// +optional
	ID string `json:"id,omitempty"`
	// name of the network or subnet.
	// +optional
	Name string `json:"name,omitempty"`
	// tags that it has.
	// +optional
	// +listType=set
	Tags []string `json:"tags,omitempty"`
}

// OpenStackPort is a Neutron port, created and deleted with the server.
type OpenStackPort struct {
	// network of the port. If absent, it is that of the first fixed IP's subnet, or else the project's only internal network.
	// +optional
	Network *OpenStackFilter `json:"network,omitempty"`
	// fixedIPs are the port's addresses. If absent, Neutron chooses.
	// +optional
	// +listType=atomic
	FixedIPs []OpenStackFixedIP `json:"fixedIPs,omitempty"`
	// securityGroups are names or IDs, in place of the server's.
	// +optional
	// +listType=set
	SecurityGroups []string `json:"securityGroups,omitempty"`
	// portSecurity, if false, turns off filtering and leaves the port without security groups. The default is the network's.
	// +optional
	PortSecurity *bool `json:"portSecurity,omitempty"`
	// allowedAddressPairs are further addresses that the port may send from, such as a virtual IP.
	// +optional
	// +listType=atomic
	AllowedAddressPairs []OpenStackAddressPair `json:"allowedAddressPairs,omitempty"`
	// vnicType is the type of the binding, such as direct for SR-IOV.
	// +optional
	VNICType string `json:"vnicType,omitempty"`
	// profile is the binding profile. The value of capabilities is a list with commas, and that of trusted is true or false.
	// +optional
	Profile map[string]string `json:"profile,omitempty"`
	// trunk makes the port the parent of a trunk.
	// +optional
	Trunk bool `json:"trunk,omitempty"`
}

// OpenStackFixedIP is an address of a port.
type OpenStackFixedIP struct {
	// subnet from which the address comes.
	// +optional
	Subnet *OpenStackFilter `json:"subnet,omitempty"`
	// ipAddress is one particular address, so it suits only a single Machine.
	// +optional
	IPAddress string `json:"ipAddress,omitempty"`
}

// OpenStackAddressPair is a further address that a port may send from.
type OpenStackAddressPair struct {
	// ipAddress is an address or a CIDR.
	IPAddress string `json:"ipAddress"`
	// macAddress is the port's own by default.
	// +optional
	MACAddress string `json:"macAddress,omitempty"`
}

// OpenStackFloatingIP is a server's floating IP. Exactly one field is set.
type OpenStackFloatingIP struct {
	// network is the name or ID of the external network from which to allocate one. It is released with the server.
	// +optional
	Network string `json:"network,omitempty"`
	// address is a floating IP that the project has already, and keeps. It suits only a single Machine.
	// +optional
	Address string `json:"address,omitempty"`
}

// OpenStackPool is membership of an Octavia pool.
type OpenStackPool struct {
	// id of the pool.
	ID string `json:"id"`
	// port on which the server takes the pool's traffic.
	Port int32 `json:"port"`
}

// OpenStackVolume is a Cinder volume.
type OpenStackVolume struct {
	// size in whole GiB, such as 100Gi.
	Size resource.Quantity `json:"size"`
	// type is the name of the volume type.
	// +optional
	Type string `json:"type,omitempty"`
	// availabilityZone is Cinder's zone. If absent, Cinder chooses.
	// +optional
	AvailabilityZone string `json:"availabilityZone,omitempty"`
}

// OpenStackBlockDevice is a further disk.
type OpenStackBlockDevice struct {
	// name is the device's tag in the server's metadata, and the end of the volume's name. It is not "root".
	Name            string `json:"name"`
	OpenStackVolume `json:",inline"`
	// storage is where the disk lives. The default is Volume.
	// +optional
	Storage OpenStackStorage `json:"storage,omitempty"`
}

// OpenStackStorage is where a disk lives.
// +enum
type OpenStackStorage string

const (
	// OpenStackStorageVolume is a Cinder volume.
	OpenStackStorageVolume OpenStackStorage = "Volume"
	// OpenStackStorageLocal is a part of the flavor's ephemeral space.
	OpenStackStorageLocal OpenStackStorage = "Local"
)

// OpenStackServerGroup is a Nova server group.
type OpenStackServerGroup struct {
	// name is the name or ID of a group that exists, or with a policy the name of one for Remuda to keep.
	Name string `json:"name"`
	// policy has Remuda create the group for its first server, and delete it after its last.
	// +optional
	Policy OpenStackServerGroupPolicy `json:"policy,omitempty"`
}

// OpenStackServerGroupPolicy is how a group's servers are placed.
// +enum
type OpenStackServerGroupPolicy string

const (
	// OpenStackAffinity puts all on one host.
	OpenStackAffinity OpenStackServerGroupPolicy = "affinity"
	// OpenStackAntiAffinity puts each on a host of its own.
	OpenStackAntiAffinity OpenStackServerGroupPolicy = "anti-affinity"
	// OpenStackSoftAffinity prefers one host.
	OpenStackSoftAffinity OpenStackServerGroupPolicy = "soft-affinity"
	// OpenStackSoftAntiAffinity prefers separate hosts.
	OpenStackSoftAntiAffinity OpenStackServerGroupPolicy = "soft-anti-affinity"
)

// Summary implements ProviderConfig.
func (s *OpenStackSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: s.Flavor, Zone: s.AvailabilityZone, Image: s.Image}
}

// SetImage implements ImageConfig.
func (s *OpenStackSpec) SetImage(image string) { s.Image = image }
