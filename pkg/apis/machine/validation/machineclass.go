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
	c.inlineInstance(specPath, specPath, &supplied, spec.Zones, spec.Fallbacks)
	c.labelSelector(specPath.Child("allowedNamespaces"), spec.AllowedNamespaces)
	return c.errs
}
