// Package resolve turns what a Machine names, its class and its boot image, into the values that
// it stores. The API server resolves once, on create; the drift check resolves again and compares.
package resolve

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Class returns a copy of spec with the class's account, provider, os and version, the overrides of the zone, size and
// fallback that spec names, and the taint of a dedicated class. Its error is a *field.Error.
func Class(spec *v1beta1.MachineSpec, class *v1beta1.MachineClass, namespace string) (*v1beta1.MachineSpec, error) {
	zone, size, fallback := class.Spec.Variants().Pick(spec.Placement())
	for _, v := range []struct{ field, named, found string }{{"zone", spec.Zone, zone.Name}, {"size", spec.Size, size.Name}, {"fallback", spec.Fallback, fallback.Name}} {
		if v.named != v.found {
			return nil, field.Invalid(field.NewPath("spec", v.field), v.named, "the MachineClass "+class.Name+" has no such "+v.field)
		}
	}
	resolved := spec.DeepCopy()
	resolved.Account = cmp.Or(zone.Account, class.Spec.Account)
	resolved.Provider = class.Spec.Provider.With(zone.Provider, size.Provider, fallback.Provider)
	resolved.OS = *class.Spec.OS.DeepCopy()
	resolved.KubernetesVersion = cmp.Or(ClassVersion(spec, class), spec.KubernetesVersion)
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

// Offered returns the variants in which a pool can create Machines. With a class, those are the class's that the
// pool names, and all its zones or sizes if the pool names none. missing is "zones" or "sizes" if the class has none
// of those that the pool names.
func Offered(pool *v1beta1.PoolSpec, class *v1beta1.MachineClass) (offered v1beta1.Variants, missing string) {
	if class == nil {
		return pool.Variants(), ""
	}
	own, all := pool.Variants(), class.Spec.Variants()
	offered = v1beta1.Variants{
		Zones: named(all.Zones, all.ZoneNames(), own.ZoneNames()), Sizes: named(all.Sizes, all.SizeNames(), own.SizeNames()),
		Fallbacks: named(all.Fallbacks, all.FallbackNames(), own.FallbackNames()),
	}
	if len(own.Sizes) == 0 {
		offered.Sizes = all.Sizes
	} else if len(offered.Sizes) == 0 {
		missing = "sizes"
	}
	if len(own.Zones) == 0 {
		offered.Zones = all.Zones
	} else if len(offered.Zones) == 0 {
		missing = "zones"
	}
	return offered, missing
}

// named returns the items that have the wanted names, in the order of those.
func named[T any](items []T, names, wanted []string) (found []T) {
	for _, name := range wanted {
		if i := slices.Index(names, name); i >= 0 {
			found = append(found, items[i])
		}
	}
	return found
}

// OnlyAName reports whether nothing puts the Machines of a zone in a place of their own. The template itself can
// describe one of several zones, which then needs no overrides.
func OnlyAName(zones []v1beta1.Zone, name string) bool {
	bare := slices.DeleteFunc(slices.Clone(zones), func(zone v1beta1.Zone) bool { return zone != v1beta1.Zone{Name: zone.Name} })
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

// Admits says whether the allowedNamespaces of a class or account admit a namespace.
func Admits(allowed *metav1.LabelSelector, namespace *corev1.Namespace) bool {
	if allowed == nil {
		return namespace.Name == v1beta1.SystemNamespace
	}
	selector, err := metav1.LabelSelectorAsSelector(allowed)
	return err == nil && selector.Matches(labels.Set(namespace.Labels))
}

// Placed returns a pool's template as a Machine gets it in a placement. The class is nil for an inline template.
func Placed(pool *v1beta1.PoolSpec, class *v1beta1.MachineClass, at v1beta1.Placement, namespace string) (*v1beta1.MachineSpec, error) {
	spec, variants := pool.Template.Spec.DeepCopy(), pool.Variants()
	if spec.SetPlacement(at); class != nil {
		return Class(spec, class, namespace)
	}
	spec.Account, spec.Provider = variants.AccountIn(at.Zone, spec.Account), variants.Apply(&spec.Provider, at)
	return spec, nil
}

// Accounts lists those in which a pool can create Machines. The class is nil for an inline template.
func Accounts(pool *v1beta1.PoolSpec, class *v1beta1.MachineClass) []string {
	offered, _ := Offered(pool, class)
	if class != nil {
		return offered.Accounts(class.Spec.Account)
	}
	return offered.Accounts(pool.Template.Spec.Account)
}
