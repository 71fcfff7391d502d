package validation

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateBootImage checks a BootImage.
func ValidateBootImage(image *v1beta1.BootImage) field.ErrorList {
	var c checker
	c.positiveDuration(specPath.Child("replaceWithin"), image.Spec.ReplaceWithin)
	images := specPath.Child("images")
	if len(image.Spec.Images) == 0 {
		c.add(field.Required(images, ""))
	}
	c.maxItems(images, len(image.Spec.Images), maxListItems)
	seen := map[string]bool{}
	for i, entry := range image.Spec.Images {
		path := images.Index(i)
		c.required(path.Child("provider"), entry.Provider)
		c.add(oneOf(path.Child("provider"), entry.Provider, builtInProviders()...)...)
		c.add(oneOf(path.Child("architecture"), entry.Architecture, "amd64", "arm64", "ppc64le")...)
		c.required(path.Child("image"), entry.Image)
		c.distinct(path, entry.Provider+"/"+entry.Region+"/"+cmp.Or(entry.Architecture, v1beta1.DefaultArchitecture), seen)
	}
	return c.errs
}
