package validation

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const maxUnhealthyConditions = 64

// ValidateMachineHealthCheck checks a MachineHealthCheck.
func ValidateMachineHealthCheck(check *v1beta1.MachineHealthCheck) field.ErrorList {
	var c checker
	spec := &check.Spec
	if spec.Selector == nil {
		c.add(field.Required(specPath.Child("selector"), "{} selects every Machine in the namespace"))
	}
	c.labelSelector(specPath.Child("selector"), spec.Selector)

	c.maxItems(specPath.Child("unhealthyConditions"), len(spec.UnhealthyConditions), maxUnhealthyConditions)
	seen := map[string]bool{}
	for i, rule := range spec.UnhealthyConditions {
		at := specPath.Child("unhealthyConditions").Index(i)
		c.required(at.Child("type"), string(rule.Type))
		c.required(at.Child("status"), string(rule.Status))
		c.add(oneOf(at.Child("status"), rule.Status, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown)...)
		c.forbid(rule.Type == corev1.NodeReady && rule.Status == corev1.ConditionTrue, at.Child("status"), "would have every healthy Machine replaced, without end")
		c.positiveDuration(at.Child("timeout"), &rule.Timeout)
		c.distinct(at, string(rule.Type)+"="+string(rule.Status), seen)
	}
	if timeout := spec.NodeStartupTimeout; timeout != nil {
		c.check(timeout.Duration >= 0, specPath.Child("nodeStartupTimeout"), timeout.String(), "may not be negative")
	}
	c.countOrPercent(specPath.Child("maxUnhealthy"), spec.MaxUnhealthy)
	if spec.Reboot != nil {
		c.positiveDuration(specPath.Child("reboot", "timeout"), spec.Reboot.Timeout)
	}
	if preserve, at := spec.Preserve, specPath.Child("preserve"); preserve != nil {
		c.positiveDuration(at.Child("for"), &preserve.For)
		c.add(ValidatePreservation(preserve.For, at.Child("for"))...)
		if most := preserve.MaxMachines; most != nil {
			c.check(1 <= *most && *most <= 100, at.Child("maxMachines"), *most, "must be between 1 and 100")
		}
		c.forbid(spec.RemediationTemplate != nil, at, "with remediationTemplate, the check replaces no machine")
	}
	if template, at := spec.RemediationTemplate, specPath.Child("remediationTemplate"); template != nil {
		version, err := schema.ParseGroupVersion(template.APIVersion)
		c.check(err == nil && strings.Contains(version.Group, ".") && len(utilvalidation.IsDNS1123Subdomain(version.Group)) == 0 &&
			len(utilvalidation.IsDNS1123Label(version.Version)) == 0,
			at.Child("apiVersion"), template.APIVersion, "must be the group and version of a custom resource, such as repair.example.com/v1")
		c.check(strings.HasSuffix(template.Kind, "Template") && template.Kind != "Template", at.Child("kind"), template.Kind, "must end in Template")
		c.required(at.Child("name"), template.Name)
		c.objectName(at.Child("name"), template.Name)
	}
	return c.errs
}

// ValidatePreservation checks how long a machine is to be kept for inspection.
func ValidatePreservation(duration v1beta1.Duration, path *field.Path) field.ErrorList {
	var c checker
	c.check(duration.Duration >= 0 && duration.Duration <= v1beta1.MaxPreservation, path, duration.String(), "must be between 0s and 720h")
	return c.errs
}
