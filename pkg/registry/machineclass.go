package registry

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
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
		resource:   "machineclasses",
		shortNames: []string{"rclass"},
		columns: []column[class]{
			textColumn("Provider", "The sort of cloud.", func(c class) string { return c.Spec.Provider.Name() }),
			textColumn("CPU", "The CPUs of one machine.", size(corev1.ResourceCPU)),
			textColumn("Memory", "The memory of one machine.", size(corev1.ResourceMemory)),
			textColumn("GPU", "The GPUs of one machine.", size(v1beta1.ResourceGPU)),
			readyColumn(func(c class) []metav1.Condition { return c.Status.Conditions }),
			textColumn("Zones", "The zones that a pool can pick.", func(c class) string { return strings.Join(c.Spec.Variants().ZoneNames(), ",") }),
			textColumn("Fallbacks", "The fallbacks that a pool can pick.", func(c class) string { return strings.Join(c.Spec.Variants().FallbackNames(), ",") }),
			textColumn("Sizes", "The sizes that a pool can pick.", func(c class) string { return strings.Join(c.Spec.Variants().SizeNames(), ",") }).wide(),
			versionColumn[class]().wide(),
			textColumn("Type", "The cloud's name for the size.", func(c class) string { return c.Spec.Provider.Summary().InstanceType }).wide(),
			textColumn("Account", "The CloudAccount.", func(c class) string { return c.Spec.Account }).wide(),
		},
		fields:        map[string]func(class) string{"spec.account": func(c class) string { return c.Spec.Account }},
		validate:      validation.ValidateMachineClass,
		prepareUpdate: supersede[class],
		warnOnUpdate:  withDeadline(warnOfClassDrift),
	}
}

// initialVersion returns the Kubernetes version of a new spec that gives none: its class's, or else the cluster's.
func (r *Registry) initialVersion(ctx context.Context, spec *v1beta1.MachineSpec) (string, error) {
	if spec.ClassName != "" {
		class, err := Find[*v1beta1.MachineClass](ctx, r, "", spec.ClassName)
		if version := resolve.ClassVersion(spec, class); version != "" || err != nil {
			return version, err
		}
	}
	version, err := r.options.HostVersion(ctx)
	if err != nil {
		return "", apierrors.NewServiceUnavailable("reading the cluster's version: " + err.Error())
	}
	return version, nil
}

// checkClassVersion rejects a class's new version if no Machine could be created with it. old is nil on create.
func (r *Registry) checkClassVersion(ctx context.Context, object, old runtime.Object) field.ErrorList {
	class, isClass := object.(*v1beta1.MachineClass)
	if was, updates := old.(*v1beta1.MachineClass); !isClass || (updates && was.Spec.KubernetesVersion == class.Spec.KubernetesVersion) {
		return nil
	}
	warnings, errs := CheckKubeletVersion(ctx, r, &v1beta1.MachineSpec{KubernetesVersion: class.Spec.KubernetesVersion}, specPath)
	for _, text := range warnings {
		warning.AddWarning(ctx, "", text)
	}
	return errs
}
