package openstack

import (
	"context"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (c *connection) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	spec := config.OpenStack
	flavor, err := c.flavor(ctx, spec.Flavor)
	if err != nil {
		return cloud.Shape{}, err
	}
	shape := cloud.Shape{CPUs: int64(flavor.VCPUs), MemoryBytes: int64(flavor.RAM) << 20, DiskBytes: int64(flavor.Disk) << 30, Architecture: "amd64"}
	if spec.RootVolume != nil {
		shape.DiskBytes = spec.RootVolume.Size.Value()
	}
	extra, err := flavors.ListExtraSpecs(ctx, c.compute, flavor.ID).Extract()
	// A cloud's policy may hide extra specs.
	if err = explain("reading the flavor's extra specs", err); err != nil && cloud.KindOf(err) != cloud.Unauthorized {
		return cloud.Shape{}, err
	}
	if shape.GPUs = gpusOf(extra); shape.GPUs > 0 {
		shape.GPUResource = "nvidia.com/gpu"
	}
	// With a BootImage the config has no image yet.
	if spec.Image != "" {
		image, err := c.findImage(ctx, spec.Image)
		if err != nil {
			return cloud.Shape{}, err
		}
		switch image.Properties["architecture"] {
		case "aarch64":
			shape.Architecture = "arm64"
		case "ppc64le":
			shape.Architecture = "ppc64le"
		}
	}
	return shape, nil
}

// gpusOf counts vGPUs and passed-through devices. An alias is the operator's own word, so only one that names a GPU counts.
func gpusOf(extra map[string]string) int64 {
	gpus, _ := strconv.ParseInt(extra["resources:VGPU"], 10, 32)
	for device := range strings.SplitSeq(extra["pci_passthrough:alias"], ",") {
		alias, number, _ := strings.Cut(device, ":")
		if count, err := strconv.ParseInt(strings.TrimSpace(number), 10, 32); err == nil && restapi.ContainsAny(alias, "gpu", "nvidia", "tesla", "a100", "h100", "v100", "l40") {
			gpus += count
		}
	}
	return gpus
}

// Sizes implements cloud.Catalogue. A flavor has no architecture, and its GPUs would cost a call each.
func (c *connection) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	listed, err := all(ctx, "listing flavors", flavors.ListDetail(c.compute, nil), flavors.ExtractFlavors)
	sizes := map[string]cloud.Shape{}
	for _, flavor := range listed {
		sizes[flavor.Name] = cloud.Shape{CPUs: int64(flavor.VCPUs), MemoryBytes: int64(flavor.RAM) << 20}
	}
	return sizes, err
}
