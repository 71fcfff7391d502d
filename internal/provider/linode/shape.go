package linode

import (
	"context"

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
	shape := cloud.Shape{CPUs: int64(plan.VCPUs), MemoryBytes: int64(plan.Memory) << 20, DiskBytes: int64(plan.Disk) << 20, GPUs: int64(plan.GPUs), Architecture: "amd64"}
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	return shape, nil
}
