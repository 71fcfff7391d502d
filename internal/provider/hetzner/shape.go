package hetzner

import (
	"context"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	found, err := resolve(ctx, "server type", c.api.ServerType.Get, config.Hetzner.ServerType)
	if err != nil {
		return cloud.Shape{}, err
	}
	shape := shapeOf(found[0])
	// Without a location Hetzner chooses one, which may be the dearest.
	for _, pricing := range found[0].Pricings {
		if location := config.Hetzner.Location; location == "" || (pricing.Location != nil && pricing.Location.Name == location) {
			net, _ := strconv.ParseFloat(pricing.Hourly.Net, 64) // what cannot be read is no price
			shape.Price = max(shape.Price, net)
		}
	}
	return shape, nil
}

// Sizes implements cloud.Catalogue.
func (c *connection) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	kinds, err := c.api.ServerType.All(ctx)
	sizes := map[string]cloud.Shape{}
	for _, kind := range kinds {
		sizes[kind.Name] = shapeOf(kind)
	}
	return sizes, err
}

func shapeOf(kind *hcloud.ServerType) cloud.Shape {
	shape := cloud.Shape{CPUs: int64(kind.Cores), MemoryBytes: int64(kind.Memory*1024) << 20, DiskBytes: int64(kind.Disk) * 1e9, Architecture: "amd64"}
	if kind.Architecture == hcloud.ArchitectureARM {
		shape.Architecture = "arm64"
	}
	return shape
}
