package nodeshape

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// sampleNode is a Node that was created as a new one would be.
type sampleNode struct {
	spec *v1beta1.MachineSpec
	node *corev1.Node
}

// correct returns an estimate as settled Nodes correct it. What they showed earlier is in stored, and
// is valid for as long as the pool creates the same machines.
func correct(estimate, stored *v1beta1.NodeShape, specs []*v1beta1.MachineSpec, sampleNodes []sampleNode, startupKeys []string) *v1beta1.NodeShape {
	var created []v1beta1.MachineSpec
	for _, spec := range specs {
		created = append(created, rollout.ImmutableFields(spec))
	}
	template := meaning.SpellingHash([]any{estimate, meaning.Normal(created)})
	if stored == nil || (stored.ObservedFor != template && stored.ObservedFor != meaning.SpellingHash([]any{estimate, created})) {
		stored = estimate
	}

	var nodes []*corev1.Node
	var all []map[string]string
	byZone := map[string][]map[string]string{}
	for _, w := range sampleNodes {
		if autoscale.Settled(w.node, estimate, w.spec.Node.StartupTaints, startupKeys) {
			own := ownLabels(w)
			nodes, all, byZone[w.spec.Zone] = append(nodes, w.node), append(all, own), append(byZone[w.spec.Zone], own)
		}
	}
	if len(nodes) == 0 {
		return stored
	}

	shape := estimate.DeepCopy()
	shape.ObservedFor, shape.Allocatable = template, observedAllocatable(nodes)
	shared := common(all)
	// One zone's Nodes say nothing of another's place, or of what else its overrides change.
	for i, zone := range estimate.Zones {
		shape.Zones[i] = stored.Zones[i]
		if seen := byZone[zone.Name]; len(seen) > 0 {
			own := common(seen)
			maps.DeleteFunc(own, func(key, _ string) bool { _, estimated := zone.Labels[key]; return !estimated && !isZonal(key) })
			shape.Zones[i].Labels = labels.Merge(zone.Labels, own)
		}
		maps.DeleteFunc(shared, func(key, _ string) bool { _, estimated := zone.Labels[key]; return estimated || isZonal(key) })
	}
	shape.Labels = labels.Merge(labels.Merge(estimate.Labels, shared), specs[0].Node.Labels)
	return shape
}

// ownLabels returns a Node's labels without its name, and without those of its Machine, which the template speaks for.
func ownLabels(w sampleNode) map[string]string {
	own := maps.Clone(w.node.Labels)
	maps.DeleteFunc(own, func(key, value string) bool {
		_, fromMachine := w.spec.Node.Labels[key]
		return fromMachine || key == corev1.LabelHostname || value == w.node.Name
	})
	return own
}

func isZonal(key string) bool {
	return strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.") || strings.HasSuffix(key, "/zone")
}

// observedAllocatable takes the least of what the kubelet itself reports, and the most of each extended
// resource, since the plugin that offers one may start late.
func observedAllocatable(nodes []*corev1.Node) corev1.ResourceList {
	allocatable := corev1.ResourceList{}
	for _, node := range nodes {
		for name, amount := range node.Status.Allocatable {
			held, found := allocatable[name]
			extended := strings.Contains(string(name), "/")
			if !found || (extended && amount.Cmp(held) > 0) || (!extended && amount.Cmp(held) < 0) {
				allocatable[name] = amount
			}
		}
	}
	return allocatable
}
