package convert

import (
	"cmp"
	"net/netip"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftVSphere(config field) {
	workspace := config.at("workspace")
	needed := field.required
	if m.zoned {
		needed = field.str
	}
	spec := &v1beta1.VSphereSpec{
		Datacenter:   needed(workspace.at("datacenter")),
		ResourcePool: inventoryPath(workspace.at("resourcePool")),
		Folder:       inventoryPath(workspace.at("folder")),
		Datastore:    inventoryPath(workspace.at("datastore")),
		VMGroup:      workspace.at("vmGroup").str(),
		Template:     needed(config.at("template")),
		CloneMode:    oneOf(config.at("cloneMode"), map[string]v1beta1.VSphereCloneMode{"fullClone": v1beta1.VSphereFullClone, "linkedClone": v1beta1.VSphereLinkedClone}),
		CPUs:         config.at("numCPUs").int(),
		Memory:       config.at("memoryMiB").mi(),
		TagIDs:       config.at("tagIDs").strs(),
		DataDisks:    each(config.at("dataDisks"), vSphereDisk),
		Networks: each(config.at("network.devices"), func(f field) v1beta1.VSphereNetwork {
			return v1beta1.VSphereNetwork{Name: needed(f.at("networkName")), IPPools: m.ipPools(f, f.at("gateway"))}
		}),
	}
	m.Spec.Provider.VSphere = spec
	spec.CoresPerSocket = cmp.Or(config.at("numCoresPerSocket").int(), spec.CPUs)
	if spec.CloneMode == v1beta1.VSphereLinkedClone {
		spec.Snapshot = config.at("snapshot").str()
		config.at("diskGiB").drop("the disk of a linked clone cannot grow")
	} else {
		spec.DiskSize = config.at("diskGiB").gi()
		config.at("snapshot").drop("it applies only to a linked clone")
	}
	m.vCenterSecret = m.secretOf(config.at("credentialsSecret"), "vsphere-cloud-credentials")
	m.useVCenter(workspace.at("server"), needed(workspace.at("server")))
}

func vSphereDisk(f field) v1beta1.VSphereDisk {
	size := f.at("sizeGiB").or(f.at("diskSizeGiB"))
	size.required()
	return v1beta1.VSphereDisk{
		Name: f.at("name").required(), Size: orZero(size.gi()),
		ProvisioningMode: enum(f.at("provisioningMode"), v1beta1.VSphereThin, v1beta1.VSphereThick, v1beta1.VSphereEagerlyZeroed),
	}
}

func inventoryPath(f field) string {
	if text := f.str(); text != "" {
		return path.Clean(text)
	}
	return ""
}

func (m *machine) useVCenter(f field, server string) {
	switch {
	case server == "" || m.cloud.Endpoint == webAddress(server):
	case m.cloud.Endpoint != "":
		f.fail("is in another vCenter than the rest, and a set has one account")
	default:
		m.cloud.Endpoint = webAddress(server)
		m.cloud.gap("caBundle", "vCenter's CA, unless it is a public one")
		for _, key := range []string{"username", "password"} {
			m.cloud.keyFrom(key, m.vCenterSecret, server+"."+key)
		}
	}
}

// ipPools returns the pools from which an adapter gets its static addresses.
func (m *machine) ipPools(device, gateway field) []string {
	pools := each(device.at("addressesFromPools"), func(f field) string {
		f.dropAll("the pool is now one of Remuda's IPPools", "group", "resource", "apiGroup", "kind")
		name := f.at("name").required()
		m.step("Create the IPPool %s, with the subnet, gateway and name servers of the old pool. Leave the addresses of running machines out of its ranges.", name)
		return name
	})
	for _, address := range device.at("ipAddrs").list() {
		pools = append(pools, m.addIPPool(address, gateway, device.at("nameservers")))
	}
	gateway.drop("an IPPool or DHCP supplies it")
	device.at("nameservers").drop("an IPPool or DHCP supplies it")
	return pools
}

// addIPPool creates an IPPool of the one address that a machine is to have, and returns its name.
func (m *machine) addIPPool(address, gateway, nameservers field) string {
	prefix := orZero(parsed(address, "an address with its prefix length, such as 192.0.2.10/24", func(text string) (netip.Prefix, bool) {
		prefix, err := netip.ParsePrefix(text)
		return prefix, err == nil
	}))
	pool := &v1beta1.IPPool{
		ObjectMeta: metav1.ObjectMeta{Name: dnsLabel(m.name) + "-" + dnsLabel(prefix.Addr().String())},
		Spec:       v1beta1.IPPoolSpec{Subnet: prefix.Masked().String(), Ranges: []string{prefix.Addr().String()}, Nameservers: nameservers.strs()},
	}
	// An adapter has one gateway, which suits only the addresses of its own family.
	if !gateway.empty() && strings.Contains(gateway.text, ":") == prefix.Addr().Is6() {
		pool.Spec.Gateway = gateway.str()
	}
	m.add("IPPool", pool)
	return pool.Name
}

func (m *machine) vSphereZone(named field) v1beta1.Zone {
	zone := v1beta1.Zone{Name: named.at("name").required()}
	domain, found := m.namedDomain("vsphere", named.at("name"))
	if !found {
		return zone
	}
	m.useVCenter(named, domain.at("server").required())
	topology, spec, id := domain.at("topology"), m.Spec.Provider.VSphere, m.Metadata.Labels[clusterLabel]
	datacenter := topology.at("datacenter").required()
	// The defaults are where OpenShift's installer puts things.
	overrides := &v1beta1.VSphereOverrides{
		Datacenter:   datacenter,
		Cluster:      inventoryPath(topology.at("computeCluster")),
		ResourcePool: new(inventoryPath(topology.at("resourcePool"))),
		Datastore:    new(inventoryPath(topology.at("datastore"))),
		Folder:       cmp.Or(inventoryPath(topology.at("folder")), spec.Folder, path.Join("/", datacenter, "vm", id)),
		Template:     cmp.Or(topology.at("template").str(), spec.Template, id+"-rhcos-"+domain.at("region").str()+"-"+domain.at("zone").str()),
		VMGroup:      domain.at("zoneAffinity.hostGroup.vmGroup").str(),
	}
	for i, name := range topology.at("networks").strs() {
		network := v1beta1.VSphereNetwork{Name: name}
		if i < len(spec.Networks) {
			network.IPPools = spec.Networks[i].IPPools
		}
		overrides.Networks = append(overrides.Networks, network)
	}
	zone.Provider.VSphere = overrides
	return zone
}

func (m *machine) kubermaticVSphere(config field) {
	spec := &v1beta1.VSphereSpec{
		Datacenter:       config.at("datacenter").required(),
		Cluster:          config.at("cluster").str(),
		ResourcePool:     config.at("resourcePool").str(),
		Folder:           config.at("folder").str(),
		Datastore:        config.at("datastore").str(),
		DatastoreCluster: config.at("datastoreCluster").str(),
		Template:         config.at("templateVMName").required(),
		CPUs:             config.at("cpus").int(),
		Memory:           config.at("memoryMB").mi(),
		DiskSize:         config.at("diskSizeGB").gi(),
		VMGroup:          config.at("vmGroup").str(),
	}
	m.Spec.Provider.VSphere = spec
	for _, name := range networkNames(config.at("vmNetName"), config) {
		spec.Networks = append(spec.Networks, v1beta1.VSphereNetwork{Name: name})
	}
	for _, tag := range config.at("tags").list() {
		if id := tag.at("id").str(); id == "" {
			tag.drop("Remuda attaches a tag by its ID; give that in tagIDs")
		} else {
			spec.TagIDs = append(spec.TagIDs, id)
			tag.dropAll("the tag's ID says it all", "name", "description", "categoryID")
		}
	}
	if config.at("vmAntiAffinity").bool() {
		spec.AntiAffinityGroup = dnsLabel(m.poolName())
	}
	m.cloud.Endpoint = webAddress(m.requiredSetting("endpoint", config.at("vsphereURL"), "VSPHERE_ADDRESS"))
	m.allowInsecure(config.at("allowInsecure"))
	m.requiredCredential("username", config.at("username"), "VSPHERE_USERNAME")
	m.requiredCredential("password", config.at("password"), "VSPHERE_PASSWORD")
}

func (m *machine) kubermaticCloudDirector(config field) {
	spec := &v1beta1.CloudDirectorSpec{
		VDC:             config.at("vdc").fromEnvironment("VCD_VDC"),
		VApp:            config.at("vapp").required(),
		Catalog:         config.at("catalog").required(),
		Template:        config.at("template").required(),
		CPUs:            config.at("cpus").int(),
		CoresPerSocket:  config.at("cpuCores").int(),
		Memory:          config.at("memoryMB").mi(),
		SizingPolicy:    config.at("sizingPolicy").str(),
		PlacementPolicy: config.at("placementPolicy").str(),
		DiskSize:        config.at("diskSizeGB").gi(),
		DiskBusType: enum(config.at("diskBusType"), v1beta1.CloudDirectorBusIDE, v1beta1.CloudDirectorBusParallel, v1beta1.CloudDirectorBusSAS,
			v1beta1.CloudDirectorBusParavirtual, v1beta1.CloudDirectorBusSATA, v1beta1.CloudDirectorBusNVMe),
		DiskIOPS:       config.at("diskIOPS").int(),
		StorageProfile: config.at("storageProfile").str(),
		Metadata:       config.at("metadata").strMap(field.str),
	}
	m.Spec.Provider.CloudDirector = spec
	mode := enum(config.at("ipAllocationMode"), v1beta1.CloudDirectorDHCP, v1beta1.CloudDirectorPool)
	for _, name := range networkNames(config.at("network"), config) {
		spec.Networks = append(spec.Networks, v1beta1.CloudDirectorNetwork{Name: name, IPAllocationMode: mode})
	}
	m.cloud.Endpoint = webAddress(m.requiredSetting("endpoint", config.at("url"), "VCD_URL"))
	m.cloud.Project = m.requiredSetting("project", config.at("organization"), "VCD_ORG")
	m.allowInsecure(config.at("allowInsecure"))
	m.credential("username", config.at("username"))
	if byToken := m.credential("apiToken", config.at("apiToken")); !m.credential("password", config.at("password")) && !byToken {
		m.missingFromAccount(config.at("password"), "VCD_PASSWORD or VCD_API_TOKEN")
	}
}
