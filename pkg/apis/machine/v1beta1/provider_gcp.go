package v1beta1

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// GCPSpec describes a machine on Google Compute Engine. The project is the account's.
type GCPSpec struct {
	// zone is the zone, such as europe-west1-b. It is required, here or in each zone's overrides.
	// +optional
	Zone string `json:"zone,omitempty"`
	// machineType is the size, such as n2-standard-4 or n2-custom-6-20480.
	MachineType string `json:"machineType"`
	// image is the name of an image in the project, or a path such as
	// projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64.
	// +optional
	Image string `json:"image,omitempty"`
	// bootDisk is the system disk. It is always deleted with the instance.
	// +optional
	BootDisk GCPDisk `json:"bootDisk,omitzero"`
	// guestOSFeatures are added to the boot disk's, such as GVNIC.
	// +optional
	// +listType=set
	GuestOSFeatures []string `json:"guestOSFeatures,omitempty"`
	// dataDisks are further persistent disks.
	// +optional
	// +listType=atomic
	DataDisks []GCPDataDisk `json:"dataDisks,omitempty"`

	// networkInterfaces are the instance's interfaces. If absent, one on the network default.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=10
	NetworkInterfaces []GCPNetworkInterface `json:"networkInterfaces,omitempty"`
	// networkTags select firewall rules and routes.
	// +optional
	// +listType=set
	// +k8s:validation:maxItems=64
	NetworkTags []string `json:"networkTags,omitempty"`
	// canIPForward lets the instance send and receive packets of other addresses.
	// +optional
	CanIPForward bool `json:"canIPForward,omitempty"`
	// targetPools are target pools, in the zone's region, that the instance joins.
	// +optional
	// +listType=set
	TargetPools []string `json:"targetPools,omitempty"`
	// instanceGroups are unmanaged instance groups, in the zone, that the instance joins.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	InstanceGroups []GCPInstanceGroup `json:"instanceGroups,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// serviceAccount is the instance's identity. If absent, it has none.
	// +optional
	ServiceAccount *GCPServiceAccount `json:"serviceAccount,omitempty"`
	// shieldedInstance contains the Shielded VM options. If absent, the image's defaults.
	// +optional
	ShieldedInstance *GCPShieldedInstance `json:"shieldedInstance,omitempty"`
	// confidentialCompute is SEV, SEV_SNP or TDX.
	// +optional
	ConfidentialCompute string `json:"confidentialCompute,omitempty"`
	// deletionProtection guards the instance against deletion by others. Remuda lifts it when the Machine is
	// deleted.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// gpus are attached to a machine type that has none built in.
	// +optional
	GPUs *GCPGPUs `json:"gpus,omitempty"`
	// minCPUPlatform is the oldest CPU to run on, such as "Intel Ice Lake".
	// +optional
	MinCPUPlatform string `json:"minCPUPlatform,omitempty"`
	// nestedVirtualization lets the instance run virtual machines.
	// +optional
	NestedVirtualization bool `json:"nestedVirtualization,omitempty"`
	// market is how the instance is bought. The default is OnDemand.
	// +optional
	Market GCPMarket `json:"market,omitempty"`
	// onHostMaintenance is Migrate or Terminate. The default is Terminate for spot, GPU and confidential
	// instances, and otherwise the machine type's.
	// +optional
	OnHostMaintenance string `json:"onHostMaintenance,omitempty"`
	// automaticRestart restarts the instance after a host failure. It defaults to true, and is always off for
	// spot instances.
	// +optional
	AutomaticRestart *bool `json:"automaticRestart,omitempty"`

	// labels are put on the instance and its disks.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// resourceManagerTags map tagKeys/ID to tagValues/ID, and are bound to the instance and its disks.
	// +optional
	ResourceManagerTags map[string]string `json:"resourceManagerTags,omitempty"`
	// metadata is added to the instance's metadata.
	// +optional
	Metadata map[string]string `json:"metadata,omitempty"`
}

// GCPOverrides replace fields of a GCPSpec.
type GCPOverrides struct {
	// zone replaces the zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// machineType replaces the size.
	// +optional
	MachineType string `json:"machineType,omitempty"`
	// image replaces the boot image.
	// +optional
	Image string `json:"image,omitempty"`
	// bootDisk replaces the system disk.
	// +optional
	BootDisk *GCPDisk `json:"bootDisk,omitempty"`
	// networkInterfaces replace the interfaces.
	// +optional
	// +listType=atomic
	NetworkInterfaces []GCPNetworkInterface `json:"networkInterfaces,omitempty"`
	// instanceGroups replace the instance groups.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	InstanceGroups []GCPInstanceGroup `json:"instanceGroups,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	// gpus replace the GPUs.
	// +optional
	GPUs *GCPGPUs `json:"gpus,omitempty"`
	// market replaces how the instance is bought.
	// +optional
	Market GCPMarket `json:"market,omitempty"`
}

