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

// offer is a new Machine in one placement.
type offer struct {
	spec *v1beta1.MachineSpec
	// size and price are filled in once the cloud has been asked.
	size  cloud.Shape
	price string
}

// offersOf returns a pool's offers, and the variants that they come from. The class is nil for an inline template.
func offersOf(pool *v1beta1.PoolSpec, class *v1beta1.MachineClass, namespace string) (offers []offer, variants v1beta1.Variants) {
	variants, missing := resolve.Offered(pool, class)
	if missing != "" {
		return nil, variants
	}
	for _, at := range variants.Placements() {
		spec, err := resolve.Placed(pool, class, at, namespace)
		if err != nil {
			continue
		}
		if class != nil {
			spec.Node = spec.Node.With(class.Spec.Node)
		}
		offers = append(offers, offer{spec: spec})
	}
	return offers, variants
}

// origin is what all of a pool's Nodes come from.
type origin struct {
	namespace, pool string
	// regions are by account.
	regions map[string]string
	// zones are all those of the class, or else of the pool.
	zones []v1beta1.Zone
	// profile is nil for the user's own user data.
	profile *v1beta1.OperatingSystemProfileSpec
}

// variant is the offers of one size and fallback whose Nodes are alike but for their place. Its labels are whole.
type variant struct {
	v1beta1.VariantShape
	specs []*v1beta1.MachineSpec
}

// estimate derives the zones and the variants from offers, of which there is at least one.
func (o *origin) estimate(offers []offer) (zones []v1beta1.ZoneShape, variants []*variant, err error) {
	type likeness struct {
		size, fallback, price, labels string
		shape                         cloud.Shape
	}
	known := map[likeness]*variant{}
	for _, offer := range offers {
		spec, own := offer.spec, o.nodeLabels(offer.spec, offer.size.Architecture)
		if spec.Zone != "" {
			if !slices.ContainsFunc(zones, func(zone v1beta1.ZoneShape) bool { return zone.Name == spec.Zone }) {
				zones = append(zones, v1beta1.ZoneShape{Name: spec.Zone, Labels: only(own, isZonal)})
			}
			maps.DeleteFunc(own, func(key, _ string) bool { return isZonal(key) })
		}
		key := likeness{spec.Size, spec.Fallback, offer.price, labels.Set(own).String(), offer.size}
		v := known[key]
		if v == nil {
			v = &variant{VariantShape: v1beta1.VariantShape{Size: spec.Size, Fallback: spec.Fallback, Capacity: capacity(offer.size), Labels: own, Price: offer.price}}
			if v.Allocatable = maps.Clone(v.Capacity); o.profile != nil {
				if v.Allocatable, err = bootstrap.Allocatable(v.Capacity, o.profile, spec); err != nil {
					return nil, nil, err
				}
			}
			known[key], variants = v, append(variants, v)
		}
		v.specs, v.Zones = append(v.specs, spec), append(v.Zones, spec.Zone)
	}
	for _, v := range variants {
		if len(v.Zones) >= len(zones) {
			v.Zones = nil
		}
	}
	return zones, variants, nil
}

// assemble returns the node template. Its own figures, which are all that other autoscalers read, promise only what the
// smallest zone of the first size has.
func assemble(zones []v1beta1.ZoneShape, variants []*variant) *v1beta1.NodeShape {
	first := slices.DeleteFunc(slices.Clone(variants), func(v *variant) bool { return v.Size != variants[0].Size || v.Fallback != variants[0].Fallback })
	smallest := slices.MinFunc(first, func(a, b *variant) int {
		return cmp.Or(len(a.Capacity)-len(b.Capacity), a.Capacity.Cpu().Cmp(*b.Capacity.Cpu()), a.Capacity.Memory().Cmp(*b.Capacity.Memory()))
	})
	var all []map[string]string
	for _, v := range variants {
		all = append(all, v.Labels)
	}
	shape := &v1beta1.NodeShape{
		Capacity: smallest.Capacity, Allocatable: smallest.Allocatable, Price: smallest.Price, Labels: common(all), Taints: smallest.specs[0].Node.Taints, Zones: zones,
	}
	for _, v := range first {
		for i, zone := range zones {
			if slices.Contains(v.Zones, zone.Name) && !equality.Semantic.DeepEqual(v.Capacity, shape.Capacity) {
				zones[i].Capacity = v.Capacity
			}
		}
	}
	if len(variants) == 1 && smallest.Size == "" && smallest.Fallback == "" {
		return shape
	}
	for _, v := range variants {
		own := v.VariantShape
		own.Labels = only(v.Labels, func(key string) bool { _, shared := shape.Labels[key]; return !shared })
		shape.Variants = append(shape.Variants, own)
	}
	return shape
}

// only returns the labels whose keys pass a test.
func only(all map[string]string, test func(key string) bool) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !test(key) })
	return kept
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

func (o *origin) nodeLabels(spec *v1beta1.MachineSpec, architecture string) map[string]string {
	summary, capabilities := spec.Provider.Summary(), spec.Provider.Capabilities()
	known := labels.Set{
		corev1.LabelOSStable:           "linux",
		corev1.LabelArchStable:         cmp.Or(architecture, spec.OS.Architecture, v1beta1.DefaultArchitecture),
		corev1.LabelInstanceTypeStable: summary.InstanceType,
		corev1.LabelTopologyRegion:     cmp.Or(summary.Region, o.regions[spec.Account]),
		corev1.LabelTopologyZone:       cmp.Or(summary.Zone, spec.Zone),
		v1beta1.NamespaceLabel:         o.namespace,
		v1beta1.PoolLabel:              o.pool,
		v1beta1.ClassLabel:             spec.ClassName,
		v1beta1.SizeLabel:              spec.Size,
	}
	if summary.Zone == "" && resolve.OnlyAName(o.zones, spec.Zone) {
		delete(known, corev1.LabelTopologyZone)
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
