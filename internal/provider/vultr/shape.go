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
	shape := cloud.Shape{CPUs: int64(plan.VCPUCount), MemoryBytes: int64(plan.RAM) << 20, DiskBytes: int64(plan.Disk) * 1e9, Architecture: "amd64"}
	if plan.GPUVRAM > 0 {
		shape.GPUs, shape.GPUResource = 1, "nvidia.com/gpu"
		if card := cardMemory[plan.GPUType]; card > 0 {
			shape.GPUs = int64(max(1, plan.GPUVRAM/card))
		}
	}
	return shape, nil
}

func (c *connection) plans(ctx context.Context, physical bool) (plans []govultr.Plan, _ error) {
	if !physical {
		return all(ctx, "", func(ctx context.Context, opts *govultr.ListOptions) ([]govultr.Plan, *govultr.Meta, *http.Response, error) {
			return c.api.Plan.List(ctx, "all", opts)
		})
	}
	metal, err := all(ctx, "", c.api.Plan.ListBareMetal)
	for _, plan := range metal {
		plans = append(plans, govultr.Plan{ID: plan.ID, VCPUCount: plan.CPUThreads, RAM: plan.RAM, Disk: plan.Disk})
	}
	return plans, err
}
