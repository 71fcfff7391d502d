package azure

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const adminUser = "remuda"

// uselessKey satisfies Azure, which insists on a way to log in. Its private half is dropped.
var uselessKey = sync.OnceValues(func() (string, error) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	public, err := ssh.NewPublicKey(&private.PublicKey)
	if err != nil {
		return "", err
	}
	return string(ssh.MarshalAuthorizedKey(public)), nil
})

func (m *machine) vmRequest(boot cloud.Boot) (armcompute.VirtualMachine, error) {
	spec := m.spec
	profile, err := m.osProfile(boot)
	if err != nil {
		return armcompute.VirtualMachine{}, err
	}
	nic := &armcompute.NetworkInterfaceReference{
		ID: new(m.resourceID(m.group, typeNIC, m.nicName())), Properties: &armcompute.NetworkInterfaceReferenceProperties{Primary: new(true)},
	}
	if !m.hub {
		nic.Properties.DeleteOption = new(armcompute.DeleteOptionsDelete)
	}
	properties := &armcompute.VirtualMachineProperties{
		HardwareProfile: &armcompute.HardwareProfile{VMSize: new(armcompute.VirtualMachineSizeTypes(spec.VMSize))},
		OSProfile:       profile,
		StorageProfile:  &armcompute.StorageProfile{ImageReference: m.image(), OSDisk: m.osDisk()},
		NetworkProfile:  &armcompute.NetworkProfile{NetworkInterfaces: []*armcompute.NetworkInterfaceReference{nic}},
		SecurityProfile: securityProfile(spec.Security),
	}
	for _, disk := range spec.DataDisks {
		properties.StorageProfile.DataDisks = append(properties.StorageProfile.DataDisks, m.dataDisk(disk))
	}
	if spec.UltraSSD || slices.ContainsFunc(spec.DataDisks, func(d v1beta1.AzureDataDisk) bool { return d.StorageAccountType == "UltraSSD_LRS" }) {
		properties.AdditionalCapabilities = &armcompute.AdditionalCapabilities{UltraSSDEnabled: new(true)}
	}
	if spec.AvailabilitySet != "" {
		properties.AvailabilitySet = &armcompute.SubResource{ID: new(m.resourceID(m.group, typeSet, spec.AvailabilitySet))}
	}
	if spec.BootDiagnostics != nil {
		properties.DiagnosticsProfile = &armcompute.DiagnosticsProfile{
			BootDiagnostics: &armcompute.BootDiagnostics{Enabled: new(true), StorageURI: optional(spec.BootDiagnostics.StorageAccountURI)},
		}
	}
	if spec.CapacityReservationGroupID != "" {
		properties.CapacityReservation = &armcompute.CapacityReservationProfile{CapacityReservationGroup: &armcompute.SubResource{ID: &spec.CapacityReservationGroupID}}
	}
	if spec.Market == v1beta1.AzureMarketSpot {
		// Minus one stands for the on-demand price.
		price, err := strconv.ParseFloat(cmp.Or(spec.Spot.MaxPrice, "-1"), 64)
		if err != nil {
			return armcompute.VirtualMachine{}, cloud.Errorf(cloud.InvalidConfig, "spot.maxPrice: %w", err)
		}
		properties.Priority, properties.EvictionPolicy = new(armcompute.VirtualMachinePriorityTypesSpot), new(armcompute.VirtualMachineEvictionPolicyTypesDelete)
		properties.BillingProfile = &armcompute.BillingProfile{MaxPrice: &price}
	}

	vm := armcompute.VirtualMachine{Location: &m.location, Zones: m.zones(), Tags: m.tags(), Identity: m.identity(), Properties: properties}
	if plan := spec.Plan; plan != nil {
		vm.Plan = &armcompute.Plan{Publisher: &plan.Publisher, Product: &plan.Product, Name: &plan.Name}
	}
	return vm, nil
}

func (m *machine) zones() []*string {
	if m.spec.Zone == "" {
		return nil
	}
	return []*string{&m.spec.Zone}
}

func (m *machine) osProfile(boot cloud.Boot) (_ *armcompute.OSProfile, err error) {
	key := m.spec.SSHPublicKey
	if key == "" {
		key, err = uselessKey()
	}
	return &armcompute.OSProfile{
		ComputerName: &m.name, AdminUsername: new(adminUser), CustomData: optional(base64.StdEncoding.EncodeToString(boot.UserData)),
		LinuxConfiguration: &armcompute.LinuxConfiguration{
			DisablePasswordAuthentication: new(true),
			SSH: &armcompute.SSHConfiguration{PublicKeys: []*armcompute.SSHPublicKey{{
				Path: new("/home/" + adminUser + "/.ssh/authorized_keys"), KeyData: new(strings.TrimSpace(key)),
			}}},
		},
	}, err
}

