package registry

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Defaults are stored here, after admission has judged what was submitted, and never on a read. So no field
// manager owns one, and a template stays spelled like the sets and Machines that were copied from it. A
// controller-manager that compares spellings would otherwise replace them all.

// storeDefaults writes the defaults into an object, unless it is a copy of a template or a class and has theirs.
func (k *kind[T]) storeDefaults(object T) {
	copied := ownedByPool(object) && k.templateOf(object) != nil
	if m, ok := any(object).(*v1beta1.Machine); ok {
		copied = copied || m.Spec.ClassName != "" || m.Labels[v1beta1.ControlPlaneSetLabel] != ""
	}
	if !copied {
		v1beta1.SetDefaults(part(object, "Spec").Addr().Interface())
	}
}

// keepDefaults is storeDefaults for an update. An object that was stored without defaults gets them only with
// a change that replaces its machines anyway.
func (k *kind[T]) keepDefaults(object, old T) {
	if template := k.templateOf(object); template != nil {
		dropStaleOSDefaults(template.Spec, k.templateOf(old).Spec)
	}
	switch object := any(object).(type) {
	case *v1beta1.MachineClass:
		was := any(old).(*v1beta1.MachineClass)
		spec := v1beta1.MachineSpec{OS: object.Spec.OS}
		dropStaleOSDefaults(&spec, &v1beta1.MachineSpec{OS: was.Spec.OS})
		object.Spec.OS = spec.OS
	case *v1beta1.MachineDeployment:
		dropStaleBudgets(&object.Spec.Strategy, &any(old).(*v1beta1.MachineDeployment).Spec.Strategy)
	}
	if now, was := k.instanceOf(object), k.instanceOf(old); now == nil || hasDefaults(was) || !meaning.Equal(now, was) {
		k.storeDefaults(object)
	}
}

// instanceOf returns what an object says of instances, or nil.
func (k *kind[T]) instanceOf(object T) *v1beta1.MachineSpec {
	if class, ok := any(object).(*v1beta1.MachineClass); ok {
		return &v1beta1.MachineSpec{Role: v1beta1.RoleWorker, Account: class.Spec.Account, Provider: class.Spec.Provider, OS: class.Spec.OS}
	}
	if template := k.templateOf(object); template != nil {
		spec := template.Spec
		return &v1beta1.MachineSpec{Role: spec.Role, ClassName: spec.ClassName, Account: spec.Account, Provider: spec.Provider, OS: spec.OS, KubernetesVersion: spec.KubernetesVersion}
	}
	return nil
}

func hasDefaults(spec *v1beta1.MachineSpec) bool {
	defaulted := spec.DeepCopy()
	v1beta1.SetDefaults(defaulted)
	return equality.Semantic.DeepEqual(spec, defaulted)
}

// dropStaleOSDefaults lets a manifest move to a class or to its own user data. Applying it leaves the stored
// defaults in place, and they are not allowed beside either.
func dropStaleOSDefaults(spec, old *v1beta1.MachineSpec) {
	if (spec.ClassName != "" && old.ClassName == "") || (spec.OS.UserDataSecretRef != nil && old.OS.UserDataSecretRef == nil) {
		bare := v1beta1.MachineSpec{OS: spec.OS}
		v1beta1.ClearDefaults(&bare)
		spec.OS = bare.OS
	}
}

// dropStaleBudgets does the same for a move to the strategy OnDelete.
func dropStaleBudgets(strategy, old *v1beta1.DeploymentStrategy) {
	if strategy.Type == v1beta1.DeploymentOnDelete && old.Type != v1beta1.DeploymentOnDelete {
		strategy.RollingUpdate = meaning.Normal(*strategy).RollingUpdate
	}
}
