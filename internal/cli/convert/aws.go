package convert

import (
	"cmp"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (m *machine) openShiftAWS(config field) {
	placement := config.at("placement")
	spec := &v1beta1.AWSSpec{
		InstanceType:     config.at("instanceType").required(),
		AMI:              awsImage(config.at("ami")),
		AvailabilityZone: placement.at("availabilityZone").str(),
		Subnet:           awsResource(config.at("subnet")),
		SecurityGroups:   each(config.at("securityGroups"), awsResource),
		PublicIP:         config.at("publicIp").boolPtr(),
		InstanceProfile:  config.at("iamInstanceProfile.id").or(config.at("iamInstanceProfile.arn")).str(),
		KeyName:          config.at("keyName").str(),
		// Remuda's own default is Required, which an image may not be ready for.
		MetadataService:      v1beta1.AWSMetadataService{Authentication: cmp.Or(enum(config.at("metadataServiceOptions.authentication"), "Required", "Optional"), "Optional")},
		NetworkInterfaceType: enum(config.at("networkInterfaceType"), "ENA", "EFA"),
		ConfidentialCompute: oneOf(config.at("cpuOptions.confidentialCompute"),
			map[string]string{"Disabled": "Disabled", "AMDEncryptedVirtualizationNestedPaging": "AMDSEVSNP"}),
		Placement: v1beta1.AWSPlacement{
			Tenancy: enum(placement.at("tenancy"), "default", "dedicated", "host"), HostID: placement.at("host.dedicatedHost.id").str(),
			Group: config.at("placementGroupName").str(), Partition: config.at("placementGroupPartition").int(),
		},
		CapacityReservationID: config.at("capacityReservationId").str(),
		Market:                enum(config.at("marketType"), v1beta1.AWSMarketOnDemand, v1beta1.AWSMarketSpot, v1beta1.AWSMarketCapacityBlock),
		Tags:                  config.at("tags").pairs("name"),
		LoadBalancers: each(config.at("loadBalancers"), func(f field) v1beta1.AWSLoadBalancer {
			return v1beta1.AWSLoadBalancer{Name: f.at("name").required(), Type: enum(f.at("type"), v1beta1.AWSClassicLoadBalancer, v1beta1.AWSNetworkLoadBalancer)}
		}),
	}
	m.Spec.Provider.AWS = spec
	if spot := config.at("spotMarketOptions"); spot.present() {
		spec.Market, spec.Spot.MaxPrice = cmp.Or(spec.Market, v1beta1.AWSMarketSpot), spot.at("maxPrice").str()
	}
	config.at("deviceIndex").dropUnless("0", "the one interface has the index 0")
	hasRoot := false
	for _, device := range config.at("blockDevices").list() {
		ebs, name := device.at("ebs"), device.at("deviceName").str()
		switch {
		case !ebs.present():
			device.drop("Remuda attaches only EBS volumes")
		case name != "":
			keep := ebs.at("deleteOnTermination").boolPtr()
			spec.DataVolumes = append(spec.DataVolumes, v1beta1.AWSDataVolume{DeviceName: name, AWSVolume: awsVolume(ebs), Retain: keep != nil && !*keep})
		case hasRoot:
			device.at("deviceName").required()
		default:
			spec.RootVolume, hasRoot = awsVolume(ebs), true
			ebs.at("deleteOnTermination").dropUnless("true", "the root volume is always deleted with its instance")
		}
	}
	// OpenShift adds this tag itself, and the cloud-controller-manager finds the cluster's instances by it.
	if id := m.Metadata.Labels[clusterLabel]; id != "" && spec.Tags["kubernetes.io/cluster/"+id] == "" {
		set(&spec.Tags, "kubernetes.io/cluster/"+id, "owned")
	}
	m.cloud.Region = placement.at("region").required()
	m.sameKeys(config, "aws-cloud-credentials", "aws_access_key_id, aws_secret_access_key")
}

func awsResource(f field) v1beta1.AWSResource {
	f.at("arn").drop("OpenShift ignores it too")
	if id := f.at("id").str(); id != "" {
		f.at("filters").drop("the id takes their place")
		return v1beta1.AWSResource{ID: id}
	}
	return v1beta1.AWSResource{Filters: each(f.at("filters"), func(f field) v1beta1.AWSFilter {
		return v1beta1.AWSFilter{Name: f.at("name").required(), Values: f.at("values").strs()}
	})}
}

func awsImage(f field) v1beta1.AWSImage {
	if f.empty() {
		f.required()
	}
	found := awsResource(f)
	image := v1beta1.AWSImage{ID: found.ID, Filters: found.Filters}
	if i := slices.IndexFunc(image.Filters, func(f v1beta1.AWSFilter) bool { return f.Name == "owner-id" || f.Name == "owner-alias" }); i >= 0 {
		image.Owners = image.Filters[i].Values
	} else if len(image.Filters) > 0 {
		image.Owners = []string{"self"}
		f.at("filters").note("now match only the account's own images; add other owners to ami.owners")
	}
	return image
}

func awsVolume(ebs field) v1beta1.AWSVolume {
	kind := ebs.at("volumeType").str()
	return v1beta1.AWSVolume{
		Size: ebs.at("volumeSize").gi(), Type: kind, IOPS: awsIOPS(ebs.at("iops"), kind), ThroughputMiBps: ebs.at("throughputMib").int(),
		Encrypted: ebs.at("encrypted").boolPtr(), KMSKey: ebs.at("kmsKey.id").or(ebs.at("kmsKey.arn")).str(),
	}
}

func awsIOPS(f field, volumeType string) int32 {
	if slices.Contains([]string{"gp3", "io1", "io2"}, volumeType) {
		return f.int()
	}
	f.dropUnless("0", "it applies only to gp3, io1 and io2")
	return 0
}

func (m *machine) awsZone(domain field) v1beta1.Zone {
	overrides := &v1beta1.AWSOverrides{AvailabilityZone: domain.at("placement.availabilityZone").str()}
	if subnet := domain.at("subnet"); !subnet.empty() {
		enum(subnet.at("type"), "ID", "Filters")
		overrides.Subnet = new(awsResource(subnet))
	}
	return v1beta1.Zone{Name: overrides.AvailabilityZone, Provider: v1beta1.ProviderOverrides{AWS: overrides}}
}

func (m *machine) kubermaticAWS(config field) {
	diskType := config.at("diskType").str()
	spec := &v1beta1.AWSSpec{
		InstanceType:     config.at("instanceType").required(),
		AMI:              v1beta1.AWSImage{ID: config.at("ami").str()},
		AvailabilityZone: config.at("availabilityZone").str(),
		VPCID:            config.at("vpcId").str(),
		Subnet:           v1beta1.AWSResource{ID: config.at("subnetId").str()},
		PublicIP:         cmp.Or(config.at("assignPublicIP").boolPtr(), new(true)),
		InstanceProfile:  config.at("instanceProfile").str(),
		// These are Kubermatic's fixed settings, under which pods reach the metadata service.
		MetadataService: v1beta1.AWSMetadataService{Authentication: "Optional", HopLimit: 3},
		RootVolume: v1beta1.AWSVolume{
			Size: config.at("diskSize").gi(), Type: diskType, IOPS: awsIOPS(config.at("diskIops"), diskType), Encrypted: config.at("ebsVolumeEncrypted").boolPtr(),
		},
		Tags: config.at("tags").strMap(field.str),
	}
	m.Spec.Provider.AWS = spec
	for _, id := range config.at("securityGroupIDs").strs() {
		spec.SecurityGroups = append(spec.SecurityGroups, v1beta1.AWSResource{ID: id})
	}
	if spot := config.at("spotInstanceConfig"); config.at("isSpotInstance").bool() {
		spec.Market, spec.Spot.MaxPrice = v1beta1.AWSMarketSpot, spot.at("maxPrice").str()
		if behavior := spot.at("interruptionBehavior"); spot.at("persistentRequest").bool() {
			spec.Spot.InterruptionBehavior = cmp.Or(enum(behavior, "Terminate", "Stop", "Hibernate"), "Stop")
		} else {
			behavior.dropUnless("terminate", "it applies only to a persistent request")
		}
	} else {
		spot.drop("it applies only to spot instances")
	}

	m.requiredRegion(config.at("region"))
	m.requiredCredential("aws_access_key_id", config.at("accessKeyId"), "AWS_ACCESS_KEY_ID")
	m.requiredCredential("aws_secret_access_key", config.at("secretAccessKey"), "AWS_SECRET_ACCESS_KEY")
	m.credential("role_arn", config.at("assumeRoleARN"))
	m.credential("external_id", config.at("assumeRoleExternalID"))
}
