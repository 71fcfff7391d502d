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

type profile struct {
	Name         string
	CPUs         amount `json:"vcpu_count"`
	Memory       amount
	GPUs         amount                    `json:"gpu_count"`
	GPUMaker     struct{ Values []string } `json:"gpu_manufacturer"`
	Architecture struct{ Value string }    `json:"vcpu_architecture"`
}

func (p *profile) shape() cloud.Shape {
	shape := cloud.Shape{CPUs: p.CPUs.get(), MemoryBytes: p.Memory.get() << 30, GPUs: p.GPUs.get(), Architecture: p.Architecture.Value}
	if makers := p.GPUMaker.Values; shape.GPUs > 0 && len(makers) > 0 {
		shape.GPUResource = gpuResources[makers[0]]
	}
	return shape
}

func (r *region) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	var found profile
	if err := r.vpc.Call(ctx, http.MethodGet, ibm.Path("instance", "profiles", config.IBMCloud.Profile), nil, nil, &found); err != nil {
		return cloud.Shape{}, restapi.Classify(err, createRules)
	}
	shape := found.shape()
	shape.DiskBytes = bootVolume(config.IBMCloud).Capacity << 30
	return shape, nil
}

// Sizes implements cloud.Catalogue. This collection has no pages.
func (r *region) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	var listed struct{ Profiles []profile }
	err := r.vpc.Call(ctx, http.MethodGet, ibm.Path("instance", "profiles"), nil, nil, &listed)
	sizes := map[string]cloud.Shape{}
	for _, found := range listed.Profiles {
		sizes[found.Name] = found.shape()
	}
	return sizes, err
}