// GCPDisk is a persistent disk.
type GCPDisk struct {
	// size is a whole number of Gi. For a disk created from an image, the default is the image's.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// type is the disk type, such as pd-balanced. If absent, the machine type's default.
	// +optional
	Type string `json:"type,omitempty"`
	// labels are added to the disk's.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// kmsKey is the encryption key, as projects/P/locations/L/keyRings/R/cryptoKeys/K.
	// +optional
	KMSKey string `json:"kmsKey,omitempty"`
	// kmsKeyServiceAccount is the service account that uses the key. The default is Compute Engine's service
	// agent.
	// +optional
	KMSKeyServiceAccount string `json:"kmsKeyServiceAccount,omitempty"`
}

// GCPDataDisk is a persistent disk beside the boot disk.
type GCPDataDisk struct {
	GCPDisk `json:",inline"`
	// image fills the disk. If absent, the disk is blank.
	// +optional
	Image string `json:"image,omitempty"`
	// retain keeps the disk when the instance is deleted.
	// +optional
	Retain bool `json:"retain,omitempty"`
}

// GCPNetworkInterface is a network interface.
type GCPNetworkInterface struct {
	// network is the name of the VPC network. If absent, the subnetwork's.
	// +optional
	Network string `json:"network,omitempty"`
	// subnetwork is the name of a subnetwork in the zone's region.
	// +optional
	Subnetwork string `json:"subnetwork,omitempty"`
	// project is the host project of a Shared VPC. The default is the account's.
	// +optional
	Project string `json:"project,omitempty"`
	// publicIP gives the interface an ephemeral external address.
	// +optional
	PublicIP bool `json:"publicIP,omitempty"`
	// ipv6 also gives the interface an IPv6 address. The subnetwork must be dual-stack, and decides whether the address
	// is internal or external.
	// +optional
	IPv6 bool `json:"ipv6,omitempty"`
}

// GCPInstanceGroup is an unmanaged instance group behind a load balancer.
type GCPInstanceGroup struct {
	// name of the group. One that does not exist is created, and stays.
	Name string `json:"name"`
	// backendService names a regional backend service to which the group is added, if it is not a backend yet.
	// +optional
	BackendService string `json:"backendService,omitempty"`
}

// GCPServiceAccount is an instance's identity.
type GCPServiceAccount struct {
	// email is the service account's address, or default.
	Email string `json:"email"`
	// scopes are the OAuth scopes. The default is cloud-platform, which leaves the limits to IAM.
	// +optional
	// +listType=set
	Scopes []string `json:"scopes,omitempty"`
}

// GCPShieldedInstance contains the Shielded VM options.
type GCPShieldedInstance struct {
	// secureBoot keeps unsigned code from booting.
	// +optional
	SecureBoot bool `json:"secureBoot,omitempty"`
	// vTPM defaults to true.
	// +optional
	VTPM *bool `json:"vTPM,omitempty"`
	// integrityMonitoring needs the vTPM, and defaults to the same value.
	// +optional
	IntegrityMonitoring *bool `json:"integrityMonitoring,omitempty"`
}

// GCPGPUs are accelerators of one type.
type GCPGPUs struct {
	// type of accelerator, such as nvidia-tesla-t4.
	Type string `json:"type"`
	// count of accelerators.
	Count int32 `json:"count"`
}

// GCPMarket is how an instance is bought.
// +enum
type GCPMarket string

const (
	// GCPMarketOnDemand is the list price.
	GCPMarketOnDemand GCPMarket = "OnDemand"
	// GCPMarketSpot is spare capacity, which Google may take back.
	GCPMarketSpot GCPMarket = "Spot"
	// GCPMarketPreemptible is like Spot, and ends after 24 hours at the latest.
	GCPMarketPreemptible GCPMarket = "Preemptible"
)

// Summary implements ProviderConfig.
func (s *GCPSpec) Summary() ProviderSummary {
	return ProviderSummary{
		InstanceType: s.MachineType, Region: s.Zone[:max(0, strings.LastIndex(s.Zone, "-"))], Zone: s.Zone, Image: s.Image,
		Interruptible: s.Market == GCPMarketSpot || s.Market == GCPMarketPreemptible,
	}
}

// SetImage implements ImageConfig.
func (s *GCPSpec) SetImage(image string) { s.Image = image }