func (m *machine) image() *armcompute.ImageReference {
	image := m.spec.Image
	switch lower, urn := strings.ToLower(image), strings.Split(image, ":"); {
	case len(urn) == 4:
		return &armcompute.ImageReference{Publisher: &urn[0], Offer: &urn[1], SKU: &urn[2], Version: &urn[3]}
	case strings.HasPrefix(lower, "/communitygalleries/"):
		return &armcompute.ImageReference{CommunityGalleryImageID: &image}
	case strings.HasPrefix(lower, "/sharedgalleries/"):
		return &armcompute.ImageReference{SharedGalleryImageID: &image}
	case strings.HasPrefix(lower, "/resourcegroups/"):
		image = "/subscriptions/" + m.id + image
	}
	return &armcompute.ImageReference{ID: &image}
}

func (m *machine) osDisk() *armcompute.OSDisk {
	from := m.spec.OSDisk
	disk := &armcompute.OSDisk{
		Name: new(m.osDiskName()), CreateOption: new(armcompute.DiskCreateOptionTypesFromImage), DeleteOption: m.deleteOption(false),
		DiskSizeGB: gibibytes(from.Size), Caching: optional(armcompute.CachingTypes(from.Caching)), ManagedDisk: managedDisk(from.AzureDisk),
	}
	if from.Ephemeral != "" {
		disk.DiffDiskSettings = &armcompute.DiffDiskSettings{
			Option: new(armcompute.DiffDiskOptionsLocal), Placement: new(armcompute.DiffDiskPlacement(from.Ephemeral)),
		}
	}
	if security := m.spec.Security; security.Type == "ConfidentialVM" {
		disk.ManagedDisk.SecurityProfile = &armcompute.VMDiskSecurityProfile{
			SecurityEncryptionType: new(armcompute.SecurityEncryptionTypes(security.OSDiskEncryption)),
			DiskEncryptionSet:      encryptionSet(security.OSDiskEncryptionSetID),
		}
	}
	return disk
}

func (m *machine) dataDisk(from v1beta1.AzureDataDisk) *armcompute.DataDisk {
	return &armcompute.DataDisk{
		Name: new(m.dataDiskName(from)), Lun: &from.LUN, CreateOption: new(armcompute.DiskCreateOptionTypesEmpty), DeleteOption: m.deleteOption(from.Retain),
		DiskSizeGB: gibibytes(from.Size), Caching: optional(armcompute.CachingTypes(from.Caching)), ManagedDisk: managedDisk(from.AzureDisk),
	}
}

func (m *machine) deleteOption(retain bool) *armcompute.DiskDeleteOptionTypes {
	switch {
	case m.hub:
		return nil
	case retain:
		return new(armcompute.DiskDeleteOptionTypesDetach)
	}
	return new(armcompute.DiskDeleteOptionTypesDelete)
}

func managedDisk(from v1beta1.AzureDisk) *armcompute.ManagedDiskParameters {
	return &armcompute.ManagedDiskParameters{
		StorageAccountType: optional(armcompute.StorageAccountTypes(from.StorageAccountType)), DiskEncryptionSet: encryptionSet(from.DiskEncryptionSetID),
	}
}

func encryptionSet(id string) *armcompute.DiskEncryptionSetParameters {
	if id == "" {
		return nil
	}
	return &armcompute.DiskEncryptionSetParameters{ID: &id}
}

func gibibytes(size *resource.Quantity) *int32 {
	if size == nil {
		return nil
	}
	return new(int32(size.Value() >> 30))
}

func securityProfile(from v1beta1.AzureSecurity) *armcompute.SecurityProfile {
	if from.Type == "" && !from.EncryptionAtHost {
		return nil
	}
	profile := &armcompute.SecurityProfile{EncryptionAtHost: optional(from.EncryptionAtHost)}
	if from.Type != "" {
		profile.SecurityType = new(armcompute.SecurityTypes(from.Type))
		profile.UefiSettings = &armcompute.UefiSettings{SecureBootEnabled: from.SecureBoot, VTpmEnabled: from.VTPM}
	}
	return profile
}

func (m *machine) identity() *armcompute.VirtualMachineIdentity {
	var kinds []string
	identity := &armcompute.VirtualMachineIdentity{}
	if m.spec.SystemAssignedIdentity {
		kinds = append(kinds, "SystemAssigned")
	}
	if len(m.spec.ManagedIdentities) > 0 {
		kinds, identity.UserAssignedIdentities = append(kinds, "UserAssigned"), map[string]*armcompute.UserAssignedIdentitiesValue{}
	}
	for _, name := range m.spec.ManagedIdentities {
		identity.UserAssignedIdentities[m.resourceID(m.group, "Microsoft.ManagedIdentity/userAssignedIdentities", name)] = &armcompute.UserAssignedIdentitiesValue{}
	}
	if kinds == nil {
		return nil
	}
	identity.Type = new(armcompute.ResourceIdentityType(strings.Join(kinds, ", ")))
	return identity
}
