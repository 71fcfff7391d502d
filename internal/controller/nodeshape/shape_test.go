package nodeshape

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const gpu = "nvidia.com/gpu"

var simulatedSizes = map[string]cloud.Shape{
	"gpu":   {CPUs: 8, MemoryBytes: 32 << 30, DiskBytes: 50 << 30, GPUs: 1, GPUResource: gpu, Architecture: "arm64"},
	"small": {CPUs: 4, MemoryBytes: 16 << 30, Architecture: "amd64"},
	"large": {CPUs: 16, MemoryBytes: 64 << 30, Architecture: "amd64"},
}

// lesson is a pool with the Nodes that it has.
type lesson struct {
	*testing.T
	pool   v1beta1.PoolSpec
	nodes  []sampleNode
	stored *v1beta1.NodeShape
}

func newLesson(t *testing.T, variants string) *lesson {
	l := &lesson{T: t}
	if err := yaml.UnmarshalStrict([]byte(`{template: {spec: {kubernetesVersion: 1.34.0, provider: {simulated: {size: gpu}},
		node: {labels: {pool: train}, taints: [{key: gpu, effect: NoSchedule}]}}}, `+variants+`}`), &l.pool); err != nil {
		t.Fatal(err)
	}
	return l
}

const twoZones = "zones: [{name: a, provider: {simulated: {zone: a}}}, {name: b, provider: {simulated: {zone: b}}}]"

func (l *lesson) shape() *v1beta1.NodeShape {
	offers, _ := offersOf(&l.pool, nil, "team")
	for i := range offers {
		offers[i].size = simulatedSizes[offers[i].spec.Provider.Simulated.Size]
	}
	from := &origin{namespace: "team", pool: "p", regions: map[string]string{l.pool.Template.Spec.Account: "north"}, zones: l.pool.Zones, profile: &v1beta1.BuiltInProfile("ubuntu").Spec}
	zones, variants, err := from.estimate(offers)
	if err == nil {
		l.stored, err = (&teacher{samples: l.nodes, byHand: func(node *corev1.Node) (sets.Set[string], error) { return setByHand(node), nil }}).correct(zones, variants, l.stored)
	}
	if err != nil {
		l.Fatal(err)
	}
	return l.stored
}

func (l *lesson) join(at v1beta1.Placement, cpu, memory string, own map[string]string) *corev1.Node {
	m, name := &v1beta1.Machine{}, fmt.Sprint("node", len(l.nodes))
	rollout.Place(m, &l.pool, at)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(own, labels.Set{corev1.LabelHostname: name, v1beta1.NamespaceLabel: "team"})},
		Status: corev1.NodeStatus{
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)},
		},
	}
	l.nodes = append(l.nodes, sampleNode{m, node})
	return node
}

func amounts(list corev1.ResourceList) string {
	return fmt.Sprint(list.Cpu(), " ", list.Memory(), " ", list.Name(gpu, resource.DecimalSI))
}

func TestAnEstimateHasAllThatAPodCanAskFor(t *testing.T) {
	shape := newLesson(t, twoZones).shape()
	if got := amounts(shape.Allocatable); got != "7600m 32268Mi 1" || len(shape.Variants) > 0 {
		t.Errorf("allocatable are %s, and the variants %v", got, shape.Variants)
	}
	if disk := shape.Allocatable.StorageEphemeral().Value(); disk < 40<<30 || disk >= 50<<30 {
		t.Errorf("%d bytes of the disk are allocatable", disk)
	}
	want := map[string]string{
		"pool": "train", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64", corev1.LabelInstanceTypeStable: "gpu",
		v1beta1.NamespaceLabel: "team", v1beta1.PoolLabel: "p",
	}
	if !maps.Equal(shape.Labels, want) || len(shape.Taints) != 1 {
		t.Errorf("the labels are %v, and the taints %v", shape.Labels, shape.Taints)
	}
	if len(shape.Zones) != 2 || !maps.Equal(shape.Zones[1].Labels, map[string]string{corev1.LabelTopologyZone: "b", corev1.LabelTopologyRegion: "north"}) {
		t.Errorf("the zones are %v", shape.Zones)
	}
}

