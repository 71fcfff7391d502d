package ibmcloud

import (
	"cmp"
	"context"
	"net/http"

	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// amount is a fixed value, or a range with a default.
type amount struct{ Value, Default int64 }

func (a amount) get() int64 { return cmp.Or(a.Value, a.Default) }

var gpuResources = map[string]string{"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "intel": "habana.ai/gaudi"}

func (r *region) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.IBMCloud
	var profile struct {
		CPUs         amount `json:"vcpu_count"`
		Memory       amount
		GPUs         amount                    `json:"gpu_count"`
		GPUMaker     struct{ Values []string } `json:"gpu_manufacturer"`
		Architecture struct{ Value string }    `json:"vcpu_architecture"`
	}
	if err := r.vpc.Call(ctx, http.MethodGet, ibm.Path("instance", "profiles", spec.Profile), nil, nil, &profile); err != nil {
		return cloud.Shape{}, restapi.Classify(err, createRules)
	}
	shape := cloud.Shape{
		CPUs: profile.CPUs.get(), MemoryBytes: profile.Memory.get() << 30, DiskBytes: bootVolume(spec).Capacity << 30,
		GPUs: profile.GPUs.get(), Architecture: profile.Architecture.Value,
	}
	if makers := profile.GPUMaker.Values; shape.GPUs > 0 && len(makers) > 0 {
		shape.GPUResource = gpuResources[makers[0]]
	}
	return shape, nil
}
