package linode

import (
	"context"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	ctx, cause := restapi.CaptureError(ctx)
	plan, err := c.api.GetType(ctx, config.Linode.Type)
	if err != nil {
		return cloud.Shape{}, invalidIfMissing(cause(err), "type", config.Linode.Type)
	}
	shape := shapeOf(plan)
	if plan.Price != nil {
		shape.Price = float64(plan.Price.Hourly)
	}
	for _, exception := range plan.RegionPrices {
		if exception.ID == config.Linode.Region {
			shape.Price = float64(exception.Hourly)
		}
	}
	return shape, nil
}

// Sizes implements cloud.Catalogue.
func (c *connection) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	plans, err := restapi.AllPages(func(plan linodego.LinodeType) string { return plan.ID }, pages(ctx, filter{}, c.api.ListTypes))
	sizes := map[string]cloud.Shape{}
	for _, plan := range plans {
		sizes[plan.ID] = shapeOf(&plan)
	}
	return sizes, err
}

func shapeOf(plan *linodego.LinodeType) cloud.Shape {
	shape := cloud.Shape{CPUs: int64(plan.VCPUs), MemoryBytes: int64(plan.Memory) << 20, DiskBytes: int64(plan.Disk) << 20, GPUs: int64(plan.GPUs), Architecture: "amd64"}
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	return shape
}
