package convert

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftAzure(config field) {
	disk := config.at("osDisk")
	disk.at("osType").linux()
	// These are the fields that Azure Stack Hub has too.
	hub := &v1beta1.AzureStackHubSpec{
		ResourceGroup:   config.at("resourceGroup").required(),
		VMSize:          config.at("vmSize").required(),
		Image:           azureImage(config.at("image.resourceID"), config.at("image")),
		AvailabilitySet: config.at("availabilitySet").str(),
		OSDisk:          azureDisk(disk),
		DataDisks: each(config.at("dataDisks"), func(f field) v1beta1.AzureDataDisk {
			f.at("nameSuffix").drop("a disk is named after its VM and LUN")
			return v1beta1.AzureDataDisk{LUN: f.at("lun").int(), AzureDisk: azureDisk(f), Retain: enum(f.at("deletionPolicy"), "Delete", "Detach") == "Detach"}
		}),
		Network:      azureNetwork(config),
		SSHPublicKey: azureKey(config.at("sshPublicKey")),
		Tags:         config.at("tags").strMap(field.str),
	}
	if hub.Image == "" {
		config.at("image").required()
	}
	if boot := config.at("diagnostics.boot"); boot.present() {
		enum(boot.at("storageAccountType"), "AzureManaged", "CustomerManaged")
		hub.BootDiagnostics = &v1beta1.AzureBootDiagnostics{StorageAccountURI: boot.at("customerManaged.storageAccountURI").str()}
	}
	m.cloud.Region = config.at("location").required()
	m.sameKeys(config, "azure-cloud-credentials", "azure_subscription_id, azure_tenant_id, azure_client_id, azure_client_secret")

	platform := m.infrastructure().at("status.platformStatus.azure")
	switch platform.at("cloudName").str() {
	case "AzureStackCloud":
		m.Spec.Provider.AzureStackHub, m.cloud.Endpoint = hub, platform.at("armEndpoint").required()
		return
	case "AzureUSGovernmentCloud":
		m.cloud.Endpoint = "https://management.usgovcloudapi.net"
	case "AzureChinaCloud":
		m.cloud.Endpoint = "https://management.chinacloudapi.cn"
	case "":
		config.at("location").note("is taken to be in the public Azure cloud; for any other, or Azure Stack Hub, " + addInfrastructure)
	}

	spec := hub.AsAzure()
	m.Spec.Provider.Azure = spec
	spec.Zone = config.at("zone").str()
	spec.OSDisk.Ephemeral = oneOf(disk.at("diskSettings.ephemeralStorageLocation"), map[string]string{"Local": "CacheDisk"})
	spec.UltraSSD = orZero(config.at("ultraSSDCapability").enabled())
	spec.AcceleratedNetworking = config.at("acceleratedNetworking").bool()
	spec.ApplicationSecurityGroups = config.at("applicationSecurityGroups").strs()
	spec.ManagedIdentities = nonEmpty(config.at("managedIdentity").str())
	spec.CapacityReservationGroupID = config.at("capacityReservationGroupID").str()
	spec.Security = azureSecurity(config.at("securityProfile"), disk.at("managedDisk.securityProfile"))
	if image := config.at("image"); enum(image.at("type"), "ID", "MarketplaceNoPlan", "MarketplaceWithPlan") == "MarketplaceWithPlan" {
		spec.Plan = &v1beta1.AzurePlan{Publisher: image.at("publisher").str(), Product: image.at("offer").str(), Name: image.at("sku").str()}
	}
	azureSpot(spec, config.at("spotVMOptions"))
}

func azureSpot(spec *v1beta1.AzureSpec, spot field) {
	if spot.present() {
		spec.Market = v1beta1.AzureMarketSpot
		// Azure's -1 is the on-demand price, and a dump gives a price as a quantity, such as 250m.
		if price := spot.at("maxPrice"); price.str() != "-1" && price.quantity() != nil {
			spec.Spot.MaxPrice = price.quantity().AsDec().String()
		}
	}
}

func azureImage(id, marketplace field) string {
	parts := []string{"publisher", "offer", "sku", "version"}
	if !id.empty() || marketplace.empty() {
		marketplace.dropAll("the image's ID takes its place", parts...)
		return id.str()
	}
	for i, part := range parts {
		parts[i] = marketplace.at(part).required()
	}
	id.used = true
	return strings.Join(parts, ":")
}

func azureDisk(f field) v1beta1.AzureDisk {
	return v1beta1.AzureDisk{
		Size: f.at("diskSizeGB").gi(), Caching: f.at("cachingType").str(),
		StorageAccountType: f.at("managedDisk.storageAccountType").str(), DiskEncryptionSetID: f.at("managedDisk.diskEncryptionSet.id").str(),
	}
}

func azureNetwork(config field) v1beta1.AzureNetwork {
	network := v1beta1.AzureNetwork{
		ResourceGroup: config.at("networkResourceGroup").str(), VNet: config.at("vnet").required(), Subnet: config.at("subnet").required(),
		SecurityGroup: config.at("securityGroup").str(), PublicIP: config.at("publicIP").bool(),
	}
	for _, name := range nonEmpty(config.at("publicLoadBalancer").str(), config.at("internalLoadBalancer").str()) {
		network.LoadBalancers = append(network.LoadBalancers, v1beta1.AzureLoadBalancer{Name: name})
	}
	config.at("natRule").drop("it is an index, and Remuda takes a rule's name, in network.loadBalancers")
	return network
}

