package autoscale

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// DefaultMaxPods is how many pods a kubelet runs unless it is told otherwise.
var DefaultMaxPods = resource.MustParse("110")

// Settled reports whether a Node has finished starting: it is Ready, has lost the taints that it starts with,
// has the labels that no kubelet may set, and offers the GPUs of the Node that was expected, which needs their driver.
func Settled(node, expected *corev1.Node, startupTaints []corev1.Taint, startupKeys []string) bool {
	ofCondition := func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeNetworkUnavailable
	}
	if !isReady(node) || slices.ContainsFunc(node.Spec.Taints, ofCondition) || StartupTaint(node, startupTaints, startupKeys) != nil {
		return false
	}
	// All those labels come in one patch with this one.
	if expected.Labels[v1beta1.NamespaceLabel] != "" && node.Labels[v1beta1.NamespaceLabel] == "" {
		return false
	}
	for name, amount := range expected.Status.Allocatable {
		if offered := node.Status.Allocatable[name]; IsGPU(name) && !amount.IsZero() && offered.IsZero() {
			return false
		}
	}
	return true
}

// StartupTaint returns the first taint that a Node is meant to lose once it has started, or nil. The keys
// are the ClusterAutoscaler's.
func StartupTaint(node *corev1.Node, startupTaints []corev1.Taint, startupKeys []string) *corev1.Taint {
	for i, taint := range node.Spec.Taints {
		if taint.Key == v1beta1.UninitializedTaint || strings.HasPrefix(taint.Key, v1beta1.StartupTaintPrefix) || slices.Contains(startupKeys, taint.Key) ||
			slices.ContainsFunc(startupTaints, func(startup corev1.Taint) bool { return startup.MatchTaint(&taint) }) {
			return &node.Spec.Taints[i]
		}
	}
	return nil
}

// IsGPU reports whether a Node offers GPUs under this name, as with nvidia.com/gpu or gpu.intel.com/i915.
func IsGPU(name corev1.ResourceName) bool {
	return name != v1beta1.ResourceGPU && (strings.HasSuffix(string(name), "/gpu") || strings.HasPrefix(string(name), "gpu."))
}

// NodeChanged reports whether a Node has changed in something that a decision reads, and not just by a heartbeat.
func NodeChanged(before, after *corev1.Node) bool {
	return isReady(before) != isReady(after) || !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations) ||
		!equality.Semantic.DeepEqual(before.Spec, after.Spec) || !equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable)
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
}

// WithOverrides returns a node template as its MachineAutoscaler corrects it.
func WithOverrides(shape *v1beta1.NodeShape, overrides v1beta1.ShapeOverrides) *v1beta1.NodeShape {
	if shape == nil {
		if overrides.Allocatable.Cpu().IsZero() || overrides.Allocatable.Memory().IsZero() {
			return nil
		}
		shape = &v1beta1.NodeShape{}
	}
	merged := shape.DeepCopy()
	merged.Labels = labels.Merge(shape.Labels, overrides.Labels)
	merged.Taints = append(merged.Taints, overrides.Taints...)
	merged.Capacity, merged.Allocatable = overridden(shape.Capacity, shape.Allocatable, overrides.Allocatable)
	for i := range merged.Variants {
		v := &merged.Variants[i]
		v.Capacity, v.Allocatable = overridden(v.Capacity, v.Allocatable, overrides.Allocatable)
		maps.DeleteFunc(v.Labels, func(key, _ string) bool { _, given := overrides.Labels[key]; return given })
	}
	return merged
}

func overridden(capacity, allocatable, overrides corev1.ResourceList) (_, _ corev1.ResourceList) {
	merged := corev1.ResourceList{corev1.ResourcePods: DefaultMaxPods}
	maps.Copy(merged, allocatable)
	maps.Copy(merged, overrides)
	// The limits count capacity, which is the cloud's where that measures it, and otherwise no less than what is allocatable.
	most := maps.Clone(merged)
	for name, amount := range capacity {
		if amount.Cmp(most[name]) > 0 || slices.Contains(measured, name) {
			most[name] = amount
		}
	}
	boundGPUs(most, capacity)
	return most, merged
}

// placementsOf returns all that a node template describes: by fallback, then by size, then by zone.
func placementsOf(shape *v1beta1.NodeShape) (all []v1beta1.Placement) {
	zones, variants := []string{""}, []v1beta1.VariantShape{{}}
	if len(shape.Zones) > 0 {
		zones = nil
		for _, zone := range shape.Zones {
			zones = append(zones, zone.Name)
		}
	}
	if len(shape.Variants) > 0 {
		variants = shape.Variants
	}
	for _, v := range variants {
		for _, zone := range zones {
			if len(v.Zones) == 0 || slices.Contains(v.Zones, zone) {
				all = append(all, v1beta1.Placement{Zone: zone, Size: v.Size, Fallback: v.Fallback})
			}
		}
	}
	return all
}

// expectedNode returns the Node that a pool would create in a placement.
func expectedNode(shape *v1beta1.NodeShape, at v1beta1.Placement, name string) *corev1.Node {
	variant := shape.Variant(at)
	nodeLabels := labels.Merge(shape.Labels, variant.Labels)
	nodeLabels[corev1.LabelHostname] = name
	for _, zone := range shape.Zones {
		if zone.Name == at.Zone {
			maps.Copy(nodeLabels, zone.Labels)
		}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: nodeLabels},
		Spec:       corev1.NodeSpec{Taints: shape.Taints},
		Status:     corev1.NodeStatus{Capacity: variant.Capacity, Allocatable: variant.Allocatable},
	}
}

// Takes returns a test for the pods that would fit an empty Node of a template, in its first size and any zone.
func Takes(shape *v1beta1.NodeShape) func(*corev1.Pod) bool {
	cluster := fit.NewCluster(fit.Objects{})
	var nodes []*fit.Node
	all := placementsOf(shape)
	for _, at := range all {
		if at.Size == all[0].Size && at.Fallback == "" {
			nodes = append(nodes, cluster.AddNode(expectedNode(shape, at, "new")))
		}
	}
	return func(pod *corev1.Pod) bool {
		p := cluster.NewPod(pod)
		return slices.ContainsFunc(nodes, func(node *fit.Node) bool { return cluster.Check(p, node).Rule == "" })
	}
}

// daemonPod returns the pod that a DaemonSet would run on a new node.
func daemonPod(set *appsv1.DaemonSet) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: *set.Spec.Template.Spec.DeepCopy()}
	pod.Namespace, pod.Name = set.Namespace, set.Name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	// A limit stands in for a missing request, but the API server applies that rule to pods only.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			requests := corev1.ResourceList{}
			maps.Copy(requests, containers[i].Resources.Limits)
			maps.Copy(requests, containers[i].Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	return pod
}

// Unschedulable reports whether the scheduler has tried a pod and found no node for it.
func Unschedulable(pod *corev1.Pod) bool { return unschedulableSince(pod) != nil }

func unschedulableSince(pod *corev1.Pod) *metav1.Time {
	if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return nil
	}
	for i := range pod.Status.Conditions {
		condition := &pod.Status.Conditions[i]
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse && condition.Reason == corev1.PodReasonUnschedulable {
			return &condition.LastTransitionTime
		}
	}
	return nil
}
