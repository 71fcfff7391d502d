package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (r *region) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.AWS
	reply, err := r.ec2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(spec.InstanceType)}})
	if err != nil {
		return cloud.Shape{}, rejection(err)
	}
	if len(reply.InstanceTypes) == 0 || reply.InstanceTypes[0].VCpuInfo == nil || reply.InstanceTypes[0].MemoryInfo == nil {
		return cloud.Shape{}, cloud.Errorf(cloud.InvalidConfig, "%s has no instance type %s", r.name, spec.InstanceType)
	}
	info := reply.InstanceTypes[0]
	shape := cloud.Shape{
		CPUs: int64(aws.ToInt32(info.VCpuInfo.DefaultVCpus)), MemoryBytes: aws.ToInt64(info.MemoryInfo.SizeInMiB) << 20, Architecture: "amd64",
	}
	if info.ProcessorInfo != nil && slices.Contains(info.ProcessorInfo.SupportedArchitectures, types.ArchitectureTypeArm64) {
		shape.Architecture = "arm64"
	}
	if info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			shape.GPUs += int64(aws.ToInt32(gpu.Count))
			shape.GPUResource = strings.ToLower(aws.ToString(gpu.Manufacturer)) + ".com/gpu"
		}
	}
	if size := spec.RootVolume.Size; size != nil {
		shape.DiskBytes = size.Value()
	}
	return shape, nil
}