func azureKey(f field) string {
	key, err := base64.StdEncoding.DecodeString(f.str())
	if err != nil {
		f.fail("must be a public key in base64")
	}
	return strings.TrimSpace(string(key))
}

func azureSecurity(profile, disk field) v1beta1.AzureSecurity {
	settings := profile.at("settings")
	security := v1beta1.AzureSecurity{
		Type:             enum(settings.at("securityType"), "TrustedLaunch", "ConfidentialVM"),
		EncryptionAtHost: profile.at("encryptionAtHost").bool(),
		OSDiskEncryption: disk.at("securityEncryptionType").str(), OSDiskEncryptionSetID: disk.at("diskEncryptionSet.id").str(),
	}
	if security.Type != "" {
		// Both are off in OpenShift unless given, and on in Remuda.
		uefi := settings.at(security.Type).at("uefiSettings")
		security.SecureBoot = cmp.Or(uefi.at("secureBoot").enabled(), new(false))
		security.VTPM = cmp.Or(uefi.at("virtualizedTrustedPlatformModule").enabled(), new(false))
	}
	return security
}

func (m *machine) azureZone(domain field) v1beta1.Zone {
	overrides := &v1beta1.AzureOverrides{Zone: domain.at("zone").str()}
	if subnet := domain.at("subnet").str(); subnet != "" {
		overrides.Network = m.Spec.Provider.Azure.Network.DeepCopy()
		overrides.Network.Subnet = subnet
	}
	return v1beta1.Zone{Name: overrides.Zone, Provider: v1beta1.ProviderOverrides{Azure: overrides}}
}

func (m *machine) kubermaticAzure(config field) {
	spec := &v1beta1.AzureSpec{
		ResourceGroup: config.at("resourceGroup").required(),
		VMSize:        config.at("vmSize").required(),
		Image:         azureImage(config.at("imageID"), config.at("imageReference")),
		OSDisk:        v1beta1.AzureOSDisk{AzureDisk: v1beta1.AzureDisk{Size: config.at("osDiskSize").gi(), StorageAccountType: config.at("osDiskSKU").str()}},
		Network: v1beta1.AzureNetwork{
			ResourceGroup: config.at("vnetResourceGroup").str(), VNet: config.at("vnetName").required(), Subnet: config.at("subnetName").required(),
			SecurityGroup: config.at("securityGroupName").str(), PublicIP: config.at("assignPublicIP").bool(), PublicIPSKU: enum(config.at("publicIPSKU"), "Standard", "Basic"),
		},
		AcceleratedNetworking: config.at("enableAcceleratedNetworking").bool(),
		Tags:                  config.at("tags").strMap(field.str),
	}
	m.Spec.Provider.Azure = spec
	if zones := config.at("zones").strs(); len(zones) > 1 {
		config.at("zones").fail("a VM is in one zone; convert with one, and list the others in the pool's spec.zones")
	} else if len(zones) == 1 {
		spec.Zone = zones[0]
	}
	if assign := config.at("assignAvailabilitySet").boolPtr(); assign == nil || *assign {
		spec.AvailabilitySet = config.at("availabilitySet").str()
	}
	config.at("availabilitySet").drop("assignAvailabilitySet is false")
	if size := config.at("dataDiskSize").gi(); size != nil {
		spec.DataDisks = []v1beta1.AzureDataDisk{{AzureDisk: v1beta1.AzureDisk{Size: size, StorageAccountType: config.at("dataDiskSKU").str()}}}
	}
	config.at("dataDiskSKU").drop("there is no data disk")
	if plan := config.at("imagePlan"); !plan.empty() {
		spec.Plan = &v1beta1.AzurePlan{Publisher: plan.at("publisher").required(), Product: plan.at("product").required(), Name: plan.at("name").required()}
	}
	if config.at("enableBootDiagnostics").bool() {
		spec.BootDiagnostics = &v1beta1.AzureBootDiagnostics{}
	}
	if security := config.at("securityProfile"); security.at("securityType").text == "Standard" {
		security.drop("without a type, the subscription's default applies")
	} else {
		spec.Security = v1beta1.AzureSecurity{
			Type: enum(security.at("securityType"), "TrustedLaunch"), SecureBoot: security.at("secureBootEnabled").boolPtr(), VTPM: security.at("vTpmEnabled").boolPtr(),
		}
	}
	config.dropAll("it is a setting of the cloud-controller-manager", "routeTableName", "loadBalancerSku")

	m.requiredRegion(config.at("location"))
	m.requiredCredential("azure_subscription_id", config.at("subscriptionID"), "AZURE_SUBSCRIPTION_ID")
	m.requiredCredential("azure_tenant_id", config.at("tenantID"), "AZURE_TENANT_ID")
	m.requiredCredential("azure_client_id", config.at("clientID"), "AZURE_CLIENT_ID")
	m.requiredCredential("azure_client_secret", config.at("clientSecret"), "AZURE_CLIENT_SECRET")
}
