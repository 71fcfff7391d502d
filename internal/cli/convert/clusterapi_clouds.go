package convert

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) clusterAPIVSphere(config field, in cluster) {
	config.at("os").linux()
	spec := &v1beta1.VSphereSpec{
		Datacenter:     config.at("datacenter").required(),
		ResourcePool:   inventoryPath(config.at("resourcePool")),
		Folder:         inventoryPath(config.at("folder")),
		Datastore:      inventoryPath(config.at("datastore")),
		StoragePolicy:  config.at("storagePolicyName").str(),
		Template:       config.at("template").required(),
		CPUs:           config.at("numCPUs").int(),
		CoresPerSocket: config.at("numCoresPerSocket").int(),
		Memory:         config.at("memoryMiB").mi(),
		DataDisks:      each(config.at("dataDisks"), vSphereDisk),
		ExtraConfig:    config.at("customVMXKeys").strMap(field.str),
		TagIDs:         config.at("tagIDs").strs(),
		PCIDevices: each(config.at("pciDevices"), func(f field) v1beta1.VSpherePCIDevice {
			return v1beta1.VSpherePCIDevice{VGPUProfile: f.at("vGPUProfile").str(), VendorID: f.at("vendorId").int(), DeviceID: f.at("deviceId").int()}
		}),
		Networks: each(config.at("network.devices"), func(f field) v1beta1.VSphereNetwork {
			network := v1beta1.VSphereNetwork{Name: f.at("networkName").required(), IPPools: m.ipPools(f, f.at("gateway4").or(f.at("gateway6")))}
			f.at("dhcp4").dropUnless(strconv.FormatBool(len(network.IPPools) == 0), "an adapter uses DHCP unless it has an IPPool")
			f.at("dhcp6").dropUnless("false", "the image decides on DHCPv6")
			return network
		}),
	}
	m.Spec.Provider.VSphere = spec
	if mode := config.at("cloneMode"); strings.EqualFold(mode.text, "fullClone") || config.at("snapshot").empty() {
		mode.dropUnless("fullClone", "Cluster API makes a full clone of a template without a snapshot; for a linked one, name the snapshot")
		spec.DiskSize = config.at("diskGiB").gi()
	} else {
		enum(mode, "linkedClone")
		spec.CloneMode, spec.Snapshot = v1beta1.VSphereLinkedClone, config.at("snapshot").str()
		config.at("diskGiB").drop("the disk of a linked clone cannot grow")
	}
	in.failureDomain.drop("give the pool zones, with the clusters and datastores of the failure domains")
	config.at("thumbprint").drop("the account's caBundle takes its place")
	m.cloud.Endpoint = webAddress(cmp.Or(config.at("server").str(), in.spec.at("server").required()))
	m.cloud.gap("caBundle", "vCenter's CA, unless it is a public one")
	for _, key := range []string{"username", "password"} {
		if identity := in.spec.at("identityRef"); identity.at("kind").text == "Secret" {
			m.cloud.keyFrom(key, m.secretOf(identity, ""), key)
		} else {
			m.cloud.key(key, "from the login that Cluster API's vSphere provider has for this cluster")
		}
	}
}

const awsOwnerTag = "sigs.k8s.io/cluster-api-provider-aws/"

