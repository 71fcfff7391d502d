package nodeshape

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/node/bootstrap"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// assumedDisk stands in for a disk whose size the cloud does not tell. An estimate that is too high is
// corrected by the first Node, but one that is too low would never get a Node to correct it.
const assumedDisk = 100 << 30

// placements returns the spec of a new Machine in each of a pool's zones. A pool without zones has one.
// The class is nil for an inline template.
func placements(pool *v1beta1.PoolSpec, class *v1beta1.MachineClass, namespace string) []*v1beta1.MachineSpec {
	zones := pool.Zones
	if len(zones) == 0 && class != nil {
		zones = class.Spec.Zones
	}
	if len(zones) == 0 {
		zones = []v1beta1.Zone{{}}
	}
	var specs []*v1beta1.MachineSpec
	for _, zone := range zones {
		spec := pool.Template.Spec.DeepCopy()
		spec.Zone, spec.Provider = zone.Name, spec.Provider.With(zone.Provider)
		if class == nil {
			specs = append(specs, spec)
		} else if resolved, err := resolve.Class(spec, class, namespace); err == nil {
			resolved.Node = resolved.Node.With(class.Spec.Node)
			specs = append(specs, resolved)
		}
	}
	return specs
}

// estimate derives a node template from a pool's placements, and the sizes that the cloud gives for them. Where
// zones differ in size, it promises only what the smallest has. The profile is nil for the user's own user data.
func estimate(specs []*v1beta1.MachineSpec, sizes []cloud.Shape, profile *v1beta1.OperatingSystemProfileSpec, namespace, region string) (*v1beta1.NodeShape, error) {
	spec := specs[0]
	size := slices.MinFunc(sizes, func(a, b cloud.Shape) int {
		return cmp.Or(cmp.Compare(a.GPUs, b.GPUs), cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.MemoryBytes, b.MemoryBytes))
	})
	shape := &v1beta1.NodeShape{Capacity: capacity(size), Taints: spec.Node.Taints}
	shape.Allocatable = maps.Clone(shape.Capacity)
	if profile != nil {
		var err error
		if shape.Allocatable, err = bootstrap.Allocatable(shape.Capacity, profile, spec); err != nil {
			return nil, err
		}
	}

	// What all zones share is the pool's, and the rest is each zone's own.
	var all []map[string]string
	for _, spec := range specs {
		all = append(all, nodeLabels(spec, size.Architecture, namespace, region))
	}
	shape.Labels = common(all)
	if spec.Zone == "" {
		return shape, nil
	}
	maps.DeleteFunc(shape.Labels, func(key, _ string) bool { return isZonal(key) })
	for i, spec := range specs {
		maps.DeleteFunc(all[i], func(key, _ string) bool { _, shared := shape.Labels[key]; return shared })
		zone := v1beta1.ZoneShape{Name: spec.Zone, Labels: all[i]}
		if own := capacity(sizes[i]); !equality.Semantic.DeepEqual(own, shape.Capacity) {
			zone.Capacity = own
		}
		shape.Zones = append(shape.Zones, zone)
	}
	return shape, nil
}

// labelPool gives an estimate the labels that follow from its pool, and takes away those of zones that are only names.
func labelPool(shape *v1beta1.NodeShape, name string, pool *v1beta1.PoolSpec, class *v1beta1.MachineClass) {
	for key, value := range map[string]string{v1beta1.PoolLabel: name, v1beta1.ClassLabel: pool.Template.Spec.ClassName} {
		if _, own := shape.Labels[key]; !own && value != "" && len(content.IsLabelValue(value)) == 0 {
			shape.Labels[key] = value
		}
	}
	zones, provider := pool.Zones, &pool.Template.Spec.Provider
	if class != nil {
		zones, provider = class.Spec.Zones, &class.Spec.Provider
	}
	for _, zone := range shape.Zones {
		if resolve.OnlyAName(zones, zone.Name) && provider.Summary().Zone == "" && zone.Labels[corev1.LabelTopologyZone] == zone.Name {
			delete(zone.Labels, corev1.LabelTopologyZone)
		}
	}
}

func capacity(size cloud.Shape) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(size.CPUs, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(size.MemoryBytes, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(cmp.Or(size.DiskBytes, assumedDisk), resource.BinarySI),
	}
	if size.GPUs > 0 && size.GPUResource != "" {
		list[corev1.ResourceName(size.GPUResource)] = *resource.NewQuantity(size.GPUs, resource.DecimalSI)
	}
	return list
}

func nodeLabels(spec *v1beta1.MachineSpec, architecture, namespace, region string) map[string]string {
	summary, capabilities := spec.Provider.Summary(), spec.Provider.Capabilities()
	known := labels.Set{
		corev1.LabelOSStable:           "linux",
		corev1.LabelArchStable:         cmp.Or(architecture, spec.OS.Architecture, v1beta1.DefaultArchitecture),
		corev1.LabelInstanceTypeStable: summary.InstanceType,
		corev1.LabelTopologyRegion:     cmp.Or(summary.Region, region),
		corev1.LabelTopologyZone:       cmp.Or(summary.Zone, spec.Zone),
		v1beta1.NamespaceLabel:         namespace,
	}
	if capabilities.NumberedZones && len(summary.Zone) == 1 {
		known[corev1.LabelTopologyZone] = known[corev1.LabelTopologyRegion] + "-" + summary.Zone
	}
	if key := capabilities.CSIZoneLabel; key != "" && summary.Zone != "" {
		known[key] = known[corev1.LabelTopologyZone]
	}
	if summary.Interruptible {
		known[v1beta1.InterruptibleLabel] = "true"
	}
	maps.DeleteFunc(known, func(_, value string) bool { return value == "" || len(content.IsLabelValue(value)) > 0 })
	return labels.Merge(known, spec.Node.Labels)
}

// common returns the labels that are the same in all of the sets, of which there is at least one.
func common(sets []map[string]string) map[string]string {
	shared := maps.Clone(sets[0])
	for _, set := range sets[1:] {
		maps.DeleteFunc(shared, func(key, value string) bool { other, found := set[key]; return !found || other != value })
	}
	return shared
}
