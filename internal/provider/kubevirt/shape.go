package kubevirt

import (
	"context"
	"fmt"
	"net/url"

	instancetype "kubevirt.io/api/instancetype/v1beta1"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const instancetypeAPI = "/apis/instancetype.kubevirt.io/v1beta1"

// Shape implements cloud.Cloud.
func (i *infra) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec, err := specOf(config)
	if err != nil {
		return cloud.Shape{}, err
	}
	shape := cloud.Shape{CPUs: int64(spec.CPUs), DiskBytes: spec.RootDisk.Size.Value(), Architecture: "amd64"}
	if arch := spec.NodeSelector["kubernetes.io/arch"]; arch != "" {
		shape.Architecture = arch
	}
	if spec.Instancetype == nil {
		shape.MemoryBytes = spec.Memory.Value()
		return shape, nil
	}
	path := instancetypeAPI + "/virtualmachineclusterinstancetypes/" + url.PathEscape(spec.Instancetype.Name)
	if spec.Instancetype.Scope == v1beta1.KubeVirtNamespaceScope {
		path = i.path(instancetypeAPI, "virtualmachineinstancetypes", spec.Instancetype.Name)
	}
	found, err := restapi.Get[instancetype.VirtualMachineInstancetype](ctx, i.api, path)
	if err != nil {
		return cloud.Shape{}, fmt.Errorf("reading the instancetype: %w", err)
	}
	if found == nil {
		return cloud.Shape{}, cloud.Errorf(cloud.InvalidConfig, "provider.kubeVirt.instancetype: there is no %s %s", kindOf(spec.Instancetype, "Instancetype"), spec.Instancetype.Name)
	}
	shape.CPUs, shape.MemoryBytes, shape.GPUs = int64(found.Spec.CPU.Guest), found.Spec.Memory.Guest.Value(), int64(len(found.Spec.GPUs))
	if shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	return shape, nil
}
