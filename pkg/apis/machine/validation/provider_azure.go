package validation

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	azureNamePattern = `[\pL\pN_()-][\pL\pN_().-]*`
	azureIDPattern   = `(/` + azureNamePattern + `){4,}`
	// The lengths have patterns of their own, since counting letters of all scripts compiles to 28 MB.
	azureNameLength = `[^/]{1,90}`
	azureIDLength   = `(/` + azureNameLength + `)+`
)

// Names and IDs become parts of URLs, so they contain nothing that could lead to another resource.
var (
	azureTags     = tagRules{maxTags: 45, maxKey: 512, maxValue: 256}
	azureName     = newTextFormat(azureNamePattern, "a name of letters, digits and _-.()").and(azureNameLength)
	azureID       = newTextFormat(azureIDPattern, "a resource ID, such as /subscriptions/S/resourceGroups/G/providers/...").and(azureIDLength)
	azureNameOrID = newTextFormat(azureNamePattern+"|"+azureIDPattern, "a name or a resource ID").and(azureNameLength + "|" + azureIDLength)
	azureImage    = newTextFormat(azureIDPattern+`|[^:/\s]+(:[^:/\s]+){3}`, "a resource ID, a gallery ID or publisher:offer:sku:version").and(azureIDLength + `|[^/]+`)
	azureSSHKey   = newTextFormat(`ssh-(rsa|ed25519) [A-Za-z0-9+/=]+( .*)?\n?`, "an RSA or Ed25519 public key, as in authorized_keys")
	azureBlobURI  = newTextFormat(`https?://\S+`, "a URL")
)

func validateAzure(s *v1beta1.AzureSpec, path *field.Path) field.ErrorList {
	var c checker
	azureName.require(&c, path.Child("resourceGroup"), s.ResourceGroup)
	azureName.require(&c, path.Child("vmSize"), s.VMSize)
	azureImage.check(&c, path.Child("image"), s.Image)
	if s.Plan != nil {
		c.required(path.Child("plan", "publisher"), s.Plan.Publisher)
		c.required(path.Child("plan", "product"), s.Plan.Product)
		c.required(path.Child("plan", "name"), s.Plan.Name)
	}
	c.add(oneOf(path.Child("zone"), s.Zone, "1", "2", "3", "4")...)
	azureName.check(&c, path.Child("availabilitySet"), s.AvailabilitySet)
	c.atMostOne(path, "zone and availabilitySet", s.Zone != "", s.AvailabilitySet != "")

	checkAzureDisks(&c, path, s)
	checkAzureNetwork(&c, path.Child("network"), s.Network)
	azureNameOrID.each(&c, path.Child("applicationSecurityGroups"), s.ApplicationSecurityGroups)
	azureNameOrID.each(&c, path.Child("managedIdentities"), s.ManagedIdentities)
	azureSSHKey.check(&c, path.Child("sshPublicKey"), s.SSHPublicKey)
	checkAzureSecurity(&c, path.Child("security"), s.Security)
	if s.BootDiagnostics != nil {
		azureBlobURI.check(&c, path.Child("bootDiagnostics", "storageAccountURI"), s.BootDiagnostics.StorageAccountURI)
	}

	azureID.check(&c, path.Child("capacityReservationGroupID"), s.CapacityReservationGroupID)
	c.add(oneOf(path.Child("market"), s.Market, v1beta1.AzureMarketOnDemand, v1beta1.AzureMarketSpot)...)
	spot := s.Market == v1beta1.AzureMarketSpot
	c.forbid(spot && s.AvailabilitySet != "", path.Child("availabilitySet"), "spot VMs cannot be in an availability set")
	c.forbid(spot && s.CapacityReservationGroupID != "", path.Child("capacityReservationGroupID"), "spot VMs cannot use a reservation")
	hourlyPrice.check(&c, path.Child("spot", "maxPrice"), s.Spot.MaxPrice)

	azureTags.check(&c, path.Child("tags"), s.Tags)
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		c.check(!strings.ContainsAny(key, `<>%&\?/`), path.Child("tags").Key(key), key, `a key must not contain any of <>%&\?/`)
	}
	return c.errs
}

