package convert

import (
	"cmp"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// alibabaDiskCategory is what both old systems get from ECS when they name none. Remuda's default costs more.
const alibabaDiskCategory = "cloud_efficiency"

// openShiftAlibaba also reads the flat fields of the provider's first version.
func (m *machine) openShiftAlibaba(config field) {
	disk := config.at("systemDisk")
	spec := &v1beta1.AlibabaSpec{
		InstanceType:   config.at("instanceType").required(),
		ImageID:        config.at("imageId").required(),
		Zone:           config.at("zoneId").str(),
		VPCID:          config.at("vpcId").str(),
		VSwitch:        alibabaResource(config.at("vSwitch").or(config.at("vSwitchId"))),
		SecurityGroups: each(config.at("securityGroups"), alibabaResource),
		Bandwidth: v1beta1.AlibabaBandwidth{
			InboundMbps:  config.at("bandwidth.internetMaxBandwidthIn").int(),
			OutboundMbps: config.at("bandwidth.internetMaxBandwidthOut").or(config.at("internetMaxBandwidthOut")).int(),
		},
		SystemDisk: v1beta1.AlibabaDisk{
			Size:             disk.at("size").or(config.at("systemDiskSize")).gi(),
			Category:         cmp.Or(disk.at("category").or(config.at("systemDiskCategory")).str(), alibabaDiskCategory),
			PerformanceLevel: disk.at("performanceLevel").str(),
		},
		DataDisks: each(config.at("dataDisk"), func(f field) v1beta1.AlibabaDataDisk {
			return v1beta1.AlibabaDataDisk{
				AlibabaDisk: v1beta1.AlibabaDisk{
					Size: f.at("size").gi(), Category: cmp.Or(f.at("category").str(), alibabaDiskCategory), PerformanceLevel: f.at("performanceLevel").str(),
					Encrypted: enum(f.at("diskEncryption"), "encrypted", "disabled") == "encrypted", KMSKeyID: f.at("kmsKeyId").str(),
				},
				SnapshotID: f.at("snapshotId").str(),
				Retain:     enum(f.at("diskPreservation"), "DeleteWithInstance", "PreserveDisk") == "PreserveDisk",
			}
		}),
		ResourceGroup: alibabaResource(config.at("resourceGroup")),
		RAMRole:       config.at("ramRoleName").str(),
		Tenancy:       enum(config.at("tenancy"), "default", "host"),
		Tags:          config.at("tag").or(config.at("tags")).pairs("key"),
	}
	m.Spec.Provider.Alibaba = spec
	if group := config.at("securityGroupId"); !group.empty() {
		spec.SecurityGroups = append(spec.SecurityGroups, alibabaResource(group))
	}
	config.at("password").drop("Remuda sets no password on an instance")
	m.cloud.Region = config.at("regionId").required()
	m.cloud.key("access_key_id, access_key_secret", "the pair in "+m.oldSecret(config.at("credentialsSecret"), "alibabacloud-credentials"))
}

func alibabaResource(f field) v1beta1.AlibabaResource {
	if f.shape == scalar {
		return v1beta1.AlibabaResource{ID: f.str()}
	}
	enum(f.at("type"), "ID", "Name", "Tags")
	return v1beta1.AlibabaResource{ID: f.at("id").str(), Name: f.at("name").str(), Tags: f.at("tags").pairs("key")}
}

func (m *machine) kubermaticAlibaba(config field) {
	m.Spec.Provider.Alibaba = &v1beta1.AlibabaSpec{
		InstanceType: config.at("instanceType").required(),
		Zone:         config.at("zoneID").str(),
		VSwitch:      v1beta1.AlibabaResource{ID: config.at("vSwitchID").required()},
		// Kubermatic has no such field, and left the group to ECS. Remuda needs one, so the user adds it.
		SecurityGroups: []v1beta1.AlibabaResource{{ID: config.at("securityGroupID").str()}},
		Bandwidth:      v1beta1.AlibabaBandwidth{OutboundMbps: config.at("internetMaxBandwidthOut").int()},
		SystemDisk:     v1beta1.AlibabaDisk{Size: config.at("diskSize").gi(), Category: cmp.Or(config.at("diskType").str(), alibabaDiskCategory)},
		Tags:           config.at("labels").strMap(field.str),
	}
	if group := config.at("securityGroupID"); group.empty() {
		group.fail("is missing: Kubermatic left the security group to ECS, and Remuda needs its ID; add this field")
	}
	config.at("instanceName").drop("an instance is named after its Machine")
	m.requiredRegion(config.at("regionID"))
	m.requiredCredential("access_key_id", config.at("accessKeyID"), "ALIBABA_ACCESS_KEY_ID")
	m.requiredCredential("access_key_secret", config.at("accessKeySecret"), "ALIBABA_ACCESS_KEY_SECRET")
}
