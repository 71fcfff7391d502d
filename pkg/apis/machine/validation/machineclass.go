package validation

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateMachineClass checks a MachineClass.
func ValidateMachineClass(class *v1beta1.MachineClass) field.ErrorList {
	var c checker
	spec := &class.Spec
	supplied := v1beta1.MachineSpec{Account: spec.Account, Provider: spec.Provider, OS: spec.OS}
	c.inlineInstance(specPath, specPath, &supplied, spec.Variants())
	c.labelSelector(specPath.Child("allowedNamespaces"), spec.AllowedNamespaces)
	c.positiveDuration(specPath.Child("replaceWithin"), spec.ReplaceWithin)
	c.machineSettings(specPath, &v1beta1.MachineSpec{KubernetesVersion: spec.KubernetesVersion, Node: v1beta1.NodeSettings{}.With(spec.Node)}, "")
	for i, taint := range spec.Node.Taints {
		c.forbid(taint.Key == v1beta1.DedicatedTaint, specPath.Child("node", "taints").Index(i), "is set by spec.dedicated")
	}
	return c.errs
}
