package v1beta1

import "k8s.io/apimachinery/pkg/api/resource"

// AzureSpec describes a machine on Microsoft Azure. The location is the account's region, and the
// subscription its project.
type AzureSpec struct {
	// resourceGroup is the existing group that contains the VM and what is created with it.
	ResourceGroup string `json:"resourceGroup"`
	// vmSize is the size, such as Standard_D4s_v5.
	VMSize string `json:"vmSize"`
	// image is a resource ID, a community or shared gallery ID, or a marketplace image as
	// publisher:offer:sku:version.
	// +optional
	Image string `json:"image,omitempty"`
	// plan is the purchase plan, which some marketplace images need.
	// +optional
	Plan *AzurePlan `json:"plan,omitempty"`
	// zone is the availability zone, such as "1".
	// +optional
	Zone string `json:"zone,omitempty"`
	// availabilitySet names an availability set in the resource group. One that does not exist is created, and is
	// removed with its last VM.
	// +optional
	AvailabilitySet string `json:"availabilitySet,omitempty"`

	// osDisk is the system disk. It is always deleted with the VM.
	// +optional
	OSDisk AzureOSDisk `json:"osDisk,omitzero"`
	// dataDisks are further managed disks.
	// +optional
	// +listType=map
	// +listMapKey=lun
	// +patchStrategy=merge
	// +patchMergeKey=lun
	DataDisks []AzureDataDisk `json:"dataDisks,omitempty" patchStrategy:"merge" patchMergeKey:"lun"`
	// ultraSSD lets the VM attach Ultra Disks. A data disk of that type implies it.
	// +optional
	UltraSSD bool `json:"ultraSSD,omitempty"`

	// network places the VM's network interface.
	Network AzureNetwork `json:"network"`
	// acceleratedNetworking turns on SR-IOV, for sizes that have it.
	// +optional
	AcceleratedNetworking bool `json:"acceleratedNetworking,omitempty"`
	// ipv6 also gives the network interface a private IPv6 address. The subnet must have an IPv6 range.
	// +optional
	IPv6 bool `json:"ipv6,omitempty"`
	// ipForwarding lets the VM send and receive packets of other addresses, as it must for a pod network without
	// encapsulation.
	// +optional
	IPForwarding bool `json:"ipForwarding,omitempty"`
	// applicationSecurityGroups are names in the network's resource group, or resource IDs.
	// +optional
	// +listType=set
	ApplicationSecurityGroups []string `json:"applicationSecurityGroups,omitempty"`

	// managedIdentities are user-assigned identities: names in the resource group, or resource IDs.
	// +optional
	// +listType=set
	ManagedIdentities []string `json:"managedIdentities,omitempty"`
	// systemAssignedIdentity gives the VM an identity of its own.
	// +optional
	SystemAssignedIdentity bool `json:"systemAssignedIdentity,omitempty"`
	// sshPublicKey is the key of the user remuda, whom Azure creates. If absent, a key whose private half nobody
	// has.
	// +optional
	SSHPublicKey string `json:"sshPublicKey,omitempty"`
	// security selects trusted launch or a confidential VM.
	// +optional
	Security AzureSecurity `json:"security,omitzero"`
	// bootDiagnostics keeps the serial console's output, if present.
	// +optional
	BootDiagnostics *AzureBootDiagnostics `json:"bootDiagnostics,omitempty"`

	// capacityReservationGroupID is the resource ID of a capacity reservation group.
	// +optional
	CapacityReservationGroupID string `json:"capacityReservationGroupID,omitempty"`
	// market is how the VM is bought. The default is OnDemand.
	// +optional
	Market AzureMarket `json:"market,omitempty"`
	// spot applies while market is Spot.
	// +optional
	Spot AzureSpot `json:"spot,omitzero"`

	// tags are put on the VM, its network interface and its public address.
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
}

// AzureOverrides replace fields of an AzureSpec.
type AzureOverrides struct {
	// vmSize replaces the size.
	// +optional
	VMSize string `json:"vmSize,omitempty"`
	// image replaces the boot image.
	// +optional
	Image string `json:"image,omitempty"`
	// zone replaces the availability zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// network replaces the network settings, whole.
	// +optional
	Network *AzureNetwork `json:"network,omitempty"`
	// capacityReservationGroupID replaces the reservation group. An empty string means none.
	// +optional
	CapacityReservationGroupID *string `json:"capacityReservationGroupID,omitempty"`
	// market replaces how the VM is bought.
	// +optional
	Market AzureMarket `json:"market,omitempty"`
	// spot replaces the spot options.
	// +optional
	Spot *AzureSpot `json:"spot,omitempty"`
}

// AzurePlan is the purchase plan of a marketplace image.
type AzurePlan struct {
	// publisher of the image.
	Publisher string `json:"publisher"`
	// product is the image's offer.
	Product string `json:"product"`
	// name of the plan, which is usually the image's SKU.
	Name string `json:"name"`
}

