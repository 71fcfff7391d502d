package vsphere

import (
	"cmp"
	"context"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Shape implements cloud.Cloud. It asks vCenter only if the CPUs or the memory are the template's.
func (v *vCenter) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec, err := specOf(config)
	if err != nil {
		return cloud.Shape{}, err
	}
	shape := cloud.Shape{CPUs: int64(spec.CPUs), GPUs: spec.GPUs(), Architecture: "amd64"}
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	if spec.Memory != nil {
		shape.MemoryBytes = spec.Memory.Value()
	}
	if spec.DiskSize != nil {
		shape.DiskBytes = spec.DiskSize.Value()
	}
	if shape.CPUs > 0 && shape.MemoryBytes > 0 {
		return shape, nil
	}
	plan, err := v.resolveSpec(ctx, spec)
	if err != nil {
		return cloud.Shape{}, classify(err)
	}
	shape.CPUs, shape.MemoryBytes = cmp.Or(shape.CPUs, int64(plan.cpus)), cmp.Or(shape.MemoryBytes, int64(plan.memoryMiB)<<20)
	if disks := disksOf(plan.devices); len(disks) > 0 {
		shape.DiskBytes = cmp.Or(shape.DiskBytes, capacityOf(disks[0]))
	}
	return shape, nil
}