func checkAzureDisks(c *checker, path *field.Path, s *v1beta1.AzureSpec) {
	systemSKUs := []string{"Standard_LRS", "StandardSSD_LRS", "StandardSSD_ZRS", "Premium_LRS", "Premium_ZRS"}
	uncachedSKUs := []string{"PremiumV2_LRS", "UltraSSD_LRS"}

	osDisk := path.Child("osDisk")
	checkAzureDisk(c, osDisk, s.OSDisk.AzureDisk, systemSKUs)
	c.add(oneOf(osDisk.Child("ephemeral"), s.OSDisk.Ephemeral, "CacheDisk", "ResourceDisk", "NvmeDisk")...)
	if s.OSDisk.Ephemeral != "" {
		c.check(s.OSDisk.Caching == "" || s.OSDisk.Caching == "ReadOnly", osDisk.Child("caching"), s.OSDisk.Caching, "must be ReadOnly for an ephemeral disk")
		c.forbid(s.OSDisk.DiskEncryptionSetID != "", osDisk.Child("diskEncryptionSetID"), "an ephemeral disk cannot have one")
	}
	for i, disk := range s.DataDisks {
		at := path.Child("dataDisks").Index(i)
		c.between(at.Child("lun"), disk.LUN, 0, 63)
		if slices.ContainsFunc(s.DataDisks[:i], func(d v1beta1.AzureDataDisk) bool { return d.LUN == disk.LUN }) {
			c.add(field.Duplicate(at.Child("lun"), disk.LUN))
		}
		if disk.Size == nil {
			c.add(field.Required(at.Child("size"), ""))
		}
		checkAzureDisk(c, at, disk.AzureDisk, slices.Concat(systemSKUs, uncachedSKUs))
		if slices.Contains(uncachedSKUs, disk.StorageAccountType) {
			c.check(disk.Caching == "" || disk.Caching == "None", at.Child("caching"), disk.Caching, "must be None for "+disk.StorageAccountType)
		}
	}
}

func checkAzureDisk(c *checker, path *field.Path, disk v1beta1.AzureDisk, skus []string) {
	c.multipleOf(path.Child("size"), disk.Size, "1Gi")
	c.add(oneOf(path.Child("storageAccountType"), disk.StorageAccountType, skus...)...)
	c.add(oneOf(path.Child("caching"), disk.Caching, "None", "ReadOnly", "ReadWrite")...)
	azureID.check(c, path.Child("diskEncryptionSetID"), disk.DiskEncryptionSetID)
}

func checkAzureNetwork(c *checker, path *field.Path, n v1beta1.AzureNetwork) {
	azureName.check(c, path.Child("resourceGroup"), n.ResourceGroup)
	azureName.require(c, path.Child("vnet"), n.VNet)
	azureName.require(c, path.Child("subnet"), n.Subnet)
	azureNameOrID.check(c, path.Child("securityGroup"), n.SecurityGroup)
	c.add(oneOf(path.Child("publicIPSKU"), n.PublicIPSKU, "Standard", "Basic")...)
	for i, balancer := range n.LoadBalancers {
		at := path.Child("loadBalancers").Index(i)
		azureNameOrID.require(c, at.Child("name"), balancer.Name)
		azureName.check(c, at.Child("backendPool"), balancer.BackendPool)
		azureName.check(c, at.Child("natRule"), balancer.NATRule)
	}
}

func checkAzureSecurity(c *checker, path *field.Path, s v1beta1.AzureSecurity) {
	c.add(oneOf(path.Child("type"), s.Type, "TrustedLaunch", "ConfidentialVM")...)
	c.forbid(s.Type == "" && s.SecureBoot != nil, path.Child("secureBoot"), "needs a type")
	c.forbid(s.Type == "" && s.VTPM != nil, path.Child("vTPM"), "needs a type")

	confidential, wholeDisk := s.Type == "ConfidentialVM", s.OSDiskEncryption == "DiskWithVMGuestState"
	c.add(oneOf(path.Child("osDiskEncryption"), s.OSDiskEncryption, "VMGuestStateOnly", "DiskWithVMGuestState")...)
	c.forbid(!confidential && s.OSDiskEncryption != "", path.Child("osDiskEncryption"), "needs the type ConfidentialVM")
	c.forbid(confidential && s.VTPM != nil && !*s.VTPM, path.Child("vTPM"), "a ConfidentialVM needs its vTPM")
	c.forbid(wholeDisk && s.SecureBoot != nil && !*s.SecureBoot, path.Child("secureBoot"), "DiskWithVMGuestState needs secure boot")
	c.forbid(wholeDisk && s.EncryptionAtHost, path.Child("encryptionAtHost"), "cannot be combined with DiskWithVMGuestState")
	azureID.check(c, path.Child("osDiskEncryptionSetID"), s.OSDiskEncryptionSetID)
	c.forbid(!wholeDisk && s.OSDiskEncryptionSetID != "", path.Child("osDiskEncryptionSetID"), "needs DiskWithVMGuestState")
}
