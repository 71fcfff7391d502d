package vultr

import (
	"context"
	"net/http"

	"github.com/vultr/govultr/v3"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// cardMemory is the GB of one GPU. A plan gives only the total, and a fraction of a card shows as one GPU.
var cardMemory = map[string]int{"NVIDIA_A16": 16, "NVIDIA_A40": 48, "NVIDIA_L40S": 48, "NVIDIA_A100": 80}

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	plans, err := c.plans(ctx, config.Vultr.PhysicalMachine)
	if err != nil {
		return cloud.Shape{}, err
	}
	plan, err := restapi.Choose(plans, "plan", config.Vultr.Plan, func(plan govultr.Plan) (string, string) { return plan.ID, "" })
	if err != nil {
		return cloud.Shape{}, err
	}
	return shapeOf(plan), nil
}

// Sizes implements cloud.Catalogue, without the physical machines.
func (c *connection) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	plans, err := c.plans(ctx, false)
	sizes := map[string]cloud.Shape{}
	for _, plan := range plans {
		sizes[plan.ID] = shapeOf(plan)
	}
	return sizes, err
}

// Vultr bills by the hour, and reaches a plan's monthly price after so many.
const billedHours, billedGPUHours = 672, 730

func shapeOf(plan govultr.Plan) cloud.Shape {
	shape := cloud.Shape{CPUs: int64(plan.VCPUCount), MemoryBytes: int64(plan.RAM) << 20, DiskBytes: int64(plan.Disk) * 1e9, Architecture: "amd64"}
	if shape.Price = float64(plan.MonthlyCost) / billedHours; plan.GPUVRAM > 0 {
		shape.Price = float64(plan.MonthlyCost) / billedGPUHours
		shape.GPUs, shape.GPUResource = 1, "nvidia.com/gpu"
		if card := cardMemory[plan.GPUType]; card > 0 {
			shape.GPUs = int64(max(1, plan.GPUVRAM/card))
		}
	}
	return shape
}

func (c *connection) plans(ctx context.Context, physical bool) (plans []govultr.Plan, _ error) {
	if !physical {
		return all(ctx, "", func(ctx context.Context, opts *govultr.ListOptions) ([]govultr.Plan, *govultr.Meta, *http.Response, error) {
			return c.api.Plan.List(ctx, "all", opts)
		})
	}
	metal, err := all(ctx, "", c.api.Plan.ListBareMetal)
	for _, plan := range metal {
		plans = append(plans, govultr.Plan{ID: plan.ID, VCPUCount: plan.CPUThreads, RAM: plan.RAM, Disk: plan.Disk, MonthlyCost: plan.MonthlyCost})
	}
	return plans, err
}
