package convert

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftNutanix(config field) {
	config.at("vcpuSockets").required()
	config.at("memorySize").required()
	spec := &v1beta1.NutanixSpec{
		Cluster:        optionalReference(config.at("cluster")),
		Subnets:        each(config.at("subnets"), reference),
		Image:          optionalReference(config.at("image")),
		Project:        optionalReference(config.at("project")),
		VCPUSockets:    config.at("vcpuSockets").int(),
		VCPUsPerSocket: config.at("vcpusPerSocket").int(),
		Memory:         config.at("memorySize").wholeMi(),
		SystemDiskSize: config.at("systemDiskSize").wholeMi(),
		BootType:       enum(config.at("bootType"), v1beta1.NutanixBootLegacy, v1beta1.NutanixBootUEFI, v1beta1.NutanixBootSecure),
		DataDisks:      each(config.at("dataDisks"), nutanixDisk),
		GPUs: each(config.at("gpus"), func(f field) v1beta1.NutanixGPU {
			enum(f.at("type"), "Name", "DeviceID")
			return v1beta1.NutanixGPU{Name: f.at("name").str(), DeviceID: f.at("deviceID").int()}
		}),
		Categories: each(config.at("categories"), func(f field) v1beta1.NutanixCategory {
			return v1beta1.NutanixCategory{Key: f.at("key").required(), Value: f.at("value").required()}
		}),
	}
	m.Spec.Provider.Nutanix = spec
	if named := config.at("failureDomain"); !named.empty() {
		// Without the Infrastructure, the config's own cluster and subnets do: OpenShift has them agree.
		if spec.Cluster != "" && !m.infrastructure().present() {
			named.drop("the cluster and subnets say the same")
		} else if zone := m.nutanixZone(named).Provider.Nutanix; zone != nil {
			spec.Cluster, spec.Subnets = zone.Cluster, zone.Subnets
		}
	}

	if prism := m.infrastructure().at("spec.platformSpec.nutanix.prismCentral"); prism.present() {
		m.cloud.Endpoint = prismAddress(prism.at("address").required(), prism.at("port"))
	} else {
		m.cloud.gap("endpoint", "Prism Central's URL, such as https://prism.example.com:9440")
	}
	m.cloud.key("username, password", "Prism Central's login, from the JSON under the key credentials of "+m.oldSecret(config.at("credentialsSecret"), "nutanix-credentials"))
}

func prismAddress(host string, port field) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(int(cmp.Or(port.int(), 9440))))
}

func nutanixDisk(f field) v1beta1.NutanixDisk {
	device := f.at("deviceProperties")
	return v1beta1.NutanixDisk{
		Size:                 f.at("diskSize").wholeMi(),
		Image:                optionalReference(f.at("dataSource")),
		DeviceType:           enum(device.at("deviceType"), v1beta1.NutanixDeviceDisk, v1beta1.NutanixDeviceCDROM),
		Adapter:              enum(device.at("adapterType"), v1beta1.NutanixAdapterSCSI, v1beta1.NutanixAdapterIDE, v1beta1.NutanixAdapterPCI, v1beta1.NutanixAdapterSATA),
		DeviceIndex:          device.at("deviceIndex").intPtr(),
		StorageContainerUUID: optionalReference(f.at("storageConfig.storageContainer")),
		FlashMode:            enum(f.at("storageConfig.diskMode"), "Standard", "Flash") == "Flash",
	}
}

func (m *machine) nutanixZone(named field) v1beta1.Zone {
	zone := v1beta1.Zone{Name: named.at("name").required()}
	if domain, found := m.namedDomain("nutanix", named.at("name")); found {
		zone.Provider.Nutanix = &v1beta1.NutanixOverrides{Cluster: reference(domain.at("cluster")), Subnets: each(domain.at("subnets"), reference)}
	}
	return zone
}

func (m *machine) kubermaticNutanix(config field) {
	spec := &v1beta1.NutanixSpec{
		Cluster:        config.at("clusterName").fromEnvironment("NUTANIX_CLUSTER_NAME"),
		Subnets:        append([]string{config.at("subnetName").required()}, config.at("additionalSubnetNames").strs()...),
		Image:          config.at("imageName").required(),
		Project:        config.at("projectName").str(),
		VCPUSockets:    config.at("cpus").int(),
		VCPUsPerSocket: config.at("cpuCores").int(),
		CPUPassthrough: config.at("cpuPassthrough").bool(),
		Memory:         config.at("memoryMB").mi(),
		SystemDiskSize: config.at("diskSize").gi(),
	}
	m.Spec.Provider.Nutanix = spec
	categories := config.at("categories").strMap(field.str)
	for _, key := range slices.Sorted(maps.Keys(categories)) {
		spec.Categories = append(spec.Categories, v1beta1.NutanixCategory{Key: key, Value: categories[key]})
	}
	if host := m.requiredSetting("endpoint", config.at("endpoint"), "NUTANIX_ENDPOINT"); host != "" {
		m.cloud.Endpoint = prismAddress(host, config.at("port"))
	}
	config.at("port").drop("it is part of the account's endpoint, which is a URL")
	m.cloud.ProxyURL = m.setting("proxyURL", config.at("proxyURL"))
	m.allowInsecure(config.at("allowInsecure"))
	m.requiredCredential("username", config.at("username"), "NUTANIX_USERNAME")
	m.requiredCredential("password", config.at("password"), "NUTANIX_PASSWORD")
}