// AzureDisk contains what system and data disks have in common.
type AzureDisk struct {
	// size is a whole number of Gi. For the system disk, the default is the image's.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// storageAccountType is the disk's SKU, such as Premium_LRS. If absent, Azure chooses.
	// +optional
	StorageAccountType string `json:"storageAccountType,omitempty"`
	// caching is None, ReadOnly or ReadWrite. If absent, Azure chooses.
	// +optional
	Caching string `json:"caching,omitempty"`
	// diskEncryptionSetID is the resource ID of the set that has a customer-managed key.
	// +optional
	DiskEncryptionSetID string `json:"diskEncryptionSetID,omitempty"`
}

// AzureOSDisk is a system disk.
type AzureOSDisk struct {
	AzureDisk `json:",inline"`
	// ephemeral keeps the disk on the host, in CacheDisk, ResourceDisk or NvmeDisk. Azure may then wipe it.
	// +optional
	Ephemeral string `json:"ephemeral,omitempty"`
}

// AzureDataDisk is a managed disk beside the system disk.
type AzureDataDisk struct {
	// lun is the disk's logical unit number, from 0 to 63.
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=63
	LUN       int32 `json:"lun"`
	AzureDisk `json:",inline"`
	// retain keeps the disk when the VM is deleted.
	// +optional
	Retain bool `json:"retain,omitempty"`
}

// AzureNetwork places a network interface.
type AzureNetwork struct {
	// resourceGroup contains the virtual network. The default is the VM's.
	// +optional
	ResourceGroup string `json:"resourceGroup,omitempty"`
	// vnet is the name of the virtual network.
	VNet string `json:"vnet"`
	// subnet is the name of the subnet.
	Subnet string `json:"subnet"`
	// securityGroup is a network security group for the interface: a name in this resource group, or a
	// resource ID.
	// +optional
	SecurityGroup string `json:"securityGroup,omitempty"`
	// publicIP gives the VM a static public IPv4 address.
	// +optional
	PublicIP bool `json:"publicIP,omitempty"`
	// publicIPSKU is Standard or Basic. The default is Standard, and on Azure Stack Hub Basic.
	// +optional
	PublicIPSKU string `json:"publicIPSKU,omitempty"`
	// loadBalancers are the backend pools of the interface. It is in a public load balancer's from the start, since that
	// may be its only way out, and joins an internal one's once the machine serves.
	// +optional
	// +listType=atomic
	LoadBalancers []AzureLoadBalancer `json:"loadBalancers,omitempty"`
}

// AzureLoadBalancer names a backend pool.
type AzureLoadBalancer struct {
	// name of a load balancer in the VM's resource group, or its resource ID.
	Name string `json:"name"`
	// backendPool is the name of the pool. The default is the balancer's first.
	// +optional
	BackendPool string `json:"backendPool,omitempty"`
	// natRule is the name of an inbound NAT rule to attach. A rule serves one VM.
	// +optional
	NATRule string `json:"natRule,omitempty"`
}

// AzureSecurity contains a VM's security features.
type AzureSecurity struct {
	// type is TrustedLaunch or ConfidentialVM.
	// +optional
	Type string `json:"type,omitempty"`
	// secureBoot needs a type, and then defaults to true.
	// +optional
	SecureBoot *bool `json:"secureBoot,omitempty"`
	// vTPM needs a type, and then defaults to true.
	// +optional
	VTPM *bool `json:"vTPM,omitempty"`
	// osDiskEncryption is, for a ConfidentialVM, VMGuestStateOnly, the default, or DiskWithVMGuestState.
	// +optional
	OSDiskEncryption string `json:"osDiskEncryption,omitempty"`
	// osDiskEncryptionSetID is the resource ID of the encryption set for DiskWithVMGuestState.
	// +optional
	OSDiskEncryptionSetID string `json:"osDiskEncryptionSetID,omitempty"`
	// encryptionAtHost encrypts caches and temporary disks too.
	// +optional
	EncryptionAtHost bool `json:"encryptionAtHost,omitempty"`
}

// AzureBootDiagnostics says where the serial console's output is kept.
type AzureBootDiagnostics struct {
	// storageAccountURI is the blob endpoint of a storage account. If absent, Azure manages the storage.
	// +optional
	StorageAccountURI string `json:"storageAccountURI,omitempty"`
}

// AzureMarket is how a VM is bought.
// +enum
type AzureMarket string

const (
	// AzureMarketOnDemand is the list price.
	AzureMarketOnDemand AzureMarket = "OnDemand"
	// AzureMarketSpot is spare capacity, which Azure may take back.
	AzureMarketSpot AzureMarket = "Spot"
)

// AzureSpot contains the options of a spot VM.
type AzureSpot struct {
	// maxPrice is the most to pay in US dollars an hour, such as "0.25". The default is the on-demand price.
	// +optional
	MaxPrice string `json:"maxPrice,omitempty"`
}

// Summary implements ProviderConfig.
func (s *AzureSpec) Summary() ProviderSummary {
	return ProviderSummary{
		InstanceType: s.VMSize, Zone: s.Zone, Image: s.Image,
		Interruptible: s.Market == AzureMarketSpot, EphemeralOSDisk: s.OSDisk.Ephemeral != "",
	}
}

// SetImage implements ImageConfig.
func (s *AzureSpec) SetImage(image string) { s.Image = image }
