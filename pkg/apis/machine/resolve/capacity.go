package resolve

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Capacity returns the size of a resolved spec as far as it is known without asking the cloud. The class may be nil.
func Capacity(spec *v1beta1.MachineSpec, class *v1beta1.MachineClass) corev1.ResourceList {
	stated := spec.Provider.Summary().Capacity
	if class == nil {
		return stated
	}
	key := SizeKey(spec.Account, &spec.Provider)
	measured := MeasuredAs(&class.Status, key)
	// A controller-manager of v0.1.0 measures one size, at one generation. Any other would be charged wrongly.
	if measured == nil && class.Status.ObservedGeneration == class.Generation && key == SizeKey(Measured(&class.Spec)) {
		measured = class.Status.Capacity
	}
	if measured == nil {
		return stated
	}
	capacity := measured.DeepCopy()
	maps.Copy(capacity, stated)
	return capacity
}

// MeasuredAs returns the capacity that a class's status has for a SizeKey, or nil.
func MeasuredAs(status *v1beta1.MachineClassStatus, key string) corev1.ResourceList {
	if i := slices.IndexFunc(status.Capacities, func(m v1beta1.MeasuredCapacity) bool { return m.Key == key }); i >= 0 {
		return status.Capacities[i].Capacity
	}
	return nil
}

// Measured returns what a class's status.capacity describes. That is its first size in its first zone, since a class
// may leave required fields to those.
func Measured(class *v1beta1.MachineClassSpec) (account string, provider *v1beta1.ProviderSpec) {
	variants := class.Variants()
	return variants.AccountIn(variants.First().Zone, class.Account), new(variants.Apply(&class.Provider, variants.First()))
}

// sizeFields are those, beside the instance type, by which overrides of any provider change the size.
var sizeFields = []string{"CPUs", "VCPUs", "VCPUSockets", "VCPUsPerSocket", "Processors", "ProcessorType", "Memory", "GPUs", "PCIDevices", "SizingPolicy", "Instancetype", "Config"}

// SizeKey is equal for two configs whose instances have the same capacity.
func SizeKey(account string, provider *v1beta1.ProviderSpec) string {
	if provider.Config() == nil {
		return ""
	}
	summary := provider.Summary()
	parts := []any{account, provider.Name(), summary.InstanceType}
	if provider.Capabilities().SizeFromImage && summary.Capacity == nil {
		parts = append(parts, summary.Image)
	}
	config := reflect.ValueOf(v1beta1.WithDefaults(provider).Config()).Elem()
	for _, name := range sizeFields {
		if value := config.FieldByName(name); value.IsValid() && !value.IsZero() {
			parts = append(parts, name, value.Interface())
		}
	}
	return meaning.SpellingHash(parts)
}
