package resolve

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Image returns a copy of spec, whose class is resolved, with the image that a BootImage has for it.
// accountRegion counts where the provider names no region. Its error is a *field.Error.
func Image(spec *v1beta1.MachineSpec, image *v1beta1.BootImage, accountRegion string) (*v1beta1.MachineSpec, error) {
	resolved := spec.DeepCopy()
	path, provider := field.NewPath("spec", "os", "bootImage"), spec.Provider.Name()
	config, ok := resolved.Provider.Config().(v1beta1.ImageConfig)
	if !ok {
		return nil, field.Invalid(path, image.Name, fmt.Sprintf("the provider %q does not boot from an image", provider))
	}
	region := cmp.Or(spec.Provider.Summary().Region, accountRegion)
	found := image.ImageFor(provider, region, spec.OS.Architecture)
	if found == "" {
		return nil, field.Invalid(path, image.Name, fmt.Sprintf("the BootImage has no entry for provider %q, region %q and architecture %q",
			provider, region, cmp.Or(spec.OS.Architecture, v1beta1.DefaultArchitecture)))
	}
	config.SetImage(found)
	return resolved, nil
}