func (m *machine) clusterAPIAWS(config field, in cluster) {
	ofCluster := v1beta1.AWSFilter{Name: "tag-key", Values: []string{awsOwnerTag + "cluster/" + in.name}}
	withRole := func(role string) v1beta1.AWSResource {
		return v1beta1.AWSResource{Filters: []v1beta1.AWSFilter{ofCluster, {Name: "tag:" + awsOwnerTag + "role", Values: []string{role}}}}
	}
	metadata := config.at("instanceMetadataOptions")
	spec := &v1beta1.AWSSpec{
		InstanceType:     config.at("instanceType").required(),
		AMI:              v1beta1.AWSImage{ID: config.at("ami.id").str()},
		AvailabilityZone: in.failureDomain.str(),
		Subnet:           awsResource(config.at("subnet")),
		PublicIP:         config.at("publicIP").boolPtr(),
		InstanceProfile:  config.at("iamInstanceProfile").str(),
		KeyName:          cmp.Or(config.at("sshKeyName").str(), in.spec.at("sshKeyName").str()),
		MetadataService: v1beta1.AWSMetadataService{
			Authentication: cmp.Or(enum(metadata.at("httpTokens"), "Required", "Optional"), "Optional"), HopLimit: metadata.at("httpPutResponseHopLimit").int(),
		},
		RootVolume: clusterAPIVolume(config.at("rootVolume")),
		DataVolumes: each(config.at("nonRootVolumes"), func(f field) v1beta1.AWSDataVolume {
			return v1beta1.AWSDataVolume{DeviceName: f.at("deviceName").required(), AWSVolume: clusterAPIVolume(f)}
		}),
		Placement: v1beta1.AWSPlacement{
			Tenancy: enum(config.at("tenancy"), "default", "dedicated", "host"),
			Group:   config.at("placementGroupName").str(), Partition: config.at("placementGroupPartition").int(),
		},
		CapacityReservationID: config.at("capacityReservationId").str(),
		Market:                enum(config.at("marketType"), v1beta1.AWSMarketOnDemand, v1beta1.AWSMarketSpot, v1beta1.AWSMarketCapacityBlock),
		Tags:                  labels.Merge(in.spec.at("additionalTags").strMap(field.str), config.at("additionalTags").strMap(field.str)),
	}
	m.Spec.Provider.AWS, spec.Tags["kubernetes.io/cluster/"+in.name] = spec, "owned"
	if spot := config.at("spotMarketOptions"); spot.present() {
		spec.Market, spec.Spot.MaxPrice = cmp.Or(spec.Market, v1beta1.AWSMarketSpot), spot.at("maxPrice").str()
	}
	if spec.Subnet.ID == "" && len(spec.Subnet.Filters) == 0 {
		spec.Subnet = withRole(map[bool]string{false: "private", true: "public"}[orZero(spec.PublicIP)])
		var ids []string
		for _, subnet := range in.spec.at("network.subnets").list() {
			if id := cmp.Or(subnet.at("resourceID").str(), subnet.at("id").str()); strings.HasPrefix(id, "subnet-") && subnet.at("isPublic").bool() == orZero(spec.PublicIP) {
				ids = append(ids, id)
			}
		}
		if len(ids) > 0 {
			spec.Subnet.Filters = []v1beta1.AWSFilter{{Name: "subnet-id", Values: ids}}
		}
	}
	roles := []string{"node", "lb"}
	if m.Spec.Role == v1beta1.RoleControlPlane {
		roles = append(roles, "controlplane")
	}
	for _, role := range roles {
		group := withRole(role)
		if id := cmp.Or(config.at("securityGroupOverrides").entry(role).str(), in.spec.at("network.securityGroupOverrides").entry(role).str()); id != "" {
			group = v1beta1.AWSResource{ID: id}
		}
		spec.SecurityGroups = append(spec.SecurityGroups, group)
	}
	spec.SecurityGroups = append(spec.SecurityGroups, each(config.at("additionalSecurityGroups"), awsResource)...)
	if system := config.at("imageLookupBaseOS"); strings.Contains(system.text, "windows") {
		system.fail(noWindows)
	}
	if config.dropAll("Remuda takes an AMI, or a BootImage", "imageLookupFormat", "imageLookupOrg", "imageLookupBaseOS"); spec.AMI.ID == "" {
		m.bootImage(m.Spec.OS.Profile)
	}
	config.dropAll("Remuda delivers user data itself", "cloudInit", "ignition", "uncompressedUserData")
	m.cloud.Region = in.spec.at("region").required()
	m.cloud.key("aws_access_key_id, aws_secret_access_key", "from the identity that Cluster API's AWS provider has for this cluster")
}

func clusterAPIVolume(f field) v1beta1.AWSVolume {
	kind := f.at("type").str()
	return v1beta1.AWSVolume{
		Size: f.at("size").gi(), Type: kind, IOPS: awsIOPS(f.at("iops"), kind), ThroughputMiBps: f.at("throughput").int(),
		Encrypted: f.at("encrypted").boolPtr(), KMSKey: f.at("encryptionKey").str(),
	}
}

