package convert

import (
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftIBMCloud(config field) {
	nic, volume := config.at("primaryNetworkInterface"), config.at("bootVolume")
	m.Spec.Provider.IBMCloud = &v1beta1.IBMCloudSpec{
		Profile:              config.at("profile").required(),
		Image:                config.at("image").required(),
		Zone:                 config.at("zone").str(),
		ResourceGroup:        config.at("resourceGroup").str(),
		VPC:                  config.at("vpc").required(),
		NetworkResourceGroup: config.at("networkResourceGroup").str(),
		Subnet:               nic.at("subnet").required(),
		SecurityGroups:       nic.at("securityGroups").strs(),
		DedicatedHost:        config.at("dedicatedHost").str(),
		SSHKeys:              config.at("sshKeys").strs(),
		BootVolume: v1beta1.IBMCloudVolume{
			Size: volume.at("sizeGiB").gi(), Profile: volume.at("profile").str(), IOPS: volume.at("iops").int(),
			BandwidthMbps: volume.at("bandwidth").int(), EncryptionKey: volume.at("encryptionKey").str(),
		},
		Tags: each(config.at("tags"), func(f field) string {
			return strings.Join(nonEmpty(f.at("name").required(), f.at("value").str()), ":")
		}),
	}
	m.cloud.Region = config.at("region").required()
	m.sameKeys(config, "ibmcloud-credentials", "ibmcloud_api_key")
}

func (m *machine) openShiftPowerVS(config field) {
	spec := &v1beta1.PowerVSSpec{
		Image:         reference(config.at("image")),
		KeyPairName:   config.at("keyPairName").str(),
		SystemType:    config.at("systemType").str(),
		ProcessorType: enum(config.at("processorType"), v1beta1.PowerVSShared, v1beta1.PowerVSCapped, v1beta1.PowerVSDedicated),
		Processors:    config.at("processors").quantity(),
		Memory:        config.at("memoryGiB").gi(),
		LoadBalancers: each(config.at("loadBalancers"), func(f field) v1beta1.PowerVSLoadBalancer {
			enum(f.at("type"), "Application")
			return v1beta1.PowerVSLoadBalancer{Name: f.at("name").required()}
		}),
	}
	m.Spec.Provider.PowerVS, m.Spec.OS.Architecture = spec, "ppc64le"
	if network := config.at("network"); strings.EqualFold(network.at("type").str(), "RegEx") {
		spec.NetworkPattern = network.at("regex").required()
	} else {
		spec.Network = reference(network)
	}
	if workspace := config.at("serviceInstance"); strings.EqualFold(workspace.at("type").str(), "Name") {
		m.cloud.gap("project", "the ID of the workspace "+reference(workspace))
	} else {
		m.cloud.Project = reference(workspace)
	}
	m.sameKeys(config, "powervs-credentials", "ibmcloud_api_key")
}
