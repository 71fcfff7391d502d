package nodeshape

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const gpu = "nvidia.com/gpu"

// gpuPool returns the placements of a pool in the zones a and b, and the estimate of its node template.
func gpuPool(t *testing.T, image string) ([]*v1beta1.MachineSpec, *v1beta1.NodeShape) {
	pool := &v1beta1.PoolSpec{Zones: []v1beta1.Zone{{Name: "a"}, {Name: "b"}}}
	pool.Template.Spec = v1beta1.MachineSpec{
		KubernetesVersion: "1.34.0", Provider: v1beta1.ProviderSpec{Simulated: &v1beta1.SimulatedSpec{Size: "gpu", Image: image}},
	}
	pool.Template.Spec.Node.Labels = map[string]string{"pool": "train"}
	pool.Template.Spec.Node.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	specs := placements(pool, nil, "team")
	size := cloud.Shape{CPUs: 8, MemoryBytes: 32 << 30, DiskBytes: 50 << 30, GPUs: 1, GPUResource: gpu, Architecture: "arm64"}
	shape, err := estimate(specs, []cloud.Shape{size, size}, &v1beta1.BuiltInProfile("ubuntu").Spec, "team", "north")
	if err != nil {
		t.Fatal(err)
	}
	return specs, shape
}

func amounts(shape *v1beta1.NodeShape) string {
	return fmt.Sprint(shape.Allocatable.Cpu(), " ", shape.Allocatable.Memory(), " ", shape.Allocatable.Name(gpu, resource.DecimalSI))
}

func TestAPoolPromisesItsSmallestZoneAndALargerOneKeepsItsSize(t *testing.T) {
	specs, _ := gpuPool(t, "")
	shape, err := estimate(specs, []cloud.Shape{{CPUs: 16, MemoryBytes: 64 << 30}, {CPUs: 4, MemoryBytes: 16 << 30}}, nil, "team", "north")
	if err != nil || shape.Capacity.Cpu().Value() != 4 || shape.Zones[0].Capacity.Cpu().Value() != 16 || shape.Zones[1].Capacity != nil {
		t.Errorf("the node template is %+v, %v", shape, err)
	}
}

func TestAnEstimateHasAllThatAPodCanAskFor(t *testing.T) {
	_, shape := gpuPool(t, "")
	if got := amounts(shape); got != "7600m 32268Mi 1" {
		t.Errorf("allocatable are %s", got)
	}
	if disk := shape.Allocatable.StorageEphemeral().Value(); disk < 40<<30 || disk >= 50<<30 {
		t.Errorf("%d bytes of the disk are allocatable", disk)
	}
	want := map[string]string{
		"pool": "train", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64", corev1.LabelInstanceTypeStable: "gpu", v1beta1.NamespaceLabel: "team",
	}
	if !maps.Equal(shape.Labels, want) || len(shape.Taints) != 1 {
		t.Errorf("the labels are %v, and the taints %v", shape.Labels, shape.Taints)
	}
	if len(shape.Zones) != 2 || !maps.Equal(shape.Zones[1].Labels, map[string]string{corev1.LabelTopologyZone: "b", corev1.LabelTopologyRegion: "north"}) {
		t.Errorf("the zones are %v", shape.Zones)
	}
}

func TestSettledNodesCorrectTheEstimateUntilTheTemplateChanges(t *testing.T) {
	specs, estimated := gpuPool(t, "")
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{corev1.LabelHostname: "n", "driver": "550", "topology.example.com/zone": "a"}},
		Status: corev1.NodeStatus{
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("7"), "memory": resource.MustParse("29Gi")},
		},
	}
	node.Labels[v1beta1.NamespaceLabel] = "team"
	sampleNodes := []sampleNode{{specs[0], node}}
	if got := amounts(correct(estimated, nil, specs, sampleNodes, nil)); got != amounts(estimated) {
		t.Errorf("a Node that has no GPU driver yet made it %s", got)
	}

	node.Status.Allocatable[gpu] = resource.MustParse("1")
	learned := correct(estimated, correct(estimated, nil, specs, sampleNodes, nil), specs, nil, nil)
	if got := amounts(learned); got != "7 29Gi 1" || learned.Labels["driver"] != "550" || learned.Labels[corev1.LabelHostname] != "" {
		t.Errorf("after the Node has gone, allocatable are %s and the labels %v", got, learned.Labels)
	}
	if a, b := learned.Zones[0].Labels, learned.Zones[1].Labels; a["topology.example.com/zone"] != "a" || b["topology.example.com/zone"] != "" {
		t.Errorf("the zones have %v and %v", a, b)
	}

	specs, estimated = gpuPool(t, "next")
	if got := amounts(correct(estimated, learned, specs, nil, nil)); got != amounts(estimated) {
		t.Errorf("with another image, allocatable are still %s", got)
	}
}