func (m *machine) clusterAPIAzure(config field, in cluster) {
	disk, vnet, security := config.at("osDisk"), in.spec.at("networkSpec.vnet"), config.at("securityProfile")
	disk.at("osType").linux()
	nic := config.child(&node{})
	for i, item := range config.at("networkInterfaces").list() {
		if i == 0 {
			nic = item
			nic.at("privateIPConfigs").dropUnless("1", "an interface has one private address")
		}
	}
	spec := &v1beta1.AzureSpec{
		ResourceGroup: cmp.Or(in.spec.at("resourceGroup").str(), in.name),
		VMSize:        config.at("vmSize").required(),
		Zone:          cmp.Or(in.failureDomain.str(), config.at("failureDomain").str()),
		OSDisk:        v1beta1.AzureOSDisk{AzureDisk: azureDisk(disk)},
		DataDisks: each(config.at("dataDisks"), func(f field) v1beta1.AzureDataDisk {
			f.at("nameSuffix").drop("a disk is named after its VM and LUN")
			return v1beta1.AzureDataDisk{LUN: f.at("lun").int(), AzureDisk: azureDisk(f)}
		}),
		Network: v1beta1.AzureNetwork{
			ResourceGroup: vnet.at("resourceGroup").str(), VNet: cmp.Or(vnet.at("name").str(), in.name+"-vnet"),
			Subnet: cmp.Or(nic.at("subnetName").str(), config.at("subnetName").str()), PublicIP: config.at("allocatePublicIP").bool(),
		},
		AcceleratedNetworking: cmp.Or(nic.at("acceleratedNetworking").bool(), config.at("acceleratedNetworking").bool()),
		IPForwarding:          config.at("enableIPForwarding").bool(),
		ManagedIdentities: each(config.at("userAssignedIdentities"), func(f field) string {
			return strings.TrimPrefix(f.at("providerID").required(), "azure://")
		}),
		SystemAssignedIdentity: enum(config.at("identity"), "None", "SystemAssigned", "UserAssigned") == "SystemAssigned",
		SSHPublicKey:           azureKey(config.at("sshPublicKey")),
		Security: v1beta1.AzureSecurity{
			Type: enum(security.at("securityType"), "TrustedLaunch", "ConfidentialVM"), EncryptionAtHost: security.at("encryptionAtHost").bool(),
			SecureBoot: security.at("uefiSettings.secureBootEnabled").boolPtr(), VTPM: security.at("uefiSettings.vTpmEnabled").boolPtr(),
		},
		CapacityReservationGroupID: config.at("capacityReservationGroupID").str(),
		Tags:                       in.spec.at("additionalTags").strMap(field.str),
	}
	m.Spec.Provider.Azure = spec
	for key, value := range config.at("additionalTags").strMap(field.str) {
		set(&spec.Tags, key, value)
	}
	if ephemeral := disk.at("diffDiskSettings"); m.group == controlPlaneGroup {
		ephemeral.drop("the cloud may wipe an ephemeral disk, with etcd's data on it")
	} else if enum(ephemeral.at("option"), "Local") != "" {
		spec.OSDisk.Ephemeral = cmp.Or(ephemeral.at("placement").str(), "CacheDisk")
	}
	role := map[bool]string{false: "node", true: "control-plane"}[m.Spec.Role == v1beta1.RoleControlPlane]
	for _, subnet := range in.spec.at("networkSpec.subnets").list() {
		if has := subnet.at("role").text; has == role || has == "cluster" {
			spec.Network.Subnet = cmp.Or(spec.Network.Subnet, subnet.at("name").str())
		}
	}
	spec.Network.Subnet = cmp.Or(spec.Network.Subnet, in.name+"-"+strings.ReplaceAll(role, "-", "")+"-subnet")
	azureSpot(spec, config.at("spotVMOptions"))
	m.clusterAPIAzureImage(config.at("image"))

	m.cloud.Region = in.spec.at("location").required()
	if environment := in.spec.at("azureEnvironment"); environment.text != "" && environment.text != "AzurePublicCloud" {
		m.cloud.gap("endpoint", "the Resource Manager URL of "+environment.str())
	}
	m.cloud.keyIs("azure_subscription_id", in.spec.at("subscriptionID").required())
	reference := in.spec.at("identityRef")
	identity := m.lookUp(groupKind{infrastructureGroup, "AzureClusterIdentity"}, cmp.Or(reference.at("namespace").text, m.namespace), cmp.Or(reference.at("name").text, "-")).at("spec")
	if secret := identity.at("clientSecret"); secret.empty() {
		m.cloud.key("azure_tenant_id, azure_client_id, azure_client_secret", "a service principal's; or give the account a workloadIdentity")
	} else {
		m.cloud.keyIs("azure_tenant_id", identity.at("tenantID").required())
		m.cloud.keyIs("azure_client_id", identity.at("clientID").required())
		m.cloud.keyFrom("azure_client_secret", m.secretOf(secret, ""), "clientSecret")
	}
}

