package convert

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftOpenStack(config field) {
	root := config.at("rootVolume")
	spec := &v1beta1.OpenStackSpec{
		Flavor:           config.at("flavor").required(),
		Image:            config.at("image").or(root.at("sourceUUID")).required(),
		AvailabilityZone: config.at("availabilityZone").str(),
		KeyName:          config.at("keyName").str(),
		SecurityGroups: each(config.at("securityGroups"), func(f field) string {
			group := f.at("uuid").or(f.at("filter.id")).or(f.at("name")).or(f.at("filter.name"))
			if group.empty() {
				f.fail("Remuda takes a security group by its name or ID, not by a filter")
			}
			return group.str()
		}),
		PrimarySubnet:          config.at("primarySubnet").str(),
		AdditionalBlockDevices: each(config.at("additionalBlockDevices"), openStackDevice),
		ConfigDrive:            config.at("configDrive").bool(),
		Metadata:               config.at("serverMetadata").strMap(field.str),
		Tags:                   config.at("tags").strs(),
	}
	m.Spec.Provider.OpenStack = spec
	if size := root.at("diskSize").gi(); size != nil {
		spec.RootVolume = &v1beta1.OpenStackVolume{Size: *size, Type: root.at("volumeType").str(), AvailabilityZone: root.at("availabilityZone").str()}
	}
	root.dropAll("OpenShift ignores it too", "sourceType", "deviceType")
	if address := config.at("floatingIP").str(); address != "" {
		spec.FloatingIP = &v1beta1.OpenStackFloatingIP{Address: address}
	}
	if group := config.at("serverGroupID").or(config.at("serverGroupName")).str(); group != "" {
		spec.ServerGroup = &v1beta1.OpenStackServerGroup{Name: group}
	}
	trunk := config.at("trunk").bool()
	for _, network := range config.at("networks").list() {
		spec.Ports = append(spec.Ports, m.networkPorts(network, trunk)...)
	}
	spec.Ports = append(spec.Ports, each(config.at("ports"), func(f field) v1beta1.OpenStackPort { return openStackPort(f, trunk) })...)
	if len(spec.Ports) == 0 && trunk {
		spec.Ports = []v1beta1.OpenStackPort{{Trunk: true}}
	}

	m.cloudsYAML(m.secretOf(config.at("cloudsSecret"), "openstack-cloud-credentials"), config.at("cloudName"))
}

func (m *machine) cloudsYAML(secret types.NamespacedName, cloudName field) {
	m.cloud.gap("endpoint", "the auth_url in the clouds.yaml of the Secret "+secret.String())
	m.cloud.key("clouds.yaml", "as in the Secret "+secret.String()+", without cacert, whose certificate goes in the account's caBundle")
	m.cloud.copies = append(m.cloud.copies, Copy{Key: "clouds.yaml", From: secret, FromKey: "clouds.yaml"})
	m.cloud.keyIs("cloud", cmp.Or(cloudName.str(), "openstack"))
}

func openStackDevice(f field) v1beta1.OpenStackBlockDevice {
	f.at("sizeGiB").required()
	return v1beta1.OpenStackBlockDevice{
		Name:    f.at("name").required(),
		Storage: enum(f.at("storage.type"), v1beta1.OpenStackStorageVolume, v1beta1.OpenStackStorageLocal),
		OpenStackVolume: v1beta1.OpenStackVolume{
			Size: orZero(f.at("sizeGiB").gi()), Type: f.at("storage.volume.type").str(), AvailabilityZone: f.at("storage.volume.availabilityZone").str(),
		},
	}
}

func openStackFilter(f field) *v1beta1.OpenStackFilter {
	filter := f.at("filter")
	found := &v1beta1.OpenStackFilter{
		ID: f.at("uuid").or(filter.at("id")).str(), Name: filter.at("name").str(), Tags: nonEmpty(strings.Split(filter.at("tags").str(), ",")...),
	}
	if found.ID != "" || found.Name != "" || len(found.Tags) > 0 {
		return found
	}
	if !filter.empty() {
		filter.fail("Remuda selects only by id, name and tags")
	}
	return nil
}

