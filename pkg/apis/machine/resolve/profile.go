package resolve

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Profile returns the profile that a name means, or nil if there is none. A built-in one needs no stored object.
// For an object that does not exist, stored returns nil or a NotFound error.
func Profile(name string, stored func(name string) (*v1beta1.OperatingSystemProfile, error)) (*v1beta1.OperatingSystemProfile, error) {
	if v1beta1.ReservedProfile(name) {
		return v1beta1.BuiltInProfile(name), nil
	}
	profile, err := stored(name)
	if apierrors.IsNotFound(err) || (err == nil && profile == nil) {
		return v1beta1.BuiltInProfile(name), nil
	}
	return profile, err
}
