package simulated

import (
	"context"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const gib = 1 << 30

var sizes = map[string]cloud.Shape{
	"small":  {CPUs: 2, MemoryBytes: 4 * gib, DiskBytes: 40 * gib, Architecture: "amd64"},
	"medium": {CPUs: 4, MemoryBytes: 16 * gib, DiskBytes: 80 * gib, Architecture: "amd64"},
	"large":  {CPUs: 16, MemoryBytes: 64 * gib, DiskBytes: 160 * gib, Architecture: "amd64"},
	"gpu":    {CPUs: 8, MemoryBytes: 32 * gib, DiskBytes: 160 * gib, Architecture: "amd64", GPUs: 1, GPUResource: "nvidia.com/gpu"},
	"arm":    {CPUs: 4, MemoryBytes: 16 * gib, DiskBytes: 80 * gib, Architecture: "arm64"},
}

var hourly = map[string]float64{"small": 0.08, "medium": 0.2, "large": 0.76, "gpu": 2, "arm": 0.16}

// Shape returns the size of the instance, which its guest reports as the Node's capacity.
func (i *Instance) Shape() cloud.Shape { return sizes[i.Size] }

func (c *connection) Shape(_ context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	size := config.Summary().InstanceType
	shape, ok := sizes[size]
	if !ok {
		return shape, cloud.Errorf(cloud.InvalidConfig, "there is no size %q", size)
	}
	if shape.Price = hourly[size]; config.Summary().Interruptible {
		shape.Price /= 4
	}
	return shape, nil
}

// Sizes implements cloud.Catalogue.
func (*connection) Sizes(context.Context) (map[string]cloud.Shape, error) { return sizes, nil }
