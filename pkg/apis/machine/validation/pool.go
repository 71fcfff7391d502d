package validation

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const maxHostnameTemplate = 100

var hostnameTemplate = newTextFormat(`([a-z]|\{(namespace|pool|zone|size)\})([a-z0-9-]|\{(namespace|pool|zone|size)\})*`,
	"lower-case letters, digits, hyphens, {namespace}, {pool}, {zone} and {size}, starting with a letter or one of those names")

// ValidateMachineSet checks a MachineSet whose server-set fields are filled in.
func ValidateMachineSet(set *v1beta1.MachineSet) field.ErrorList {
	return validatePoolSpec(&set.Spec.PoolSpec, set.Namespace, specPath)
}

// ValidateMachineSetUpdate checks what may not change in a MachineSet.
func ValidateMachineSetUpdate(set, old *v1beta1.MachineSet) field.ErrorList {
	return validatePoolSpecUpdate(&set.Spec.PoolSpec, &old.Spec.PoolSpec, specPath)
}

func validatePoolSpec(pool *v1beta1.PoolSpec, namespace string, path *field.Path) field.ErrorList {
	var c checker
	if replicas := pool.Replicas; replicas != nil {
		c.between(path.Child("replicas"), *replicas, 0, MaxReplicas)
	}
	c.add(apivalidation.ValidateNonnegativeField(int64(pool.MinReadySeconds), path.Child("minReadySeconds"))...)
	c.add(oneOf(path.Child("deletePolicy"), pool.DeletePolicy, v1beta1.DeleteRandom, v1beta1.DeleteOldest, v1beta1.DeleteNewest)...)
	hostnameTemplate.check(&c, path.Child("hostnameTemplate"), pool.HostnameTemplate)
	c.check(len(pool.HostnameTemplate) <= maxHostnameTemplate, path.Child("hostnameTemplate"), field.OmitValueType{}, fmt.Sprintf("must have at most %d characters", maxHostnameTemplate))
	c.add(validateTemplateSelector(pool.Selector, &pool.Template, path)...)
	c.forbid(pool.Template.Spec.Role == v1beta1.RoleControlPlane, path.Child("template", "spec", "role"), "only the ControlPlaneMachineSet creates control-plane Machines")
	c.add(validateTemplate(&pool.Template, pool.Variants(), namespace, path)...)
	return c.errs
}

func validatePoolSpecUpdate(pool, old *v1beta1.PoolSpec, path *field.Path) field.ErrorList {
	var c checker
	c.check(meaning.Equal(pool.Selector, old.Selector), path.Child("selector"), pool.Selector, apivalidation.FieldImmutableErrorMsg)
	return c.errs
}

// validateTemplateSelector checks the field selector, below path, against the field template.
func validateTemplateSelector(selector *metav1.LabelSelector, template *v1beta1.MachineTemplate, path *field.Path) field.ErrorList {
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return field.ErrorList{field.Required(path.Child("selector"), "an empty selector would claim every Machine in the namespace")}
	}
	var c checker
	c.labelSelector(path.Child("selector"), selector)
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
		c.check(parsed.Matches(labels.Set(template.Metadata.Labels)), path.Child("template", "metadata", "labels"),
			template.Metadata.Labels, fmt.Sprintf("must match %s, which is %s", path.Child("selector"), parsed))
	}
	return c.errs
}

// validateTemplate checks the fields template, zones, sizes and fallbacks below path.
func validateTemplate(template *v1beta1.MachineTemplate, variants v1beta1.Variants, namespace string, path *field.Path) field.ErrorList {
	var c checker
	metadata := path.Child("template", "metadata")
	c.add(metavalidation.ValidateLabels(template.Metadata.Labels, metadata.Child("labels"))...)
	c.add(apivalidation.ValidateAnnotations(template.Metadata.Annotations, metadata.Child("annotations"))...)

	spec, at := &template.Spec, path.Child("template", "spec")
	c.machineSettings(at, spec, namespace)
	const perMachine = "belongs to one Machine, and cannot be in a template"
	c.forbid(spec.Zone != "", at.Child("zone"), perMachine)
	c.forbid(spec.Size != "", at.Child("size"), perMachine)
	c.forbid(spec.Fallback != "", at.Child("fallback"), perMachine)
	c.forbid(spec.Key != "", at.Child("key"), perMachine)
	c.forbid(spec.InstanceName != "", at.Child("instanceName"), perMachine)
	c.forbid(spec.ProviderID != "", at.Child("providerID"), perMachine)

	if spec.ClassName != "" {
		c.add(ValidateClassOnly(spec, at)...)
		c.variants(path, variants, "")
		return c.errs
	}
	c.inlineInstance(at, path, spec, variants)
	return c.errs
}

// ValidateClassOnly checks that a spec with a className leaves out what the class supplies.
func ValidateClassOnly(spec *v1beta1.MachineSpec, path *field.Path) field.ErrorList {
	var c checker
	const detail = "comes from the class: give either className, or account, provider and os"
	c.forbid(spec.Account != "", path.Child("account"), detail)
	c.forbid(len(spec.Provider.Members()) > 0, path.Child("provider"), detail)
	c.forbid(!equality.Semantic.DeepEqual(spec.OS, v1beta1.OSSpec{}), path.Child("os"), detail)
	return c.errs
}
