package validation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// inlineInstance checks account, provider and os below at, with the zones, sizes and fallbacks below path.
func (c *checker) inlineInstance(at, path *field.Path, spec *v1beta1.MachineSpec, variants v1beta1.Variants) {
	c.instanceSource(at, spec.Account, &spec.OS)
	members := spec.Provider.Members()
	if len(members) != 1 {
		c.add(validateProvider(&spec.Provider, false, at.Child("provider"))...)
		return
	}
	if withinLimits := c.variants(path, variants, members[0]); !withinLimits {
		return
	}
	if spec.OS.BootImage != "" && !spec.Provider.Capabilities().ImageOptional {
		c.noOwnImage(at.Child("os", "bootImage"), &spec.Provider, layersOf(path, variants))
	}
	c.mergedProviders(at.Child("provider"), spec, layersOf(path, variants))
}

// variant is a zone, a size or a fallback.
type variant struct {
	path      *field.Path
	name      string
	overrides v1beta1.ProviderOverrides
}

// layers are the zones, the sizes and the fallbacks, which is the order in which they apply.
type layers [3][]variant

func layersOf(path *field.Path, v v1beta1.Variants) (all layers) {
	for i, zone := range v.Zones {
		all[0] = append(all[0], variant{path.Child("zones").Index(i), zone.Name, zone.Provider})
	}
	for i, size := range v.Sizes {
		all[1] = append(all[1], variant{path.Child("sizes").Index(i), size.Name, size.Provider})
	}
	for i, fallback := range v.Fallbacks {
		all[2] = append(all[2], variant{path.Child("fallbacks").Index(i), fallback.Name, fallback.Provider})
	}
	return all
}

// noOwnImage rejects the images that a BootImage would overrule.
func (c *checker) noOwnImage(bootImage *field.Path, provider *v1beta1.ProviderSpec, all layers) {
	if provider.Summary().Image != "" {
		c.forbid(true, bootImage, "give either this or the provider's own image")
		return
	}
	for _, v := range slices.Concat(all[:]...) {
		c.forbid(new(provider.With(v.overrides)).Summary().Image != "", v.path.Child("provider"), "names an image, which "+bootImage.String()+" would overrule")
	}
}

// variants checks their number, names and prices, and that they override no member but the given one.
func (c *checker) variants(path *field.Path, variants v1beta1.Variants, member string) (withinLimits bool) {
	before := len(c.errs)
	c.maxItems(path.Child("zones"), len(variants.Zones), maxZones)
	c.maxItems(path.Child("sizes"), len(variants.Sizes), MaxSizes)
	c.maxItems(path.Child("fallbacks"), len(variants.Fallbacks), maxFallbacks)
	if count := max(1, len(variants.Zones)) * len(variants.Sizes) * (1 + len(variants.Fallbacks)); len(c.errs) == before {
		c.forbid(count > maxPlacements, path.Child("sizes"), fmt.Sprintf("with the zones and fallbacks they make %d combinations, and the limit is %d", count, maxPlacements))
	}
	if len(c.errs) > before {
		return false
	}
	const fromClass = "comes from the class: with className, give only the name"
	detail := "may override only " + member
	if member == "" {
		detail = fromClass
	}
	for _, layer := range layersOf(path, variants) {
		seen := map[string]bool{}
		for _, v := range layer {
			c.required(v.path.Child("name"), v.name)
			c.messages(v.path.Child("name"), v.name, content.IsLabelValue(v.name))
			c.distinct(v.path.Child("name"), v.name, seen)
			for _, overridden := range v.overrides.Members() {
				c.forbid(overridden != member, v.path.Child("provider", overridden), detail)
			}
		}
	}
	for i, zone := range variants.Zones {
		at := path.Child("zones").Index(i).Child("account")
		c.forbid(member == "" && zone.Account != "", at, fromClass)
		c.objectName(at, zone.Account)
	}
	for i, size := range variants.Sizes {
		at := path.Child("sizes").Index(i).Child("price")
		c.forbid(member == "" && size.Price != "", at, fromClass)
		c.price(at, size.Price)
	}
	return true
}

// price checks an optional one.
func (c *checker) price(path *field.Path, text string) {
	c.check(text == "" || price.Valid(text), path, text, `must be a decimal number without a currency, such as "0.2344"`)
}

// mergedProviders checks each provider that a Machine can get. The template alone may be incomplete if every zone
// or size completes it. An error is reported once, at the overrides that brought it about.
func (c *checker) mergedProviders(providerPath *field.Path, spec *v1beta1.MachineSpec, all layers) {
	reported := map[string]bool{}
	var descend func(provider v1beta1.ProviderSpec, at *field.Path, inherited map[string]*field.Path, rest [][]variant)
	descend = func(provider v1beta1.ProviderSpec, at *field.Path, inherited map[string]*field.Path, rest [][]variant) {
		for len(rest) > 0 && len(rest[0]) == 0 {
			rest = rest[1:]
		}
		origins := map[string]*field.Path{}
		for _, err := range append(validateProvider(&provider, spec.OS.BootImage == "", providerPath), validateMountedDisks(&provider, spec.OS.Mounts, providerPath)...) {
			origin := cmp.Or(inherited[err.Error()], at)
			origins[err.Error()] = origin
			// Only fallbacks are left, and a Machine need not get one.
			if err.Field = origin.String() + strings.TrimPrefix(err.Field, providerPath.String()); len(rest) <= 1 && !reported[err.Error()] {
				reported[err.Error()] = true
				c.add(err)
			}
		}
		if len(rest) > 0 {
			for _, v := range rest[0] {
				descend(provider.With(v.overrides), v.path.Child("provider"), origins, rest[1:])
			}
		}
	}
	descend(spec.Provider, providerPath, nil, all[:])
}
