package alibaba

import (
	"context"
	"strings"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (r *region) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.Alibaba
	reply, err := r.ecs().DescribeInstanceTypesWithContext(ctx, &ecs.DescribeInstanceTypesRequest{InstanceTypes: []*string{&spec.InstanceType}}, defaults())
	if err != nil {
		return cloud.Shape{}, rejection(err)
	}
	sizes := get(get(reply.Body).InstanceTypes).InstanceType
	if len(sizes) == 0 {
		return cloud.Shape{}, cloud.Errorf(cloud.InvalidConfig, "there is no instance type %s", spec.InstanceType)
	}
	shape := shapeOf(sizes[0])
	shape.DiskBytes = int64(gibibytes(spec.SystemDisk)) << 30
	return shape, nil
}

// Sizes implements cloud.Catalogue.
func (r *region) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	sizes, request := map[string]cloud.Shape{}, &ecs.DescribeInstanceTypesRequest{MaxResults: new(int64(1600))}
	for {
		reply, err := r.ecs().DescribeInstanceTypesWithContext(ctx, request, defaults())
		if err != nil {
			return nil, rejection(err)
		}
		for _, size := range get(get(reply.Body).InstanceTypes).InstanceType {
			sizes[get(size.InstanceTypeId)] = shapeOf(size)
		}
		if request.NextToken = get(reply.Body).NextToken; get(request.NextToken) == "" {
			return sizes, nil
		}
	}
}

func shapeOf(size *ecs.DescribeInstanceTypesResponseBodyInstanceTypesInstanceType) cloud.Shape {
	shape := cloud.Shape{
		CPUs: int64(get(size.CpuCoreCount)), MemoryBytes: int64(get(size.MemorySize)*1024) << 20,
		GPUs: int64(get(size.GPUAmount)), Architecture: "amd64",
	}
	if strings.EqualFold(get(size.CpuArchitecture), "ARM") {
		shape.Architecture = "arm64"
	}
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
		if strings.HasPrefix(get(size.GPUSpec), "AMD") {
			shape.GPUResource = "amd.com/gpu"
		}
	}
	return shape
}
