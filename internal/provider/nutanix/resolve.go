package nutanix

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	v3 "github.com/nutanix-cloud-native/prism-go-client/v3"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// resolved is what a config names.
type resolved struct {
	cluster, project *v3.Reference
	subnets          []*v3.Reference
	images           map[string]*v3.Reference
	gpus             []*v3.VMGpu
}

// entity is what clusters, projects, subnets, images and hosts have in common.
type entity struct {
	Metadata *v3.Metadata `json:"metadata"`
	Status   struct {
		Name      string             `json:"name"`
		Cluster   v3.ReferenceValues `json:"cluster_reference"`
		Resources struct {
			GPUs []v3.GPU `json:"gpu_list"`
		} `json:"resources"`
	} `json:"status"`
}

func (p *prism) entities(ctx context.Context, kind string) ([]entity, error) {
	return listAll(ctx, p, kind, func(e entity) string { return uuidOf(e.Metadata) })
}

// choose finds each of several objects of one kind. With a cluster, it skips those of other clusters.
func (p *prism) choose(ctx context.Context, kind, cluster string, wanted ...string) ([]*v3.Reference, error) {
	all, err := p.entities(ctx, kind)
	if err != nil {
		return nil, err
	}
	// An overlay subnet belongs to no cluster.
	all = restapi.Where(all, func(e entity) bool { return cluster == "" || cmp.Or(e.Status.Cluster.UUID, cluster) == cluster })
	references := make([]*v3.Reference, len(wanted))
	for i, name := range wanted {
		if uuid.Validate(name) == nil {
			name = strings.ToLower(name)
		}
		found, err := restapi.Choose(all, "provider.nutanix: "+kind, name, func(e entity) (string, string) { return uuidOf(e.Metadata), e.Status.Name })
		if err != nil {
			return nil, err
		}
		references[i] = &v3.Reference{Kind: &kind, UUID: found.Metadata.UUID}
	}
	return references, nil
}

func (p *prism) resolve(ctx context.Context, spec *v1beta1.NutanixSpec) (found resolved, err error) {
	clusters, err := p.choose(ctx, "cluster", "", spec.Cluster)
	if err != nil {
		return found, err
	}
	found.cluster = clusters[0]
	if found.subnets, err = p.choose(ctx, "subnet", *found.cluster.UUID, spec.Subnets...); err != nil {
		return found, err
	}
	if found.images, err = p.images(ctx, spec); err != nil {
		return found, err
	}
	if spec.Project != "" {
		projects, err := p.choose(ctx, "project", "", spec.Project)
		if err != nil {
			return found, err
		}
		found.project = projects[0]
	}
	if found.gpus, err = p.gpus(ctx, *found.cluster.UUID, spec.GPUs); err != nil {
		return found, err
	}
	return found, p.checkCategories(ctx, spec.Categories)
}

func (p *prism) images(ctx context.Context, spec *v1beta1.NutanixSpec) (map[string]*v3.Reference, error) {
	names := []string{spec.Image}
	for _, disk := range spec.DataDisks {
		if disk.Image != "" {
			names = append(names, disk.Image)
		}
	}
	references, err := p.choose(ctx, "image", "", names...)
	images := map[string]*v3.Reference{}
	for i, reference := range references {
		images[names[i]] = reference
	}
	return images, err
}

// gpus finds the vendor and mode of each model. Whether one is free is for the cluster to say.
func (p *prism) gpus(ctx context.Context, cluster string, wanted []v1beta1.NutanixGPU) ([]*v3.VMGpu, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	hosts, err := p.entities(ctx, "host")
	if err != nil {
		return nil, err
	}
	var installed []v3.GPU
	for _, host := range hosts {
		if host.Status.Cluster.UUID == cluster {
			installed = append(installed, host.Status.Resources.GPUs...)
		}
	}
	var gpus []*v3.VMGpu
	for _, want := range wanted {
		i := slices.IndexFunc(installed, func(gpu v3.GPU) bool {
			return want.Name != "" && gpu.Name == want.Name || want.Name == "" && ptr.Deref(gpu.DeviceID, 0) == int64(want.DeviceID)
		})
		if i < 0 {
			return nil, cloud.Errorf(cloud.InvalidConfig, "provider.nutanix.gpus: no host of the cluster has the GPU %q", cmp.Or(want.Name, strconv.Itoa(int(want.DeviceID))))
		}
		gpus = append(gpus, &v3.VMGpu{DeviceID: installed[i].DeviceID, Mode: &installed[i].Mode, Vendor: &installed[i].Vendor})
	}
	return gpus, nil
}

func (p *prism) checkCategories(ctx context.Context, categories []v1beta1.NutanixCategory) error {
	for _, category := range categories {
		value, err := restapi.Get[v3.CategoryValue](ctx, p.api, "/categories/"+url.PathEscape(category.Key)+"/"+url.PathEscape(category.Value))
		if err != nil {
			return fmt.Errorf("reading the category %s: %w", category.Key, err)
		}
		if value == nil {
			return cloud.Errorf(cloud.InvalidConfig, "provider.nutanix.categories: there is no category %q with the value %q", category.Key, category.Value)
		}
	}
	return nil
}
