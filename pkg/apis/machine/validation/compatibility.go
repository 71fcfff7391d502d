package validation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// builtForPower are the built-in profiles whose systems exist for ppc64le.
var builtForPower = []string{v1beta1.ProfileUbuntu, v1beta1.ProfileDebian, v1beta1.ProfileRHEL, v1beta1.ProfileRockyLinux}

// Incompatibility says why a profile cannot work with a provider and OS settings, or returns "".
func Incompatibility(profile *v1beta1.OperatingSystemProfileSpec, provider string, os *v1beta1.OSSpec) string {
	base, flatcar := profile.Extends, profile.Extends == v1beta1.ProfileFlatcar
	capabilities := v1beta1.CapabilitiesOf(provider)
	architecture := cmp.Or(capabilities.Architecture, os.Architecture, v1beta1.DefaultArchitecture)
	switch {
	case base != "" && architecture == "ppc64le" && !slices.Contains(builtForPower, base):
		return fmt.Sprintf("%s is not built for ppc64le", base)
	case base == v1beta1.ProfileAmazonLinux2 && !capabilities.AmazonLinux:
		return fmt.Sprintf("amzn2 runs on aws, not on %s", provider)
	case profile.UsesIgnition() && capabilities.NoIgnition:
		return fmt.Sprintf("the profile needs Ignition, which cannot read the user data that %s passes", provider)
	case flatcar && os.Updates == v1beta1.UpdatesOnFirstBoot:
		return "flatcar has no packages to upgrade, so updates cannot be OnFirstBoot"
	case !flatcar && os.Updates == v1beta1.UpdatesAutomatic:
		return "only flatcar updates itself, so updates cannot be Automatic"
	default:
		return ""
	}
}
