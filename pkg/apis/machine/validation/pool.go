package validation

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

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
	c.add(validateTemplateSelector(pool.Selector, &pool.Template, path)...)
	c.forbid(pool.Template.Spec.Role == v1beta1.RoleControlPlane, path.Child("template", "spec", "role"), "only the ControlPlaneMachineSet creates control-plane Machines")
	c.add(validateTemplate(&pool.Template, pool.Zones, pool.Fallbacks, namespace, path)...)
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

// validateTemplate checks the fields template, zones and fallbacks below path.
func validateTemplate(template *v1beta1.MachineTemplate, zones []v1beta1.Zone, fallbacks []v1beta1.Fallback, namespace string, path *field.Path) field.ErrorList {
	var c checker
	metadata := path.Child("template", "metadata")
	c.add(metavalidation.ValidateLabels(template.Metadata.Labels, metadata.Child("labels"))...)
	c.add(apivalidation.ValidateAnnotations(template.Metadata.Annotations, metadata.Child("annotations"))...)

	spec, at := &template.Spec, path.Child("template", "spec")
	c.machineSettings(at, spec, namespace)
	const perMachine = "belongs to one Machine, and cannot be in a template"
	c.forbid(spec.Zone != "", at.Child("zone"), perMachine)
	c.forbid(spec.Fallback != "", at.Child("fallback"), perMachine)
	c.forbid(spec.Key != "", at.Child("key"), perMachine)
	c.forbid(spec.InstanceName != "", at.Child("instanceName"), perMachine)
	c.forbid(spec.ProviderID != "", at.Child("providerID"), perMachine)

	if spec.ClassName != "" {
		c.add(ValidateClassOnly(spec, at)...)
		c.variants(path, zones, fallbacks, "")
		return c.errs
	}
	c.inlineInstance(at, path, spec, zones, fallbacks)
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

// inlineInstance checks account, provider and os below at, with the zones and fallbacks below path.
func (c *checker) inlineInstance(at, path *field.Path, spec *v1beta1.MachineSpec, zones []v1beta1.Zone, fallbacks []v1beta1.Fallback) {
	c.instanceSource(at, spec.Account, &spec.OS)
	members := spec.Provider.Members()
	if len(members) != 1 {
		c.add(validateProvider(&spec.Provider, false, at.Child("provider"))...)
		return
	}
	if spec.OS.BootImage != "" && !spec.Provider.Capabilities().ImageOptional {
		c.noOwnImage(at.Child("os", "bootImage"), path, &spec.Provider, zones, fallbacks)
	}
	c.variants(path, zones, fallbacks, members[0])
	if len(zones) <= maxZones && len(fallbacks) <= maxFallbacks {
		c.mergedProviders(at.Child("provider"), path, spec, zones, fallbacks)
	}
}

// noOwnImage rejects the images that a BootImage would overrule.
func (c *checker) noOwnImage(bootImage, path *field.Path, provider *v1beta1.ProviderSpec, zones []v1beta1.Zone, fallbacks []v1beta1.Fallback) {
	if provider.Summary().Image != "" {
		c.forbid(true, bootImage, "give either this or the provider's own image")
		return
	}
	check := func(at *field.Path, overrides v1beta1.ProviderOverrides) {
		c.forbid(new(provider.With(overrides)).Summary().Image != "", at.Child("provider"), "names an image, which "+bootImage.String()+" would overrule")
	}
	for i, zone := range zones[:min(len(zones), maxZones)] {
		check(path.Child("zones").Index(i), zone.Provider)
	}
	for i, fallback := range fallbacks[:min(len(fallbacks), maxFallbacks)] {
		check(path.Child("fallbacks").Index(i), fallback.Provider)
	}
}

// variants checks the names of zones and fallbacks, and that they override no member but the given one.
func (c *checker) variants(path *field.Path, zones []v1beta1.Zone, fallbacks []v1beta1.Fallback, member string) {
	detail := "may override only " + member
	if member == "" {
		detail = "comes from the class: with className, give only the name"
	}
	variant := func(path *field.Path, name string, overrides *v1beta1.ProviderOverrides, seen map[string]bool) {
		c.required(path.Child("name"), name)
		c.messages(path.Child("name"), name, content.IsLabelValue(name))
		c.distinct(path.Child("name"), name, seen)
		for _, overridden := range overrides.Members() {
			c.forbid(overridden != member, path.Child("provider", overridden), detail)
		}
	}
	c.maxItems(path.Child("zones"), len(zones), maxZones)
	c.maxItems(path.Child("fallbacks"), len(fallbacks), maxFallbacks)
	zoneNames, fallbackNames := map[string]bool{}, map[string]bool{}
	for i := range zones {
		variant(path.Child("zones").Index(i), zones[i].Name, &zones[i].Provider, zoneNames)
	}
	for i := range fallbacks {
		variant(path.Child("fallbacks").Index(i), fallbacks[i].Name, &fallbacks[i].Provider, fallbackNames)
	}
}

// mergedProviders checks each provider that a Machine can get. The template alone may be incomplete if
// every zone completes it. An error is reported once, at the overrides that brought it about.
func (c *checker) mergedProviders(providerPath, path *field.Path, spec *v1beta1.MachineSpec, zones []v1beta1.Zone, fallbacks []v1beta1.Fallback) {
	validate := func(provider v1beta1.ProviderSpec) field.ErrorList {
		return validateProvider(&provider, spec.OS.BootImage == "", providerPath)
	}
	report := func(err field.Error, at *field.Path) {
		err.Field = at.String() + strings.TrimPrefix(err.Field, providerPath.String())
		if !containsError(c.errs, &err) {
			c.add(&err)
		}
	}
	if len(zones) == 0 {
		zones = []v1beta1.Zone{{}}
	}
	templateErrs := validate(spec.Provider)
	for i, zone := range zones {
		inZone := spec.Provider.With(zone.Provider)
		zoneErrs := validate(inZone)
		for _, err := range zoneErrs {
			if containsError(templateErrs, err) {
				report(*err, providerPath)
			} else {
				report(*err, path.Child("zones").Index(i).Child("provider"))
			}
		}
		for j, fallback := range fallbacks {
			for _, err := range validate(inZone.With(fallback.Provider)) {
				if !containsError(zoneErrs, err) {
					report(*err, path.Child("fallbacks").Index(j).Child("provider"))
				}
			}
		}
	}
}

func containsError(errs field.ErrorList, err *field.Error) bool {
	return slices.ContainsFunc(errs, func(other *field.Error) bool { return other.Field == err.Field && other.Error() == err.Error() })
}
