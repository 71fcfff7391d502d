package v1beta1

// AzureStackHubSpec describes a machine on Azure Stack Hub. The location is the account's region, and
// the subscription its project.
type AzureStackHubSpec struct {
	// resourceGroup is the existing group that contains the VM and what is created with it.
	ResourceGroup string `json:"resourceGroup"`
	// vmSize is the size, such as Standard_DS4_v2.
	VMSize string `json:"vmSize"`
	// image is a resource ID, or a marketplace image as publisher:offer:sku:version.
	// +optional
	Image string `json:"image,omitempty"`
	// availabilitySet names an availability set in the resource group. One that does not exist is created, and is
	// removed with its last VM.
	// +optional
	AvailabilitySet string `json:"availabilitySet,omitempty"`
	// osDisk is the system disk. It is always deleted with the VM.
	// +optional
	OSDisk AzureDisk `json:"osDisk,omitzero"`
	// dataDisks are further managed disks.
	// +optional
	// +listType=map
	// +listMapKey=lun
	// +patchStrategy=merge
	// +patchMergeKey=lun
	DataDisks []AzureDataDisk `json:"dataDisks,omitempty" patchStrategy:"merge" patchMergeKey:"lun"`
	// network places the VM's network interface.
	Network AzureNetwork `json:"network"`
	// sshPublicKey is the key of the user remuda, whom Azure creates. If absent, a key whose private half nobody
	// has.
	// +optional
	SSHPublicKey string `json:"sshPublicKey,omitempty"`
	// bootDiagnostics keeps the serial console's output, if present. It needs a storage account.
	// +optional
	BootDiagnostics *AzureBootDiagnostics `json:"bootDiagnostics,omitempty"`
	// tags are put on the VM, its network interface and its public address.
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
}

// AzureStackHubOverrides replace fields of an AzureStackHubSpec.
type AzureStackHubOverrides struct {
	// vmSize replaces the size.
	// +optional
	VMSize string `json:"vmSize,omitempty"`
	// availabilitySet replaces the availability set.
	// +optional
	AvailabilitySet string `json:"availabilitySet,omitempty"`
	// network replaces the network settings, whole.
	// +optional
	Network *AzureNetwork `json:"network,omitempty"`
}

// AsAzure returns the same machine in Azure's terms, of which Stack Hub's are a subset.
func (s *AzureStackHubSpec) AsAzure() *AzureSpec {
	return &AzureSpec{
		ResourceGroup: s.ResourceGroup, VMSize: s.VMSize, Image: s.Image, AvailabilitySet: s.AvailabilitySet,
		OSDisk: AzureOSDisk{AzureDisk: s.OSDisk}, DataDisks: s.DataDisks, Network: s.Network,
		SSHPublicKey: s.SSHPublicKey, BootDiagnostics: s.BootDiagnostics, Tags: s.Tags,
	}
}

// Summary implements ProviderConfig.
func (s *AzureStackHubSpec) Summary() ProviderSummary { return s.AsAzure().Summary() }

// SetImage implements ImageConfig.
func (s *AzureStackHubSpec) SetImage(image string) { s.Image = image }
