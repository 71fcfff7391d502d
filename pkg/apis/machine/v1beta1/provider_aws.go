package v1beta1

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// AWSSpec describes a machine on Amazon EC2. The region is the account's.
type AWSSpec struct {
	// instanceType is the size, such as m7i.xlarge.
	InstanceType string `json:"instanceType"`
	// ami is the boot image.
	// +optional
	AMI AWSImage `json:"ami,omitzero"`
	// availabilityZone is the zone, such as eu-west-1a. If absent, the subnet's.
	// +optional
	AvailabilityZone string `json:"availabilityZone,omitempty"`

	// vpcID confines the filters of subnet and securityGroups to one VPC.
	// +optional
	VPCID string `json:"vpcID,omitempty"`
	// subnet is the subnet. Machines are spread over several matches in the zone. If
	// absent, a subnet of vpcID, or else of the default VPC.
	// +optional
	Subnet AWSResource `json:"subnet,omitzero"`
	// securityGroups are the security groups. A filter adds all that it matches. If absent, the VPC's default
	// group.
	// +optional
	// +listType=atomic
	SecurityGroups []AWSResource `json:"securityGroups,omitempty"`
	// publicIP says whether the instance gets a public IPv4 address. If absent, the subnet decides.
	// +optional
	PublicIP *bool `json:"publicIP,omitempty"`
	// ipv6 gives the instance an IPv6 address of its subnet. If false, the subnet decides.
	// +optional
	IPv6 bool `json:"ipv6,omitempty"`
	// ipForwarding turns off EC2's source/destination check, so that the instance can send and receive packets of other
	// addresses, as it must for a pod network without encapsulation.
	// +optional
	IPForwarding bool `json:"ipForwarding,omitempty"`
	// networkInterfaceType is ENA, the default, or EFA.
	// +optional
	NetworkInterfaceType string `json:"networkInterfaceType,omitempty"`
	// loadBalancers are the load balancers that the instance joins.
	// +optional
	// +listType=atomic
	LoadBalancers []AWSLoadBalancer `json:"loadBalancers,omitempty"`

	// instanceProfile is the name or ARN of the IAM instance profile.
	// +optional
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// keyName is the name of an EC2 key pair.
	// +optional
	KeyName string `json:"keyName,omitempty"`
	// metadataService controls access to the instance metadata service.
	// +optional
	MetadataService AWSMetadataService `json:"metadataService,omitzero"`
	// confidentialCompute is Disabled, the default, or AMDSEVSNP.
	// +optional
	ConfidentialCompute string `json:"confidentialCompute,omitempty"`

	// rootVolume is the system disk. It is always deleted with the instance.
	// +optional
	RootVolume AWSVolume `json:"rootVolume,omitzero"`
	// dataVolumes are further EBS volumes.
	// +optional
	// +listType=map
	// +listMapKey=deviceName
	// +patchStrategy=merge
	// +patchMergeKey=deviceName
	DataVolumes []AWSDataVolume `json:"dataVolumes,omitempty" patchStrategy:"merge" patchMergeKey:"deviceName"`

	// placement chooses the hardware.
	// +optional
	Placement AWSPlacement `json:"placement,omitzero"`
	// capacityReservationID is the capacity reservation or capacity block to launch into.
	// +optional
	CapacityReservationID string `json:"capacityReservationID,omitempty"`
	// market is how the instance is bought. The default is OnDemand.
	// +optional
	Market AWSMarket `json:"market,omitempty"`
	// spot applies while market is Spot.
	// +optional
	Spot AWSSpot `json:"spot,omitzero"`

	// tags are put on the instance, its volumes and its network interface.
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
}

// AWSOverrides replace fields of an AWSSpec.
type AWSOverrides struct {
	// instanceType replaces the size.
	// +optional
	InstanceType string `json:"instanceType,omitempty"`
	// ami replaces the boot image.
	// +optional
	AMI *AWSImage `json:"ami,omitempty"`
	// availabilityZone replaces the zone.
	// +optional
	AvailabilityZone string `json:"availabilityZone,omitempty"`
	// subnet replaces the subnet.
	// +optional
	Subnet *AWSResource `json:"subnet,omitempty"`
	// placement replaces the choice of hardware.
	// +optional
	Placement *AWSPlacement `json:"placement,omitempty"`
	// capacityReservationID replaces the reservation. An empty string means none.
	// +optional
	CapacityReservationID *string `json:"capacityReservationID,omitempty"`
	// market replaces how the instance is bought.
	// +optional
	Market AWSMarket `json:"market,omitempty"`
	// spot replaces the spot options.
	// +optional
	Spot *AWSSpot `json:"spot,omitempty"`
}

// AWSImage selects an AMI, by ID or as the newest that matches.
type AWSImage struct {
	// id of the AMI.
	// +optional
	ID string `json:"id,omitempty"`
	// filters select the newest available AMI that matches them all.
	// +optional
	// +listType=atomic
	Filters []AWSFilter `json:"filters,omitempty"`
	// owners are the account IDs or aliases, such as self, whose AMIs the filters may match. They are required
	// with filters, because anyone can publish an AMI under any name.
	// +optional
	// +listType=set
	Owners []string `json:"owners,omitempty"`
}

