package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// AlibabaSpec describes a machine on Alibaba Cloud ECS. The region is the account's.
type AlibabaSpec struct {
	// instanceType is the size, such as ecs.g7.xlarge.
	InstanceType string `json:"instanceType"`
	// imageID is the boot image.
	// +optional
	ImageID string `json:"imageID,omitempty"`
	// zone is the zone, such as eu-central-1a. If absent, the vSwitch's.
	// +optional
	Zone string `json:"zone,omitempty"`

	// vpcID confines the search for vSwitch and securityGroups to one VPC.
	// +optional
	VPCID string `json:"vpcID,omitempty"`
	// vSwitch is the subnet. It is required, here or in each zone's overrides. Of several matches in the zone,
	// the one with the most free addresses is taken.
	// +optional
	VSwitch AlibabaResource `json:"vSwitch,omitzero"`
	// securityGroups are the security groups. A name or tags add all that match.
	// +listType=atomic
	SecurityGroups []AlibabaResource `json:"securityGroups"`
	// bandwidth is the instance's internet bandwidth.
	// +optional
	Bandwidth AlibabaBandwidth `json:"bandwidth,omitzero"`
	// loadBalancers are the Classic Load Balancers that the instance joins.
	// +optional
	// +listType=atomic
	LoadBalancers []AlibabaLoadBalancer `json:"loadBalancers,omitempty"`

	// systemDisk is the system disk. It is always deleted with the instance.
	// +optional
	SystemDisk AlibabaDisk `json:"systemDisk,omitzero"`
	// dataDisks are further disks.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=16
	DataDisks []AlibabaDataDisk `json:"dataDisks,omitempty"`

	// resourceGroup contains the instance. If absent, the default group.
	// +optional
	ResourceGroup AlibabaResource `json:"resourceGroup,omitzero"`
	// ramRole is the name of the instance's RAM role.
	// +optional
	RAMRole string `json:"ramRole,omitempty"`
	// keyPair is the name of an SSH key pair.
	// +optional
	KeyPair string `json:"keyPair,omitempty"`
	// tenancy is default, or host for a dedicated host.
	// +optional
	Tenancy string `json:"tenancy,omitempty"`
	// dedicatedHostID is the dedicated host. If absent with the tenancy host, ECS picks one.
	// +optional
	DedicatedHostID string `json:"dedicatedHostID,omitempty"`
	// market is how the instance is bought. The default is OnDemand.
	// +optional
	Market AlibabaMarket `json:"market,omitempty"`
	// spot applies while market is Spot.
	// +optional
	Spot AlibabaSpot `json:"spot,omitzero"`

	// tags are put on the instance, its disks and its network interface.
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
}

// AlibabaOverrides replace fields of an AlibabaSpec.
type AlibabaOverrides struct {
	// instanceType replaces the size.
	// +optional
	InstanceType string `json:"instanceType,omitempty"`
	// imageID replaces the boot image.
	// +optional
	ImageID string `json:"imageID,omitempty"`
	// zone replaces the zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// vSwitch replaces the subnet.
	// +optional
	VSwitch *AlibabaResource `json:"vSwitch,omitempty"`
	// market replaces how the instance is bought.
	// +optional
	Market AlibabaMarket `json:"market,omitempty"`
	// spot replaces the spot options.
	// +optional
	Spot *AlibabaSpot `json:"spot,omitempty"`
}

// AlibabaResource selects a resource in one of three ways.
type AlibabaResource struct {
	// id of the resource.
	// +optional
	ID string `json:"id,omitempty"`
	// name of the resource.
	// +optional
	Name string `json:"name,omitempty"`
	// tags select the resources that carry them all.
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
}

// AlibabaBandwidth is an instance's internet bandwidth, paid by traffic.
type AlibabaBandwidth struct {
	// inboundMbps is the most inbound bandwidth. If absent, ECS chooses.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=200
	InboundMbps int32 `json:"inboundMbps,omitempty"`
	// outboundMbps is the most outbound bandwidth. Above zero, the instance gets a public address.
	// +optional
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=200
	OutboundMbps int32 `json:"outboundMbps,omitempty"`
}

// AlibabaLoadBalancer names the backend servers of a Classic Load Balancer.
type AlibabaLoadBalancer struct {
	// id of the load balancer, whose default server group the instance joins.
	ID string `json:"id"`
}

// AlibabaDisk is a cloud disk.
type AlibabaDisk struct {
	// size is a whole number of Gi. The default is that of the image or snapshot.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// category is the sort of disk. The default is cloud_essd.
	// +optional
	Category string `json:"category,omitempty"`
	// performanceLevel is PL0, PL1, PL2 or PL3, for cloud_essd.
	// +optional
	PerformanceLevel string `json:"performanceLevel,omitempty"`
	// encrypted encrypts the disk.
	// +optional
	Encrypted bool `json:"encrypted,omitempty"`
	// kmsKeyID is the key of an encrypted disk. If absent, the service's.
	// +optional
	KMSKeyID string `json:"kmsKeyID,omitempty"`
}

// AlibabaDataDisk is a disk beside the system disk.
type AlibabaDataDisk struct {
	AlibabaDisk `json:",inline"`
	// snapshotID fills the disk. If absent, the disk is blank.
	// +optional
	SnapshotID string `json:"snapshotID,omitempty"`
	// retain keeps the disk when the instance is deleted.
	// +optional
	Retain bool `json:"retain,omitempty"`
}

// AlibabaMarket is how an instance is bought.
// +enum
type AlibabaMarket string

const (
	// AlibabaMarketOnDemand is pay-as-you-go.
	AlibabaMarketOnDemand AlibabaMarket = "OnDemand"
	// AlibabaMarketSpot is spare capacity, which ECS may take back.
	AlibabaMarketSpot AlibabaMarket = "Spot"
)

// AlibabaSpot contains the options of a spot instance.
type AlibabaSpot struct {
	// maxPrice is the most to pay an hour, such as "0.25". The default is the pay-as-you-go price.
	// +optional
	MaxPrice string `json:"maxPrice,omitempty"`
}

// Summary implements ProviderConfig.
func (s *AlibabaSpec) Summary() ProviderSummary {
	return ProviderSummary{InstanceType: s.InstanceType, Zone: s.Zone, Image: s.ImageID, Interruptible: s.Market == AlibabaMarketSpot}
}

// SetImage implements ImageConfig.
func (s *AlibabaSpec) SetImage(image string) { s.ImageID = image }
