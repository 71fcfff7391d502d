package gcp

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (p *project) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.GCP
	size, err := do(p.api.MachineTypes.Get(p.id, spec.Zone, spec.MachineType).Context(ctx))
	if err != nil {
		return cloud.Shape{}, rejection(err)
	}
	shape := shapeOf(size)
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

// Sizes implements cloud.Catalogue, with the machine types of any zone that the account covers.
func (p *project) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	sizes, call := map[string]cloud.Shape{}, p.api.MachineTypes.AggregatedList(p.id)
	if p.region != "" {
		call.Filter(fmt.Sprintf("zone eq %s-.*", regexp.QuoteMeta(p.region)))
	}
	err := call.Pages(ctx, func(page *compute.MachineTypeAggregatedList) error {
		for scope, found := range page.Items {
			for _, size := range found.MachineTypes {
				if p.covers(path.Base(scope)) && size.Deprecated == nil {
					sizes[size.Name] = shapeOf(size)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, typed(err)
	}
	return sizes, nil
}

func shapeOf(size *compute.MachineType) cloud.Shape {
	shape := cloud.Shape{CPUs: size.GuestCpus, MemoryBytes: size.MemoryMb << 20, Architecture: "amd64"}
	if size.Architecture == "ARM64" {
		shape.Architecture = "arm64"
	}
	for _, builtIn := range size.Accelerators {
		if strings.HasPrefix(builtIn.GuestAcceleratorType, "nvidia-") {
			shape.GPUs += builtIn.GuestAcceleratorCount
		}
	}
	return shape
}
