package autoscale

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// option is a group of pools that could grow, with what the expanders judge it by.
type option struct {
	group []*poolPlan
	waste float64
	lot   uint64
}

// bestOption tries each group on the pods, and returns the one that the expanders prefer, or nil.
func (p *plan) bestOption(groups [][]*poolPlan, pods []*fit.Pod) *option {
	var options []*option
	groups = slices.DeleteFunc(slices.Clone(groups), func(group []*poolPlan) bool {
		return !slices.ContainsFunc(group, func(pool *poolPlan) bool { return pool.size < pool.Max })
	})
	if len(groups) == 1 {
		return &option{group: groups[0]}
	}
	for _, group := range groups {
		p.cluster.Try(func() bool {
			if packed := p.pack(group, pods); len(packed.launches) > 0 {
				options = append(options, &option{group: group, waste: waste(packed.launches), lot: p.engine.random.Uint64()})
			}
			return false
		})
	}
	if len(options) == 0 {
		return nil
	}
	return slices.MinFunc(options, func(a, b *option) int {
		for _, expander := range p.Policy.Expanders {
			if order := compareBy(expander, a, b); order != 0 {
				return order
			}
		}
		return 0
	})
}

func compareBy(expander v1beta1.Expander, a, b *option) int {
	switch expander {
	case v1beta1.ExpanderPriority:
		return cmp.Compare(b.group[0].Priority, a.group[0].Priority)
	case v1beta1.ExpanderRandom:
		return cmp.Compare(a.lot, b.lot)
	default:
		return cmp.Compare(a.waste, b.waste)
	}
}

// waste adds up the unused shares of the new nodes' CPU, memory and GPUs. An idle GPU costs more than
// any amount of the other two, so it weighs more than both together.
func waste(launches []launch) float64 {
	var free, all fit.Resources
	for _, launch := range launches {
		allocatable := fit.ResourcesOf(launch.node.Status.Allocatable)
		all.Add(&allocatable, 1)
		free.Add(&launch.node.Free, 1)
	}
	return share(free.MilliCPU, all.MilliCPU) + share(free.Memory, all.Memory) + 3*share(gpus(free), gpus(all))
}

func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func gpus(resources fit.Resources) int64 {
	var count int64
	for name, amount := range resources.Extended {
		if IsGPU(name) {
			count += amount
		}
	}
	return count
}

// groups returns the pools that may grow. Similar pools form one group if they are to be balanced.
func (p *plan) groups() [][]*poolPlan {
	var groups [][]*poolPlan
	for _, pool := range p.pools {
		if !pool.Autoscaled || p.decision.Blocked[pool.Pool] != "" {
			continue
		}
		i := slices.IndexFunc(groups, func(group []*poolPlan) bool { return p.Policy.Balance && p.similar(group[0], pool) })
		if i < 0 {
			groups = append(groups, []*poolPlan{pool})
		} else {
			groups[i] = append(groups[i], pool)
		}
	}
	return groups
}

// similar reports whether two pools differ in little but their place. Memory may differ slightly, since
// like instances in different zones do.
func (p *plan) similar(a, b *poolPlan) bool {
	capacityTolerance := func(name corev1.ResourceName) float64 {
		if name == corev1.ResourceMemory {
			return 0.015
		}
		return 0
	}
	return a.Priority == b.Priority && a.sizes == 1 && b.sizes == 1 &&
		within(a.Shape.Capacity, b.Shape.Capacity, capacityTolerance) &&
		within(a.Shape.Allocatable, b.Shape.Allocatable, func(corev1.ResourceName) float64 { return 0.05 }) &&
		maps.Equal(p.balancingLabels(a), p.balancingLabels(b)) && equality.Semantic.DeepEqual(a.Shape.Taints, b.Shape.Taints)
}

// within compares the resources that tell instance types apart. Others, such as huge pages, show only
// once a pool has had a Node, and would keep an empty pool from being balanced.
func within(a, b corev1.ResourceList, tolerance func(corev1.ResourceName) float64) bool {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)) {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && !IsGPU(name) {
			continue
		}
		x, y := a.Name(name, "").AsApproximateFloat64(), b.Name(name, "").AsApproximateFloat64()
		if math.Abs(x-y) > tolerance(name)*max(x, y) {
			return false
		}
	}
	return true
}

func (p *plan) balancingLabels(pool *poolPlan) map[string]string {
	kept := labels.Merge(pool.Shape.Labels, pool.Shape.Variant(pool.all[0]).Labels)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return key == corev1.LabelHostname || strings.HasPrefix(key, "topology.") || strings.Contains(key, "beta.kubernetes.io/") ||
			key == v1beta1.PoolLabel || key == v1beta1.ClassLabel || key == v1beta1.SizeLabel || slices.Contains(p.Policy.IgnoredLabels, key)
	})
	return kept
}
