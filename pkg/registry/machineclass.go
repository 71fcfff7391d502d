package registry

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func machineClassKind() anyKind {
	type class = *v1beta1.MachineClass
	size := func(name corev1.ResourceName) func(class) string {
		return func(c class) string {
			if quantity, known := c.Status.Capacity[name]; known {
				return quantity.String()
			}
			return ""
		}
	}
	return &kind[class]{
		resource: "machineclasses",
		columns: []column[class]{
			textColumn("Provider", "The sort of cloud.", func(c class) string { return c.Spec.Provider.Name() }),
			textColumn("CPU", "The CPUs of one machine.", size(corev1.ResourceCPU)),
			textColumn("Memory", "The memory of one machine.", size(corev1.ResourceMemory)),
			textColumn("GPU", "The GPUs of one machine.", size(v1beta1.ResourceGPU)),
			readyColumn(func(c class) []metav1.Condition { return c.Status.Conditions }),
			textColumn("Type", "The cloud's name for the size.", func(c class) string { return c.Spec.Provider.Summary().InstanceType }).wide(),
			textColumn("Account", "The CloudAccount.", func(c class) string { return c.Spec.Account }).wide(),
		},
		fields:       map[string]func(class) string{"spec.account": func(c class) string { return c.Spec.Account }},
		validate:     validation.ValidateMachineClass,
		warnOnUpdate: warnOfClassDrift,
	}
}
