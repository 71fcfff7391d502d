package digitalocean

import (
	"context"

	"github.com/digitalocean/godo"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	sizes, err := c.sizes(ctx)
	if err != nil {
		return cloud.Shape{}, err
	}
	size, err := restapi.Choose(sizes, "size", config.DigitalOcean.Size, func(size godo.Size) (string, string) { return size.Slug, "" })
	if err != nil {
		return cloud.Shape{}, err
	}
	return shapeOf(size), nil
}

func (c *connection) sizes(ctx context.Context) ([]godo.Size, error) {
	return restapi.AllPages(func(size godo.Size) string { return size.Slug }, pages(ctx, c.api.Sizes.List))
}

// Sizes implements cloud.Catalogue.
func (c *connection) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	listed, err := c.sizes(ctx)
	sizes := map[string]cloud.Shape{}
	for _, size := range listed {
		sizes[size.Slug] = shapeOf(size)
	}
	return sizes, err
}

func shapeOf(size godo.Size) cloud.Shape {
	shape := cloud.Shape{CPUs: int64(size.Vcpus), MemoryBytes: int64(size.Memory) << 20, DiskBytes: int64(size.Disk) << 30, Architecture: "amd64", Price: size.PriceHourly}
	if gpu := size.GPUInfo; gpu != nil && gpu.Count > 0 {
		if shape.GPUs, shape.GPUResource = int64(gpu.Count), "nvidia.com/gpu"; restapi.ContainsAny(gpu.Model, "amd") {
			shape.GPUResource = "amd.com/gpu"
		}
	}
	return shape
}