// networkPorts creates one port on a network, or, where only subnets are named, one on each of them.
func (m *machine) networkPorts(f field, trunk bool) []v1beta1.OpenStackPort {
	port := v1beta1.OpenStackPort{
		Network: openStackFilter(f), PortSecurity: f.at("portSecurity").boolPtr(), VNICType: f.at("vnicType").str(), Profile: f.at("profile").strMap(field.str), Trunk: trunk,
		FixedIPs: each(f.at("subnets"), func(f field) v1beta1.OpenStackFixedIP { return v1beta1.OpenStackFixedIP{Subnet: openStackFilter(f)} }),
	}
	if !f.at("noAllowedAddressPairs").bool() && *cmp.Or(port.PortSecurity, new(true)) {
		// OpenShift lets each port answer for the cluster's virtual addresses.
		platform := m.infrastructure().at("status.platformStatus.openstack")
		if !platform.present() {
			f.note("its ports will not answer for the cluster's API and ingress addresses; " + addInfrastructure)
		}
		addresses := slices.Concat(platform.at("apiServerInternalIPs").strs(), platform.at("ingressIPs").strs())
		if len(addresses) == 0 {
			addresses = nonEmpty(platform.at("apiServerInternalIP").str(), platform.at("ingressIP").str())
		}
		for _, address := range addresses {
			port.AllowedAddressPairs = append(port.AllowedAddressPairs, v1beta1.OpenStackAddressPair{IPAddress: address})
		}
	}
	if port.Network != nil || len(port.FixedIPs) < 2 {
		return []v1beta1.OpenStackPort{port}
	}
	var ports []v1beta1.OpenStackPort
	for fixed := range slices.Chunk(port.FixedIPs, 1) {
		port.FixedIPs = fixed
		ports = append(ports, port)
	}
	return ports
}

func openStackPort(f field, trunk bool) v1beta1.OpenStackPort {
	return v1beta1.OpenStackPort{
		Network: &v1beta1.OpenStackFilter{ID: f.at("networkID").required()},
		FixedIPs: each(f.at("fixedIPs"), func(f field) v1beta1.OpenStackFixedIP {
			return v1beta1.OpenStackFixedIP{Subnet: idOrName(f.at("subnetID").str()), IPAddress: f.at("ipAddress").str()}
		}),
		SecurityGroups: f.at("securityGroups").strs(),
		PortSecurity:   f.at("portSecurity").boolPtr(),
		AllowedAddressPairs: each(f.at("allowedAddressPairs"), func(f field) v1beta1.OpenStackAddressPair {
			return v1beta1.OpenStackAddressPair{IPAddress: f.at("ipAddress").required(), MACAddress: f.at("macAddress").str()}
		}),
		VNICType: f.at("vnicType").str(),
		Profile:  f.at("profile").strMap(field.str),
		Trunk:    *cmp.Or(f.at("trunk").boolPtr(), &trunk),
	}
}

var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

func idOrName(text string) *v1beta1.OpenStackFilter {
	switch {
	case text == "":
		return nil
	case uuidPattern.MatchString(text):
		return &v1beta1.OpenStackFilter{ID: text}
	}
	return &v1beta1.OpenStackFilter{Name: text}
}

func (m *machine) openStackZone(domain field) v1beta1.Zone {
	overrides := &v1beta1.OpenStackOverrides{AvailabilityZone: domain.at("availabilityZone").str()}
	if volume, root := domain.at("rootVolume"), m.Spec.Provider.OpenStack.RootVolume; root == nil {
		volume.drop("the template has no root volume")
	} else if !volume.empty() {
		overrides.RootVolume = &v1beta1.OpenStackVolume{
			Size: root.Size, Type: cmp.Or(volume.at("volumeType").str(), root.Type), AvailabilityZone: cmp.Or(volume.at("availabilityZone").str(), root.AvailabilityZone),
		}
	}
	return v1beta1.Zone{Name: dnsLabel(overrides.AvailabilityZone), Provider: v1beta1.ProviderOverrides{OpenStack: overrides}}
}

