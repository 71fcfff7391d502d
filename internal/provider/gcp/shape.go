package gcp

import (
	"context"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (p *project) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.GCP
	size, err := do(p.api.MachineTypes.Get(p.id, spec.Zone, spec.MachineType).Context(ctx))
	if err != nil {
		return cloud.Shape{}, rejection(err)
	}
	shape := cloud.Shape{CPUs: size.GuestCpus, MemoryBytes: size.MemoryMb << 20, Architecture: "amd64"}
	if size.Architecture == "ARM64" {
		shape.Architecture = "arm64"
	}
	for _, builtIn := range size.Accelerators {
		if strings.HasPrefix(builtIn.GuestAcceleratorType, "nvidia-") {
			shape.GPUs += builtIn.GuestAcceleratorCount
		}
	}
	if spec.GPUs != nil {
		shape.GPUs = int64(spec.GPUs.Count)
	}
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	if spec.BootDisk.Size != nil {
		shape.DiskBytes = spec.BootDisk.Size.Value()
	}
	return shape, nil
}
