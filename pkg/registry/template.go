package registry

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	specPath     = field.NewPath("spec")
	templatePath = specPath.Child("template", "spec")
)

// Template is the part of an object that describes Machines.
type Template struct {
	// Spec points into the object, at Path.
	Spec *v1beta1.MachineSpec
	Path *field.Path
	// Variants are the object's spec.zones, spec.sizes and spec.fallbacks.
	v1beta1.Variants
	// Selector and Labels are a set's or deployment's spec.selector, and the labels of its Machines.
	Selector *metav1.LabelSelector
	Labels   map[string]string
}

// SameInstance says whether two templates differ at most in the settings that change in place.
func (t *Template) SameInstance(other *Template) bool {
	fixed := func(t *Template) v1beta1.PoolSpec {
		spec := *t.Spec
		spec.Node, spec.Deletion, spec.LifecycleHooks = v1beta1.NodeSettings{}, v1beta1.DeletionSettings{}, v1beta1.LifecycleHooks{}
		spec.ProviderID = ""
		return v1beta1.PoolSpec{Template: v1beta1.MachineTemplate{Spec: spec}, Zones: t.Zones, Sizes: t.Sizes, Fallbacks: t.Fallbacks}
	}
	return meaning.Equal(fixed(t), fixed(other))
}

// TemplateCheck judges a valid spec against other objects, which it reads with Get or Find. The spec
// has its class's account, provider and os filled in, and must not be changed.
type TemplateCheck func(ctx context.Context, r *Registry, spec *v1beta1.MachineSpec, path *field.Path) (warnings []string, errs field.ErrorList)

// checkTemplate checks a template against the objects that it names. One that is missing earns only a
// warning, since manifests are applied in any order.
func (r *Registry) checkTemplate(ctx context.Context, object Object, template *Template) field.ErrorList {
	if template == nil {
		return nil
	}
	spec, path := template.Spec, template.Path
	warnOfBareZones(ctx, template)
	if spec.ClassName != "" && spec.Account == "" {
		class, err := Find[*v1beta1.MachineClass](ctx, r, "", spec.ClassName)
		if err != nil {
			return field.ErrorList{field.InternalError(path.Child("className"), err)}
		}
		if class == nil {
			warnMissing(ctx, path.Child("className"), "MachineClass", spec.ClassName)
			return nil
		}
		warnUnknownVariants(ctx, template, class)
		if imposed := resolve.ClassVersion(spec, class); imposed != "" && imposed != spec.KubernetesVersion {
			warning.AddWarning(ctx, "", fmt.Sprintf("%s: Machines get %s, the version of the MachineClass %s", path.Child("kubernetesVersion"), imposed, class.Name))
		}
		if spec, err = resolve.Class(spec, class, object.GetNamespace()); err != nil {
			return field.ErrorList{field.InternalError(path.Child("className"), err)}
		}
	}
	errs := r.checkAccount(ctx, spec.Account, &spec.Provider, path.Child("account"), path.Child("provider"))
	for i, zone := range template.Zones {
		if at := specPath.Child("zones").Index(i).Child("account"); zone.Account != "" {
			errs = append(errs, r.checkAccount(ctx, zone.Account, &spec.Provider, at, at)...)
		}
	}
	for _, check := range r.options.TemplateChecks {
		warnings, found := check(ctx, r, spec, path)
		for _, text := range warnings {
			warning.AddWarning(ctx, "", text)
		}
		// A Machine whose instance exists must be restorable, whatever has changed since it was created.
		if spec.ProviderID == "" {
			errs = append(errs, found...)
		}
	}
	return errs
}

// checkAccount reports an account that is missing at one path, and one of another provider at the other.
func (r *Registry) checkAccount(ctx context.Context, name string, provider *v1beta1.ProviderSpec, accountPath, providerPath *field.Path) field.ErrorList {
	account, err := Find[*v1beta1.CloudAccount](ctx, r, "", name)
	switch {
	case err != nil:
		return field.ErrorList{field.InternalError(accountPath, err)}
	case account == nil:
		warnMissing(ctx, accountPath, "CloudAccount", name)
	case account.Spec.Provider != provider.Name():
		return field.ErrorList{field.Invalid(providerPath, provider.Name(),
			fmt.Sprintf("must be %s, the provider of the CloudAccount %s", account.Spec.Provider, account.Name))}
	}
	return nil
}

func warnOfBareZones(ctx context.Context, template *Template) {
	for i, zone := range template.Zones {
		if template.Spec.ClassName == "" && template.Spec.Provider.Summary().Zone != zone.Name && resolve.OnlyAName(template.Zones, zone.Name) {
			warning.AddWarning(ctx, "", fmt.Sprintf("%s: the zone %q overrides nothing, so its Machines are placed like any others, and their Nodes are not labelled with it",
				specPath.Child("zones").Index(i), zone.Name))
		}
	}
}

func warnUnknownVariants(ctx context.Context, template *Template, class *v1beta1.MachineClass) {
	warn := func(what string, named, known []string) {
		for i, name := range named {
			if !slices.Contains(known, name) {
				warnMissing(ctx, specPath.Child(what+"s").Index(i), "class's "+what, name)
			}
		}
	}
	offered := class.Spec.Variants()
	warn("zone", template.ZoneNames(), offered.ZoneNames())
	warn("size", template.SizeNames(), offered.SizeNames())
	warn("fallback", template.FallbackNames(), offered.FallbackNames())
}

func warnMissing(ctx context.Context, path *field.Path, what, name string) {
	warning.AddWarning(ctx, "", fmt.Sprintf("%s: the %s %q does not exist, and no instance is created with it until it does", path, what, name))
}
