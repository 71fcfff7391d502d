package nodeshape

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// sampleNode is a Node of a Machine that is not being deleted.
type sampleNode struct {
	machine *v1beta1.Machine
	node    *corev1.Node
}

// teacher corrects estimates by settled Nodes.
type teacher struct {
	samples     []sampleNode
	startupKeys []string
	// byHand returns the keys of a Node's labels and resources that a person has set.
	byHand func(*corev1.Node) (sets.Set[string], error)
}

// correct returns the node template. What Nodes showed earlier is in stored, which may be nil, and is valid for as long
// as the pool creates the same machines.
func (t *teacher) correct(zones []v1beta1.ZoneShape, variants []*variant, stored *v1beta1.NodeShape) (*v1beta1.NodeShape, error) {
	stored = cmp.Or(stored, &v1beta1.NodeShape{})
	whole, byZone := variants[0].identity(), map[string][]map[string]string{}
	var unseen []*variant
	// The system takes a share of the memory that no cloud reports, and about the same in every size.
	hidden := 0.0
	for _, v := range variants {
		identity, estimated := v.identity(), v.Allocatable.Memory().AsApproximateFloat64()
		was := stored.Variant(v.specs[0].Placement())
		if was.Labels = labels.Merge(stored.Labels, was.Labels); was.ObservedFor != identity {
			was = v.VariantShape
		}
		if samples := t.samplesOf(v); len(samples) > 0 {
			if err := t.learn(v, was, samples); err != nil {
				return nil, err
			}
			for _, s := range samples {
				byZone[s.machine.Spec.Zone] = append(byZone[s.machine.Spec.Zone], only(s.node.Labels, isZonal))
			}
		} else if v.Allocatable, v.Labels = was.Allocatable, was.Labels; was.ObservedFor == "" {
			unseen = append(unseen, v)
			continue
		}
		v.ObservedFor, hidden = identity, max(hidden, 1-v.Allocatable.Memory().AsApproximateFloat64()/max(1, estimated))
	}
	for _, v := range unseen {
		if hidden > 0 && hidden < maxHidden {
			v.Allocatable[corev1.ResourceMemory] = *resource.NewQuantity(int64(v.Allocatable.Memory().AsApproximateFloat64()*(1-hidden))>>20<<20, resource.BinarySI)
		}
	}
	// One zone's Nodes say nothing of another's place.
	for i, zone := range zones {
		at := slices.IndexFunc(stored.Zones, func(was v1beta1.ZoneShape) bool { return was.Name == zone.Name })
		if seen := byZone[zone.Name]; len(seen) > 0 {
			zones[i].Labels = labels.Merge(zone.Labels, common(seen))
		} else if at >= 0 && stored.ObservedFor == whole {
			zones[i].Labels = labels.Merge(stored.Zones[at].Labels, zone.Labels)
		}
	}
	shape := assemble(zones, variants)
	if len(unseen) < len(variants) {
		shape.ObservedFor = whole
	}
	return shape, nil
}

// maxHidden is a share of memory that is missing for some reason of one size's own.
const maxHidden = 0.15

// identity changes with anything that could change a variant's Nodes. The variant must still be as it was estimated.
func (v *variant) identity() string {
	var created []v1beta1.MachineSpec
	for _, spec := range v.specs {
		created = append(created, rollout.ImmutableFields(spec))
	}
	return meaning.SpellingHash([]any{v.Capacity, v.Allocatable, v.Labels, meaning.Normal(created)})
}

// maxLearned bounds the labels and resources of a Node that is learned from. Its kubelet chooses them, and they go into
// the pool's status.
const maxLearned = 512