func (m *machine) clusterAPIAzureImage(image field) {
	spec, marketplace, gallery := m.Spec.Provider.Azure, image.at("marketplace"), image.at("computeGallery")
	spec.Image = azureImage(image.at("id"), marketplace)
	if marketplace.at("thirdPartyImage").bool() {
		spec.Plan = &v1beta1.AzurePlan{Publisher: marketplace.at("publisher").str(), Product: marketplace.at("offer").str(), Name: marketplace.at("sku").str()}
	}
	if spec.Image == "" && !gallery.empty() {
		place := "/CommunityGalleries/"
		if subscription := gallery.at("subscriptionID").str(); subscription != "" {
			place = "/subscriptions/" + subscription + "/resourceGroups/" + gallery.at("resourceGroup").required() + "/providers/Microsoft.Compute/galleries/"
		}
		spec.Image = place + gallery.at("gallery").required() + "/images/" + gallery.at("name").required() + "/versions/" + gallery.at("version").required()
	}
	if spec.Image == "" {
		m.bootImage(m.Spec.OS.Profile)
	}
}

// named reads OpenStack's choice of an ID and a filter, of which Remuda takes only the name.
func named(f field) string {
	if f.shape != mapping {
		return f.str()
	}
	if name := cmp.Or(f.at("id").str(), f.at("filter.name").str()); name != "" {
		return name
	}
	f.fail("is missing an id or a filter's name, which are all that Remuda takes")
	return ""
}

func (m *machine) clusterAPIOpenStack(config field, in cluster) {
	// These are the names under which the provider creates a cluster's network and groups.
	qualified, role := m.oldNamespace()+"-"+in.name, map[bool]string{false: "worker", true: "controlplane"}[m.Spec.Role == v1beta1.RoleControlPlane]
	network := idOrName(cmp.Or(in.status.at("network.id").str(), named(in.spec.at("network")), "k8s-clusterapi-cluster-"+qualified))
	trunk := config.at("trunk").bool()
	spec := &v1beta1.OpenStackSpec{
		Flavor:           cmp.Or(config.at("flavorID").str(), named(config.at("flavor"))),
		Image:            named(config.at("image")),
		AvailabilityZone: in.failureDomain.str(),
		KeyName:          config.at("sshKeyName").str(),
		SecurityGroups:   each(config.at("securityGroups"), named),
		ConfigDrive:      config.at("configDrive").bool(),
		Metadata:         config.at("serverMetadata").pairs("key"),
		Tags:             config.at("tags").strs(),
		Ports: each(config.at("ports"), func(f field) v1beta1.OpenStackPort {
			return v1beta1.OpenStackPort{
				Network: cmp.Or(idOrName(named(f.at("network"))), network), SecurityGroups: each(f.at("securityGroups"), named),
				VNICType: f.at("vnicType").str(), Trunk: *cmp.Or(f.at("trunk").boolPtr(), &trunk),
				FixedIPs: each(f.at("fixedIPs"), func(f field) v1beta1.OpenStackFixedIP {
					return v1beta1.OpenStackFixedIP{Subnet: idOrName(named(f.at("subnet"))), IPAddress: f.at("ipAddress").str()}
				}),
			}
		}),
	}
	m.Spec.Provider.OpenStack = spec
	if len(spec.Ports) == 0 {
		spec.Ports = []v1beta1.OpenStackPort{{Network: network, Trunk: trunk}}
	}
	if in.spec.at("managedSecurityGroups").present() {
		spec.SecurityGroups = append(spec.SecurityGroups, "k8s-cluster-"+qualified+"-secgroup-"+role)
	}
	if size := config.at("rootVolume.sizeGiB").gi(); size != nil {
		spec.RootVolume = &v1beta1.OpenStackVolume{Size: *size, Type: config.at("rootVolume.type").str(), AvailabilityZone: config.at("rootVolume.availabilityZone.name").str()}
	}
	if group := named(config.at("serverGroup")); group != "" {
		spec.ServerGroup = &v1beta1.OpenStackServerGroup{Name: group}
	}
	identity := config.at("identityRef")
	if identity.empty() {
		identity = in.spec.at("identityRef")
	}
	m.cloud.Region = identity.at("region").str()
	identity.at("type").dropUnless("Secret", "the account has a Secret of its own")
	m.cloudsYAML(types.NamespacedName{Namespace: m.oldNamespace(), Name: identity.at("name").required()}, identity.at("cloudName"))
}