func TestEachZoneSizeAndFallbackHasItsOwnNodes(t *testing.T) {
	shape := newLesson(t, `zones: [{name: a, provider: {simulated: {size: large}}}, {name: b, provider: {simulated: {size: small}}}],
		sizes: [{name: spot, provider: {simulated: {spot: true}}}, {name: gpu, provider: {simulated: {size: gpu}}}],
		fallbacks: [{name: on-demand, provider: {simulated: {spot: false}}}]`).shape()
	if shape.Capacity.Cpu().Value() != 4 || shape.Zones[0].Capacity.Cpu().Value() != 16 || shape.Zones[1].Capacity != nil {
		t.Errorf("the pool does not promise its smallest zone: %+v", shape)
	}
	for at, want := range map[v1beta1.Placement]string{
		{Zone: "a", Size: "spot"}:                        "16 large amd64 true",
		{Zone: "b", Size: "spot"}:                        "4 small amd64 true",
		{Zone: "b", Size: "spot", Fallback: "on-demand"}: "4 small amd64 ",
		{Zone: "b", Size: "gpu"}:                         "8 gpu arm64 ",
	} {
		v := shape.Variant(at)
		has := labels.Merge(shape.Labels, v.Labels)
		if got := fmt.Sprint(v.Capacity.Cpu(), " ", has[corev1.LabelInstanceTypeStable], " ", has[corev1.LabelArchStable], " ", has[v1beta1.InterruptibleLabel]); got != want || has[v1beta1.SizeLabel] != at.Size {
			t.Errorf("%v is %q with the labels %v, want %q", at, got, has, want)
		}
	}
}

func TestSettledNodesCorrectTheEstimateUntilTheTemplateChanges(t *testing.T) {
	l := newLesson(t, twoZones)
	estimated := amounts(l.shape().Allocatable)
	for range 2 {
		l.join(v1beta1.Placement{Zone: "a"}, "7", "29Gi", map[string]string{"driver": "550", "topology.example.com/zone": "a"})
	}
	if got := amounts(l.shape().Allocatable); got != estimated {
		t.Errorf("Nodes that have no GPU driver yet made it %s", got)
	}
	for _, s := range l.nodes {
		s.node.Status.Allocatable[gpu] = resource.MustParse("1")
	}
	for ; len(l.nodes) > 0; l.nodes = l.nodes[1:] {
		l.shape()
	}
	learned := l.shape()
	if got := amounts(learned.Allocatable); got != "7 29Gi 1" || learned.Labels["driver"] != "550" || learned.Labels[corev1.LabelHostname] != "" {
		t.Errorf("after the Nodes have gone, allocatable are %s and the labels %v", got, learned.Labels)
	}
	if a, b := learned.Zones[0].Labels, learned.Zones[1].Labels; a["topology.example.com/zone"] != "a" || b["topology.example.com/zone"] != "" {
		t.Errorf("the zones have %v and %v", a, b)
	}
	l.pool.Template.Spec.Provider.Simulated.Image = "next"
	if got := amounts(l.shape().Allocatable); got != estimated {
		t.Errorf("with another image, allocatable are still %s", got)
	}
}

func TestOnlyWhatTheNextNodeWillHaveIsLearned(t *testing.T) {
	l := newLesson(t, "sizes: [{name: s, provider: {simulated: {size: small}}}, {name: l, provider: {simulated: {size: large}}}]")
	large := l.shape().Variants[1].Allocatable.Memory().Value()
	for i := range 2 {
		node := l.join(v1beta1.Placement{Size: "s"}, "3600m", "15Gi", map[string]string{"agent": "yes", "debug": "yes"})
		node.Status.Allocatable["example.com/dongle"] = resource.MustParse("1")
		if err := yaml.Unmarshal([]byte(`[{manager: kubectl-patch, fieldsV1: {"f:metadata": {"f:labels": {"f:debug": {}}},
			"f:status": {"f:allocatable": {"f:example.com/dongle": {}}}}}]`), &node.ManagedFields); err != nil {
			t.Fatal(err)
		}
		small := l.shape().Variants[0]
		if _, dongle := small.Allocatable["example.com/dongle"]; dongle || small.Labels["debug"] != "" || (small.Labels["agent"] != "") != (i == 1) {
			t.Errorf("%d Nodes have taught it %v and %v", i+1, small.Labels, small.Allocatable)
		}
	}
	shape := l.shape()
	if other := shape.Variants[1]; shape.Labels["agent"]+other.Labels["agent"] != "" || other.Allocatable.Memory().Value() >= large {
		t.Errorf("the other size has %v and %v, and had %d bytes", other.Labels, other.Allocatable, large)
	}
}

func TestNothingIsLearnedFromANodeThatWouldSwellTheStatus(t *testing.T) {
	for count, want := range map[int]string{maxLearned / 2: "yes", maxLearned: ""} {
		l, labels := newLesson(t, ""), map[string]string{}
		for i := range count {
			labels[fmt.Sprint("label", i)] = "yes"
		}
		for range 2 {
			l.join(v1beta1.Placement{}, "7", "29Gi", labels).Status.Allocatable[gpu] = resource.MustParse("1")
		}
		if got := l.shape().Labels["label0"]; got != want {
			t.Errorf("Nodes with %d labels have taught it %q", count, got)
		}
	}
}
