package convert

import (
	"cmp"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

// validate applies the API server's own rules, so that a rejection comes now and names the file.
func (o *object) validate() {
	created := o.created
	if o.account != nil && o.Account == "" {
		created = append([]Object{o.account.object()}, created...)
	}
	for _, object := range created {
		for _, err := range rejections(object.DeepCopyObject().(Object)) {
			// The value stays out of the message, since a URL may contain a password.
			o.root.fail("Remuda would reject %s of the converted %s: %s", err.Field, kindOf(object), strings.Join(nonEmpty(err.Type.String(), err.Detail), ": "))
		}
	}
}

// rejections fills in what the server would, and validates the result.
func rejections(object Object) fieldpath.ErrorList {
	if object.GetName() == "" {
		object.SetName(object.GetGenerateName() + "x")
	}
	errs := apivalidation.ValidateObjectMetaAccessor(object, object.GetNamespace() != "", apivalidation.NameIsDNSSubdomain, fieldpath.NewPath("metadata"))
	switch object := object.(type) {
	case *v1beta1.CloudAccount:
		return append(errs, validation.ValidateCloudAccount(object)...)
	case *v1beta1.IPPool:
		return append(errs, validation.ValidateIPPool(object)...)
	case *v1beta1.Machine:
		object.Spec.Key, object.Spec.InstanceName = strings.Repeat("x", 20), cmp.Or(object.Spec.InstanceName, "x")
		return append(errs, validation.ValidateMachine(object)...)
	case *v1beta1.MachineSet:
		return append(append(errs, validation.ValidateAutoscalerAnnotations(object.Annotations)...), validation.ValidateMachineSet(object)...)
	case *v1beta1.MachineDeployment:
		return append(append(errs, validation.ValidateAutoscalerAnnotations(object.Annotations)...), validation.ValidateMachineDeployment(object)...)
	case *v1beta1.ControlPlaneMachineSet:
		return append(errs, validation.ValidateControlPlaneMachineSet(object)...)
	case *v1beta1.MachineHealthCheck:
		return append(errs, validation.ValidateMachineHealthCheck(object)...)
	case *v1beta1.MachineAutoscaler:
		return append(errs, validation.ValidateMachineAutoscaler(object)...)
	case *v1beta1.ClusterAutoscaler:
		return append(errs, validation.ValidateClusterAutoscaler(object)...)
	}
	return errs
}
