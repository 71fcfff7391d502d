package rollout

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// A kernel hides some of a machine's memory, and some clouds round their sizes down.
const leastMemory, mostMemory = 0.8, 1.1

// Describe returns what the Node of an adopted instance reports.
func Describe(node *corev1.Node) *v1beta1.AdoptedInstance {
	version := strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v")
	if end := strings.IndexAny(version, "+-"); end >= 0 {
		version = version[:end]
	}
	found := &v1beta1.AdoptedInstance{KubernetesVersion: fmt.Sprintf("%.32s", version)}
	if cpu, memory := node.Status.Capacity.Cpu(), node.Status.Capacity.Memory(); !cpu.IsZero() && !memory.IsZero() {
		found.Capacity = corev1.ResourceList{corev1.ResourceCPU: *cpu, corev1.ResourceMemory: *memory}
	}
	return found
}

// Unlike says how an adopted instance differs from its Machine's spec, and from the version that its pool asks for.
func Unlike(m *v1beta1.Machine, version string) (differences []string) {
	found, wanted := m.Status.Adopted, m.Status.Capacity
	if found == nil {
		return nil
	}
	// With its own user data a machine chooses its kubelet, and may upgrade it in place.
	if found.KubernetesVersion != "" && version != "" && found.KubernetesVersion != version && m.Spec.OS.UserDataSecretRef == nil {
		differences = append(differences, fmt.Sprintf("Kubernetes %s, not %s", found.KubernetesVersion, version))
	}
	if len(found.Capacity) > 0 && !wanted.Cpu().IsZero() && !found.Capacity.Cpu().Equal(*wanted.Cpu()) {
		differences = append(differences, fmt.Sprintf("%s CPUs, not %s", found.Capacity.Cpu(), wanted.Cpu()))
	}
	if has, wants := found.Capacity.Memory().AsApproximateFloat64(), wanted.Memory().AsApproximateFloat64(); has > 0 && wants > 0 && (has < wants*leastMemory || has > wants*mostMemory) {
		differences = append(differences, fmt.Sprintf("%.1f GiB of memory, not %.1f", has/(1<<30), wants/(1<<30)))
	}
	if zone := m.Spec.Provider.Summary().Zone; zone != "" && m.Status.Zone != "" && !SameZone(m.Status.Zone, zone) {
		differences = append(differences, fmt.Sprintf("the zone %s, not %s", m.Status.Zone, zone))
	}
	return differences
}

// SameZone compares the zone that a cloud reports with a config's. Azure puts the region before the number.
func SameZone(reported, configured string) bool {
	return strings.EqualFold(reported, configured) || strings.HasSuffix(reported, "-"+configured)
}
