package convert

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) kubermaticDigitalOcean(config field) {
	m.Spec.Provider.DigitalOcean = &v1beta1.DigitalOceanSpec{
		Region: config.at("region").required(), Size: config.at("size").required(), Tags: config.at("tags").strs(),
		Backups: config.at("backups").bool(), IPv6: config.at("ipv6").bool(), Monitoring: config.at("monitoring").bool(),
	}
	config.at("private_networking").dropUnless("true", "every Droplet is in a VPC")
	m.requiredCredential("token", config.at("token"), "DO_TOKEN")
}

func (m *machine) kubermaticHetzner(config field) {
	spec := &v1beta1.HetznerSpec{
		ServerType: config.at("serverType").required(), Location: config.at("location").str(), Image: config.at("image").str(),
		Networks: config.at("networks").strs(), Firewalls: config.at("firewalls").strs(),
		AssignPublicIPv4: config.at("assignPublicIPv4").boolPtr(), AssignPublicIPv6: config.at("assignPublicIPv6").boolPtr(),
		PlacementGroupPrefix: config.at("placementGroupPrefix").str(), Labels: config.at("labels").strMap(field.str),
	}
	m.Spec.Provider.Hetzner = spec
	// A datacenter, such as fsn1-dc14, is the only one of its location.
	if datacenter := config.at("datacenter"); !datacenter.empty() {
		location, _, _ := strings.Cut(datacenter.str(), "-")
		spec.Location = cmp.Or(spec.Location, location)
		datacenter.note("not carried over: the location %s takes its place", spec.Location)
	}
	m.requiredCredential("token", config.at("token"), "HZ_TOKEN")
}

func (m *machine) kubermaticLinode(config field) {
	m.Spec.Provider.Linode = &v1beta1.LinodeSpec{
		Region: config.at("region").required(), Type: config.at("type").required(), Tags: config.at("tags").strs(),
		Backups: config.at("backups").bool(), PrivateIP: config.at("private_networking").bool(),
	}
	m.requiredCredential("token", config.at("token"), "LINODE_TOKEN")
}

func (m *machine) kubermaticVultr(config field) {
	spec := &v1beta1.VultrSpec{
		Region: config.at("region").required(), Plan: config.at("plan").required(), PhysicalMachine: config.at("physicalMachine").bool(),
		EnableIPv6: config.at("enableIPv6").bool(), VPCIDs: config.at("vpcId").strs(), Tags: config.at("tags").strs(),
	}
	m.Spec.Provider.Vultr = spec
	if id := config.at("osId").int(); id != 0 {
		spec.Image = strconv.Itoa(int(id))
	}
	if len(spec.VPCIDs) == 0 {
		spec.EnableVPC = config.at("enableVPC").bool()
	}
	config.at("enableVPC").drop("vpcId takes its place")
	config.dropAll("Remuda does not attach VPC 2.0 networks", "enableVPC2", "vpc2Id")
	m.requiredCredential("token", config.at("apiKey"), "VULTR_API_KEY")
}

func (m *machine) kubermaticOpenNebula(config field) {
	spec := &v1beta1.OpenNebulaSpec{
		VCPUs: config.at("vcpu").int(), CPU: config.at("cpu").quantity(), Memory: config.at("memory").mi(),
		Image: config.at("image").required(), Datastore: config.at("datastore").str(), DiskSize: config.at("diskSize").mi(),
		Networks: []string{config.at("network").required()}, EnableVNC: config.at("enableVNC").bool(),
	}
	m.Spec.Provider.OpenNebula = spec
	for _, entry := range config.at("vmTemplateExtra").entries() {
		set(&spec.TemplateAttributes, strings.ToUpper(entry.key), entry.str())
	}
	m.cloud.Endpoint = m.requiredSetting("endpoint", config.at("endpoint"), "ONE_ENDPOINT")
	m.requiredCredential("username", config.at("username"), "ONE_USERNAME")
	m.requiredCredential("password", config.at("password"), "ONE_PASSWORD")
}