func (m *machine) kubermaticOpenStack(config field) {
	spec := &v1beta1.OpenStackSpec{
		Flavor:           config.at("flavor").required(),
		Image:            config.at("image").required(),
		AvailabilityZone: config.at("availabilityZone").str(),
		ConfigDrive:      config.at("configDrive").bool(),
		Metadata:         config.at("tags").strMap(field.str),
	}
	m.Spec.Provider.OpenStack = spec
	var security *bool
	if groups := config.at("securityGroups"); config.at("disablePortSecurity").bool() {
		security = new(false)
		groups.drop("port security is off")
	} else if spec.SecurityGroups = groups.strs(); len(spec.SecurityGroups) == 0 {
		groups.note("Kubermatic created a group of its own, and new machines get the project's default one")
	}
	for _, network := range networkNames(config.at("network"), config) {
		spec.Ports = append(spec.Ports, v1beta1.OpenStackPort{Network: idOrName(network), PortSecurity: security})
	}
	subnet := idOrName(config.at("subnet").str())
	if len(spec.Ports) == 0 && (subnet != nil || security != nil) {
		spec.Ports = []v1beta1.OpenStackPort{{PortSecurity: security}}
	}
	if subnet != nil {
		spec.Ports[0].FixedIPs = []v1beta1.OpenStackFixedIP{{Subnet: subnet}}
	}
	if pool := config.at("floatingIpPool").str(); pool != "" {
		spec.FloatingIP = &v1beta1.OpenStackFloatingIP{Network: pool}
	}
	if size := config.at("rootDiskSizeGB").gi(); size != nil {
		spec.RootVolume = &v1beta1.OpenStackVolume{Size: *size, Type: config.at("rootDiskVolumeType").str()}
	}
	config.at("rootDiskVolumeType").drop("there is no root volume")
	if group := config.at("serverGroup").str(); group != "" {
		spec.ServerGroup = &v1beta1.OpenStackServerGroup{Name: group}
	}
	version := config.at("computeAPIVersion")
	if minor, err := strconv.Atoi(strings.TrimPrefix(version.text, "2.")); err == nil && minor < 52 {
		version.drop("Remuda needs 2.52 or later")
	} else {
		spec.ComputeAPIVersion = version.str()
	}
	config.dropAll("it is a setting of the cloud-controller-manager", "trustDevicePath", "nodeVolumeAttachLimit")
	config.dropAll("Remuda follows a build for as long as it takes", "instanceReadyCheckPeriod", "instanceReadyCheckTimeout")
	m.openStackLogin(config)
}

// networkNames joins Kubermatic's list of networks with the single one that came before it.
func networkNames(single, config field) []string {
	names := config.at("networks").strs()
	if name := single.str(); name != "" && !slices.Contains(names, name) {
		names = append([]string{name}, names...)
	}
	return names
}

func (m *machine) openStackLogin(config field) {
	m.cloud.Endpoint = m.requiredSetting("endpoint", config.at("identityEndpoint"), "OS_AUTH_URL")
	m.cloud.Region = m.setting("region", config.at("region"))
	m.cloud.Project = m.setting("project", config.at("projectID").or(config.at("tenantID")).or(config.at("projectName")).or(config.at("tenantName")))
	m.credential("username", config.at("username"))
	m.credential("domainName", config.at("domainName"))
	m.credential("applicationCredentialID", config.at("applicationCredentialID"))
	if !slices.Contains([]bool{
		m.credential("password", config.at("password")),
		m.credential("applicationCredentialSecret", config.at("applicationCredentialSecret")),
		m.credential("token", config.at("tokenId")),
	}, true) {
		m.missingFromAccount(config.at("password"), "OS_PASSWORD or OS_APPLICATION_CREDENTIAL_SECRET")
	}
}
