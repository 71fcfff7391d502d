package azure

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const catalogueLife = time.Hour

// catalogue keeps the location's sizes, by name in lower case, because Azure serves them only all at once, in megabytes of JSON.
type catalogue struct {
	mu     sync.Mutex
	shapes map[string]cloud.Shape
	readAt time.Time
}

// amdGPU matches the sizes whose GPUs are not NVIDIA's, which the catalogue does not say.
var amdGPU = regexp.MustCompile(`^standard_(nv\d+as_v4|ng\d|.*_(mi300x|v710)_)`)

func (s *subscription) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	shapes, err := s.Sizes(ctx)
	if err != nil {
		return cloud.Shape{}, err
	}
	spec := specOf(config)
	for name, shape := range shapes {
		if strings.EqualFold(name, spec.VMSize) {
			shape.DiskBytes = int64(get(gibibytes(spec.OSDisk.Size))) << 30
			return shape, nil
		}
	}
	return cloud.Shape{}, cloud.Errorf(cloud.InvalidConfig, "%s has no VM size %s", s.location, spec.VMSize)
}

// Sizes implements cloud.Catalogue.
func (s *subscription) Sizes(ctx context.Context) (map[string]cloud.Shape, error) {
	s.catalogue.mu.Lock()
	defer s.catalogue.mu.Unlock()
	if time.Since(s.catalogue.readAt) > catalogueLife {
		read := s.readSKUs
		if s.hub {
			read = s.readHubSizes
		}
		shapes, err := read(ctx)
		if err != nil {
			return nil, err
		}
		s.catalogue.shapes, s.catalogue.readAt = shapes, time.Now()
	}
	return s.catalogue.shapes, nil
}

func (s *subscription) readSKUs(ctx context.Context) (map[string]cloud.Shape, error) {
	pages := s.skus.NewListPager(&armcompute.ResourceSKUsClientListOptions{Filter: new("location eq '" + s.location + "'")})
	skus, err := collect(ctx, "VM sizes", pages, func(page armcompute.ResourceSKUsClientListResponse) []*armcompute.ResourceSKU { return page.Value })
	shapes := map[string]cloud.Shape{}
	for _, sku := range skus {
		if name := get(sku.Name); get(sku.ResourceType) == "virtualMachines" {
			shapes[name] = shapeOf(strings.ToLower(name), sku.Capabilities)
		}
	}
	return shapes, err
}

func shapeOf(name string, capabilities []*armcompute.ResourceSKUCapabilities) cloud.Shape {
	shape, numbers := cloud.Shape{Architecture: "amd64"}, map[string]float64{}
	for _, capability := range capabilities {
		if number, err := strconv.ParseFloat(get(capability.Value), 64); err == nil {
			numbers[get(capability.Name)] = number
		} else if get(capability.Name) == "CpuArchitectureType" && strings.EqualFold(get(capability.Value), "arm64") {
			shape.Architecture = "arm64"
		}
	}
	// A constrained size, such as Standard_E8-4s_v5, has fewer CPUs available than it is billed for.
	shape.CPUs = int64(cmp.Or(numbers["vCPUsAvailable"], numbers["vCPUs"]))
	shape.MemoryBytes, shape.GPUs = int64(numbers["MemoryGB"]*(1<<30)), int64(numbers["GPUs"])
	if shape.GPUs > 0 {
		if shape.GPUResource = "nvidia.com/gpu"; amdGPU.MatchString(name) {
			shape.GPUResource = "amd.com/gpu"
		}
	}
	return shape
}

func (s *subscription) readHubSizes(ctx context.Context) (map[string]cloud.Shape, error) {
	var sizes armcompute.VirtualMachineSizeListResult
	url := s.manager.url("/subscriptions/"+s.id+"/providers/Microsoft.Compute/locations/"+s.location+"/vmSizes", s.versions.compute)
	err := s.manager.call(ctx, http.MethodGet, url, nil, &sizes)
	shapes := map[string]cloud.Shape{}
	for _, size := range sizes.Value {
		shapes[get(size.Name)] = cloud.Shape{CPUs: int64(get(size.NumberOfCores)), MemoryBytes: int64(get(size.MemoryInMB)) << 20, Architecture: "amd64"}
	}
	return shapes, err
}
