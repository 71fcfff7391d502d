package aws

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func launchRequest(ref cloud.Ref, boot cloud.Boot, found resolved) *ec2.RunInstancesInput {
	spec := ref.Config.AWS
	request := &ec2.RunInstancesInput{
		MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		ImageId:      found.image.ImageId,
		InstanceType: types.InstanceType(spec.InstanceType),
		KeyName:      optional(spec.KeyName),
		UserData:     optional(base64.StdEncoding.EncodeToString(boot.UserData)),
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex: aws.Int32(0), SubnetId: found.subnet.SubnetId, Groups: found.groupIDs,
			AssociatePublicIpAddress: spec.PublicIP, DeleteOnTermination: aws.Bool(true),
		}},
		BlockDeviceMappings: blockDevices(spec, found.image),
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			HttpTokens:              types.HttpTokensState(strings.ToLower(spec.MetadataService.Authentication)),
			HttpPutResponseHopLimit: aws.Int32(spec.MetadataService.HopLimit),
		},
		InstanceMarketOptions: marketOptions(spec),
		TagSpecifications:     tagSpecifications(ref),
	}
	if spec.IPv6 {
		request.NetworkInterfaces[0].Ipv6AddressCount = aws.Int32(1)
	}
	if spec.NetworkInterfaceType == "EFA" {
		request.NetworkInterfaces[0].InterfaceType = aws.String("efa")
	}
	if arn.IsARN(spec.InstanceProfile) {
		request.IamInstanceProfile = &types.IamInstanceProfileSpecification{Arn: &spec.InstanceProfile}
	} else if spec.InstanceProfile != "" {
		request.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &spec.InstanceProfile}
	}
	if p := spec.Placement; p != (v1beta1.AWSPlacement{}) {
		request.Placement = &types.Placement{
			Tenancy: types.Tenancy(p.Tenancy), HostId: optional(p.HostID), GroupName: optional(p.Group), PartitionNumber: optional(p.Partition),
		}
	}
	if spec.CapacityReservationID != "" {
		request.CapacityReservationSpecification = &types.CapacityReservationSpecification{
			CapacityReservationTarget: &types.CapacityReservationTarget{CapacityReservationId: &spec.CapacityReservationID},
		}
	}
	if spec.ConfidentialCompute == "AMDSEVSNP" {
		request.CpuOptions = &types.CpuOptionsRequest{AmdSevSnp: types.AmdSevSnpSpecificationEnabled}
	}
	return request
}

func blockDevices(spec *v1beta1.AWSSpec, image types.Image) []types.BlockDeviceMapping {
	var devices []types.BlockDeviceMapping
	if image.RootDeviceType != types.DeviceTypeInstanceStore {
		devices = append(devices, types.BlockDeviceMapping{DeviceName: image.RootDeviceName, Ebs: volume(spec.RootVolume, false)})
	}
	for _, data := range spec.DataVolumes {
		devices = append(devices, types.BlockDeviceMapping{DeviceName: &data.DeviceName, Ebs: volume(data.AWSVolume, data.Retain)})
	}
	// An AMI may bring further volumes, and say that they outlive the instance.
	for _, brought := range image.BlockDeviceMappings {
		given := slices.IndexFunc(devices, func(d types.BlockDeviceMapping) bool {
			return aws.ToString(d.DeviceName) == aws.ToString(brought.DeviceName)
		})
		switch {
		case brought.Ebs == nil:
		case given < 0:
			devices = append(devices, types.BlockDeviceMapping{
				DeviceName: brought.DeviceName, Ebs: &types.EbsBlockDevice{VolumeSize: brought.Ebs.VolumeSize, DeleteOnTermination: aws.Bool(true)},
			})
		case devices[given].Ebs.VolumeSize == nil:
			// EC2 would take the AMI's size itself, but not every service with its API does.
			devices[given].Ebs.VolumeSize = brought.Ebs.VolumeSize
		}
	}
	return devices
}

func volume(from v1beta1.AWSVolume, retain bool) *types.EbsBlockDevice {
	device := &types.EbsBlockDevice{
		VolumeType: types.VolumeType(from.Type), Iops: optional(from.IOPS), Throughput: optional(from.ThroughputMiBps),
		Encrypted: from.Encrypted, KmsKeyId: optional(from.KMSKey), DeleteOnTermination: aws.Bool(!retain),
	}
	if from.Size != nil {
		device.VolumeSize = aws.Int32(int32(from.Size.Value() >> 30))
	}
	return device
}

func marketOptions(spec *v1beta1.AWSSpec) *types.InstanceMarketOptionsRequest {
	switch spec.Market {
	case v1beta1.AWSMarketCapacityBlock:
		return &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeCapacityBlock}
	case v1beta1.AWSMarketSpot:
		options := &types.SpotMarketOptions{
			MaxPrice: optional(spec.Spot.MaxPrice), SpotInstanceType: types.SpotInstanceTypeOneTime,
			InstanceInterruptionBehavior: types.InstanceInterruptionBehavior(strings.ToLower(spec.Spot.InterruptionBehavior)),
		}
		if hasPersistentRequest(spec) {
			options.SpotInstanceType = types.SpotInstanceTypePersistent
		}
		return &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot, SpotOptions: options}
	}
	return nil
}

func hasPersistentRequest(spec *v1beta1.AWSSpec) bool {
	return spec.Market == v1beta1.AWSMarketSpot && spec.Spot.InterruptionBehavior != "Terminate"
}

func tagSpecifications(ref cloud.Ref) []types.TagSpecification {
	tags := map[string]string{}
	maps.Copy(tags, ref.Config.AWS.Tags)
	maps.Copy(tags, ref.Tags())
	tags["Name"] = ref.Name

	kinds := []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface}
	if ref.Config.AWS.Market == v1beta1.AWSMarketSpot {
		kinds = append(kinds, types.ResourceTypeSpotInstancesRequest)
	}
	var specifications []types.TagSpecification
	for _, kind := range kinds {
		specifications = append(specifications, types.TagSpecification{ResourceType: kind, Tags: tagList(tags)})
	}
	return specifications
}