// AWSResource selects a subnet or security groups, by ID or by filters.
type AWSResource struct {
	// id of the resource.
	// +optional
	ID string `json:"id,omitempty"`
	// filters select the resources that match them all.
	// +optional
	// +listType=atomic
	Filters []AWSFilter `json:"filters,omitempty"`
}

// AWSFilter is a filter of EC2's Describe calls.
type AWSFilter struct {
	// name of the filter, such as tag:Name.
	Name string `json:"name"`
	// values are alternatives, and may contain the wildcards * and ?.
	// +listType=atomic
	Values []string `json:"values"`
}

// AWSLoadBalancer names a load balancer, or one target group.
type AWSLoadBalancer struct {
	// name of the load balancer or target group.
	Name string `json:"name"`
	// type says what the name is of.
	Type AWSLoadBalancerType `json:"type"`
}

// AWSLoadBalancerType is a sort of load balancer.
// +enum
type AWSLoadBalancerType string

const (
	// AWSClassicLoadBalancer is a Classic Load Balancer.
	AWSClassicLoadBalancer AWSLoadBalancerType = "Classic"
	// AWSNetworkLoadBalancer is all target groups of a Network or Application Load Balancer.
	AWSNetworkLoadBalancer AWSLoadBalancerType = "Network"
	// AWSTargetGroup is one target group.
	AWSTargetGroup AWSLoadBalancerType = "TargetGroup"
)

// AWSMetadataService controls access to the instance metadata service.
type AWSMetadataService struct {
	// authentication is Required, the default, which allows only IMDSv2, or Optional.
	// +optional
	Authentication string `json:"authentication,omitempty"`
	// hopLimit is how many network hops a session token travels. The default, 1, keeps it from pods that are
	// not on the host's network.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=64
	HopLimit int32 `json:"hopLimit,omitempty"`
}

// AWSVolume is an EBS volume.
type AWSVolume struct {
	// size is a whole number of Gi. For the root volume, the default is the AMI's.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// type is the volume type. The default is gp3.
	// +optional
	Type string `json:"type,omitempty"`
	// iops is the provisioned operations a second, for gp3, io1 and io2.
	// +optional
	IOPS int32 `json:"iops,omitempty"`
	// throughputMiBps is the provisioned throughput, for gp3.
	// +optional
	ThroughputMiBps int32 `json:"throughputMiBps,omitempty"`
	// encrypted defaults to true.
	// +optional
	Encrypted *bool `json:"encrypted,omitempty"`
	// kmsKey is the ID, alias or ARN of the encryption key. If absent, the account's default for EBS.
	// +optional
	KMSKey string `json:"kmsKey,omitempty"`
}

// AWSDataVolume is an EBS volume beside the root volume.
type AWSDataVolume struct {
	// deviceName is where the volume is attached, such as /dev/sdf.
	DeviceName string `json:"deviceName"`
	AWSVolume  `json:",inline"`
	// retain keeps the volume when the instance is deleted.
	// +optional
	Retain bool `json:"retain,omitempty"`
}

// AWSPlacement chooses an instance's hardware.
type AWSPlacement struct {
	// tenancy is default, dedicated or host.
	// +optional
	Tenancy string `json:"tenancy,omitempty"`
	// hostID is an existing Dedicated Host, and needs the tenancy host.
	// +optional
	HostID string `json:"hostID,omitempty"`
	// group is the name of an existing placement group.
	// +optional
	Group string `json:"group,omitempty"`
	// partition is a partition of the group, from 1 to 7.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=7
	Partition int32 `json:"partition,omitempty"`
}

// AWSMarket is how an instance is bought.
// +enum
type AWSMarket string

const (
	// AWSMarketOnDemand is the list price.
	AWSMarketOnDemand AWSMarket = "OnDemand"
	// AWSMarketSpot is spare capacity, which EC2 may take back.
	AWSMarketSpot AWSMarket = "Spot"
	// AWSMarketCapacityBlock is the capacity block in capacityReservationID.
	AWSMarketCapacityBlock AWSMarket = "CapacityBlock"
)

// AWSSpot contains the options of a spot instance.
type AWSSpot struct {
	// maxPrice is the most to pay in US dollars an hour, such as "0.25". The default is the on-demand price.
	// +optional
	MaxPrice string `json:"maxPrice,omitempty"`
	// interruptionBehavior is Terminate, the default, Stop or Hibernate. The last two make the spot request
	// persistent.
	// +optional
	InterruptionBehavior string `json:"interruptionBehavior,omitempty"`
}

// Summary implements ProviderConfig.
func (s *AWSSpec) Summary() ProviderSummary {
	image := s.AMI.ID
	for _, filter := range s.AMI.Filters {
		image = strings.TrimSpace(image + " " + filter.Name + "=" + strings.Join(filter.Values, ","))
	}
	return ProviderSummary{InstanceType: s.InstanceType, Zone: s.AvailabilityZone, Image: image, Interruptible: s.Market == AWSMarketSpot}
}

// SetImage implements ImageConfig. The image is an AMI's ID.
func (s *AWSSpec) SetImage(image string) { s.AMI = AWSImage{ID: image} }