// samplesOf returns the settled Nodes that were created as a variant's next would be.
func (t *teacher) samplesOf(v *variant) (samples []sampleNode) {
	expected := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: v.Labels}, Status: corev1.NodeStatus{Allocatable: v.Allocatable}}
	for _, s := range t.samples {
		m := s.machine
		if len(s.node.Labels)+len(s.node.Status.Allocatable) > maxLearned {
			continue
		}
		// The provider as a whole would differ in a resolved boot image.
		if slices.ContainsFunc(v.specs, func(spec *v1beta1.MachineSpec) bool {
			return m.Spec.Placement() == spec.Placement() && maps.Equal(m.NodeSettings().Labels, spec.Node.Labels) && len(rollout.Deviations(&m.Spec, spec)) == 0
		}) && len(rollout.Unlike(m, "")) == 0 && autoscale.Settled(s.node, expected, m.Spec.Node.StartupTaints, t.startupKeys) {
			samples = append(samples, s)
		}
	}
	return samples
}

// learn takes over what the next Node will have too. That is not what a person has put on a Node, and of the labels
// that Kubernetes does not define, only one that two Nodes have had alike.
func (t *teacher) learn(v *variant, was v1beta1.VariantShape, samples []sampleNode) (err error) {
	handSet := map[*corev1.Node]sets.Set[string]{}
	byHand := func(node *corev1.Node, key string) bool {
		if _, read := handSet[node]; !read && err == nil {
			handSet[node], err = t.byHand(node)
		}
		return handSet[node].Has(key)
	}
	var all []map[string]string
	allocatable := corev1.ResourceList{}
	for _, s := range samples {
		all = append(all, only(s.node.Labels, func(key string) bool { return key != corev1.LabelHostname && s.node.Labels[key] != s.node.Name }))
		// The least of what the kubelet itself reports, and the most of each extended resource, since the plugin that
		// offers one may start late.
		for name, amount := range s.node.Status.Allocatable {
			held, found := allocatable[name]
			if !strings.Contains(string(name), "/") {
				if !found || amount.Cmp(held) < 0 {
					allocatable[name] = amount
				}
			} else if (!found || amount.Cmp(held) > 0) && (amount.Equal(was.Allocatable[name]) || !byHand(s.node, string(name))) {
				allocatable[name] = amount
			}
		}
	}
	shared := common(all)
	learned := only(shared, func(key string) bool {
		if value, known := was.Labels[key]; known && value == shared[key] {
			return true
		}
		return (v.specs[0].Zone == "" || !isZonal(key)) && (len(samples) > 1 || isStandard(key)) && !byHand(samples[0].node, key)
	})
	v.Allocatable, v.Labels = allocatable, labels.Merge(labels.Merge(v.Labels, learned), only(v.specs[0].Node.Labels, func(key string) bool { _, own := v.Labels[key]; return own }))
	return err
}

func isZonal(key string) bool {
	return strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.") || strings.HasSuffix(key, "/zone")
}

// isStandard reports whether a kubelet or a cloud's own controller sets a label, on every Node alike.
func isStandard(key string) bool {
	return isZonal(key) || strings.HasPrefix(key, "beta.kubernetes.io/") ||
		slices.Contains([]string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable}, key)
}

// setByHand returns the keys of the labels and resources that kubectl manages.
func setByHand(node *corev1.Node) sets.Set[string] {
	keys := sets.New[string]()
	for _, entry := range node.ManagedFields {
		var fields struct {
			Metadata struct {
				Labels map[string]struct{} `json:"f:labels"`
			} `json:"f:metadata"`
			Status struct {
				Capacity    map[string]struct{} `json:"f:capacity"`
				Allocatable map[string]struct{} `json:"f:allocatable"`
			} `json:"f:status"`
		}
		if encoded, err := json.Marshal(entry.FieldsV1); !strings.HasPrefix(entry.Manager, "kubectl") || err != nil || json.Unmarshal(encoded, &fields) != nil {
			continue
		}
		for _, managed := range []map[string]struct{}{fields.Metadata.Labels, fields.Status.Capacity, fields.Status.Allocatable} {
			for key := range managed {
				keys.Insert(strings.TrimPrefix(key, "f:"))
			}
		}
	}
	return keys
}
