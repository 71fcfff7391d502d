// Package resolve turns what a Machine names, its class and its boot image, into the values that
// it stores. The API server resolves once, on create; the drift check resolves again and compares.
package resolve

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Class returns a copy of spec with the class's account, provider, os and version, the overrides of the zone and
// fallback that spec names, and the taint of a dedicated class. Its error is a *field.Error.
func Class(spec *v1beta1.MachineSpec, class *v1beta1.MachineClass, namespace string) (*v1beta1.MachineSpec, error) {
	resolved := spec.DeepCopy()
	resolved.Account = class.Spec.Account
	resolved.Provider = *class.Spec.Provider.DeepCopy()
	resolved.OS = *class.Spec.OS.DeepCopy()
	resolved.KubernetesVersion = cmp.Or(ClassVersion(spec, class), spec.KubernetesVersion)
	if spec.Zone != "" {
		i := slices.IndexFunc(class.Spec.Zones, func(zone v1beta1.Zone) bool { return zone.Name == spec.Zone })
		if i < 0 {
			return nil, field.Invalid(field.NewPath("spec", "zone"), spec.Zone, "the MachineClass "+class.Name+" has no such zone")
		}
		resolved.Provider = resolved.Provider.With(class.Spec.Zones[i].Provider)
	}
	if spec.Fallback != "" {
		i := slices.IndexFunc(class.Spec.Fallbacks, func(fallback v1beta1.Fallback) bool { return fallback.Name == spec.Fallback })
		if i < 0 {
			return nil, field.Invalid(field.NewPath("spec", "fallback"), spec.Fallback, "the MachineClass "+class.Name+" has no such fallback")
		}
		resolved.Provider = resolved.Provider.With(class.Spec.Fallbacks[i].Provider)
	}
	if class.Spec.Dedicated {
		resolved.Node.Taints = append(slices.DeleteFunc(resolved.Node.Taints, isDedication),
			corev1.Taint{Key: v1beta1.DedicatedTaint, Value: namespace, Effect: corev1.TaintEffectNoSchedule})
	}
	return resolved, nil
}

// ClassVersion returns the Kubernetes version that a class imposes on a spec, or "". The control plane's changes only
// with its set's template, because that upgrades the cluster.
func ClassVersion(spec *v1beta1.MachineSpec, class *v1beta1.MachineClass) string {
	if class == nil || spec.Role == v1beta1.RoleControlPlane {
		return ""
	}
	return class.Spec.KubernetesVersion
}

// Offered returns the zones and fallbacks in which a pool can create Machines of a class: those that it
// names and the class has, and the class's zones if it names none.
func Offered(pool *v1beta1.PoolSpec, class *v1beta1.MachineClassSpec) ([]v1beta1.Zone, []v1beta1.Fallback) {
	fallbacks := slices.DeleteFunc(slices.Clone(pool.Fallbacks), func(named v1beta1.Fallback) bool {
		return !slices.ContainsFunc(class.Fallbacks, func(known v1beta1.Fallback) bool { return known.Name == named.Name })
	})
	if len(pool.Zones) == 0 {
		return class.Zones, fallbacks
	}
	return slices.DeleteFunc(slices.Clone(pool.Zones), func(named v1beta1.Zone) bool {
		return !slices.ContainsFunc(class.Zones, func(known v1beta1.Zone) bool { return known.Name == named.Name })
	}), fallbacks
}

// OnlyAName reports whether nothing puts the Machines of a zone in a place of their own. The template itself can
// describe one of several zones, which then needs no overrides.
func OnlyAName(zones []v1beta1.Zone, name string) bool {
	bare := slices.DeleteFunc(slices.Clone(zones), func(zone v1beta1.Zone) bool { return zone.Provider != (v1beta1.ProviderOverrides{}) })
	return (len(bare) > 1 || len(zones) == 1) && slices.ContainsFunc(bare, func(zone v1beta1.Zone) bool { return zone.Name == name })
}

// Node returns the node settings that a Machine stores when it is given wanted. A Machine of a
// dedicated class keeps that taint, which is in no template.
func Node(wanted v1beta1.NodeSettings, machine *v1beta1.MachineSpec) v1beta1.NodeSettings {
	node := *wanted.DeepCopy()
	if i := slices.IndexFunc(machine.Node.Taints, isDedication); i >= 0 && machine.ClassName != "" && !slices.ContainsFunc(node.Taints, isDedication) {
		node.Taints = append(node.Taints, machine.Node.Taints[i])
	}
	return node
}

func isDedication(taint corev1.Taint) bool { return taint.Key == v1beta1.DedicatedTaint }

// Capacity returns the size of a resolved spec as far as it is known without asking the cloud. The class may be nil.
func Capacity(spec *v1beta1.MachineSpec, class *v1beta1.MachineClass) corev1.ResourceList {
	summary := spec.Provider.Summary()
	// The class's status describes one size at one generation. Any other would be charged wrongly.
	if class == nil || class.Status.Capacity == nil || class.Status.ObservedGeneration != class.Generation || !sameSize(&spec.Provider, Measured(&class.Spec)) {
		return summary.Capacity
	}
	capacity := class.Status.Capacity.DeepCopy()
	maps.Copy(capacity, summary.Capacity)
	return capacity
}

// Measured returns what a class's status describes. That is its first zone, since a class may leave required fields to its zones.
func Measured(class *v1beta1.MachineClassSpec) *v1beta1.ProviderSpec {
	if len(class.Zones) == 0 {
		return &class.Provider
	}
	return new(class.Provider.With(class.Zones[0].Provider))
}

// sizeFields are those, beside the instance type, by which a zone or fallback of any provider changes the size.
var sizeFields = []string{"CPUs", "VCPUs", "VCPUSockets", "VCPUsPerSocket", "Processors", "ProcessorType", "Memory", "GPUs", "PCIDevices", "SizingPolicy", "Instancetype"}

func sameSize(a, b *v1beta1.ProviderSpec) bool {
	if a.Config() == nil || a.Name() != b.Name() || a.Summary().InstanceType != b.Summary().InstanceType {
		return false
	}
	if a.Capabilities().SizeFromImage && a.Summary().Capacity == nil && a.Summary().Image != b.Summary().Image {
		return false
	}
	one, other := reflect.ValueOf(v1beta1.WithDefaults(a).Config()).Elem(), reflect.ValueOf(v1beta1.WithDefaults(b).Config()).Elem()
	return !slices.ContainsFunc(sizeFields, func(name string) bool {
		value := one.FieldByName(name)
		return value.IsValid() && !equality.Semantic.DeepEqual(value.Interface(), other.FieldByName(name).Interface())
	})
}

// Admits says whether the allowedNamespaces of a class or account admit a namespace.
func Admits(allowed *metav1.LabelSelector, namespace *corev1.Namespace) bool {
	if allowed == nil {
		return namespace.Name == v1beta1.SystemNamespace
	}
	selector, err := metav1.LabelSelectorAsSelector(allowed)
	return err == nil && selector.Matches(labels.Set(namespace.Labels))
}

// ZoneNames lists the zones that a class offers.
func ZoneNames(class *v1beta1.MachineClass) (names []string) {
	for _, zone := range class.Spec.Zones {
		names = append(names, zone.Name)
	}
	return names
}

// FallbackNames lists the fallbacks that a class offers.
func FallbackNames(class *v1beta1.MachineClass) (names []string) {
	for _, fallback := range class.Spec.Fallbacks {
		names = append(names, fallback.Name)
	}
	return names
}
