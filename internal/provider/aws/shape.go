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
	shape := shapeOf(reply.InstanceTypes[0])
	if size := spec.RootVolume.Size; size != nil {
		shape.DiskBytes = size.Value()
	}
	return shape, nil
}

// Sizes implements cloud.Catalogue.
func (r *region) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	pages := ec2.NewDescribeInstanceTypesPaginator(r.ec2, &ec2.DescribeInstanceTypesInput{})
	listed, err := collect(ctx, pages, func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
	sizes := map[string]cloud.Shape{}
	for _, info := range listed {
		if info.VCpuInfo != nil && info.MemoryInfo != nil {
			sizes[string(info.InstanceType)] = shapeOf(info)
		}
	}
	return sizes, err
}

func shapeOf(info types.InstanceTypeInfo) cloud.Shape {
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
	return shape
}
