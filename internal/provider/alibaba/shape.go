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
	size := sizes[0]
	shape := cloud.Shape{
		CPUs: int64(get(size.CpuCoreCount)), MemoryBytes: int64(get(size.MemorySize)*1024) << 20,
		DiskBytes: int64(gibibytes(spec.SystemDisk)) << 30, GPUs: int64(get(size.GPUAmount)), Architecture: "amd64",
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
	return shape, nil
}
