package rollout

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ClassDrift returns the fields in which a Machine created now from a class would differ from m, apart
// from an image that a BootImage supplies.
func ClassDrift(m *v1beta1.Machine, class *v1beta1.MachineClass) []string {
	now, err := resolve.Class(&m.Spec, class, m.Namespace)
	if err != nil {
		return []string{"zones, sizes or fallbacks"}
	}
	changed := Deviations(&m.Spec, now)
	if class.Spec.Dedicated && !slices.ContainsFunc(m.Spec.Node.Taints, func(taint corev1.Taint) bool { return taint.Key == v1beta1.DedicatedTaint }) {
		changed = append(changed, "dedicated")
	}
	return changed
}

// ImageDrift returns the image that a Machine would get now, if that is not the one it has. Losing
// the entry is no drift, because no replacement could be created.
func ImageDrift(m *v1beta1.Machine, image *v1beta1.BootImage, accountRegion string) string {
	now, err := resolve.Image(&m.Spec, image, accountRegion)
	if err != nil || meaning.Equal(now.Provider, m.Spec.Provider) {
		return ""
	}
	return now.Provider.Summary().Image
}

// Expiry is when a Machine reaches maxAge. It comes up to a tenth early, by a share that the Machine's key fixes.
func Expiry(m *v1beta1.Machine, maxAge time.Duration) time.Time {
	sum := sha256.Sum256([]byte(m.Spec.Key))
	share := float64(binary.BigEndian.Uint32(sum[:])) / math.MaxUint32
	return m.CreationTimestamp.Add(maxAge - time.Duration(share*float64(maxAge)/10))
}

// ProfileHash is the status.profileHash of a Machine that is made with a profile now. Built-in profiles have
// none, so that a new release is never drift.
func ProfileHash(profile *v1beta1.OperatingSystemProfile) string {
	return (&v1beta1.OperatingSystemProfile{ObjectMeta: profile.ObjectMeta, Spec: meaning.Normal(profile.Spec)}).Hash()
}

// ProfileDrift reports whether a Machine was made with other content than its profile has now. The Machine may
// have either version of the hash.
func ProfileDrift(m *v1beta1.Machine, profile *v1beta1.OperatingSystemProfile) bool {
	made := m.Status.ProfileHash
	return made != "" && !profile.IsBuiltIn() && made != profile.Hash() && made != ProfileHash(profile)
}
