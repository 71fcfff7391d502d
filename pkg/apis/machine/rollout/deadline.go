package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// DriftFrom returns the entry of status.drift that a Machine has for a BootImage, class or profile, and says what has
// changed. It returns nil if the Machine does not name the object, or has not drifted from it.
//
// The deadline follows from the object, the Machine's immutable fields and its status, none of which a tenant can write.
func DriftFrom(m *v1beta1.Machine, object resolve.Versioned, accountRegion string, now time.Time) (*v1beta1.Drift, string) {
	change := changeIn(m, object, accountRegion)
	if change == "" {
		return nil, ""
	}
	versions := resolve.VersionsOf(object)
	drift := &v1beta1.Drift{Reason: versions.Reason, Name: object.GetName(), Since: m.CreationTimestamp}
	known := slices.IndexFunc(m.Status.Drift, func(d v1beta1.Drift) bool { return d.Reason == drift.Reason })
	switch edited := versions.Status.EditedAt; {
	case known >= 0:
		drift.Since = m.Status.Drift[known].Since
	case edited == nil:
		drift.Since = metav1.NewTime(now).Rfc3339Copy()
	case m.CreationTimestamp.Before(edited):
		drift.Since = *edited
	default:
		// Asking for the last good version gains a Machine no time.
		if earlier, found := resolve.LastGood(object, m.CreationTimestamp.Time); found && versions.Status.SupersededAt != nil && changeIn(m, earlier, accountRegion) == "" {
			drift.Since = *versions.Status.SupersededAt
		}
	}
	drift.ReplaceBy = versions.ReplaceBy(drift.Since)
	return drift, fmt.Sprintf("%s %s %s", versions.Kind, drift.Name, change)
}

func changeIn(m *v1beta1.Machine, object resolve.Versioned, accountRegion string) string {
	switch object := object.(type) {
	case *v1beta1.BootImage:
		if m.Spec.OS.BootImage != object.Name {
			return ""
		}
		if current := ImageDrift(m, object, accountRegion); current != "" {
			return "now has the image " + current
		}
	case *v1beta1.MachineClass:
		if m.Spec.ClassName != object.Name {
			return ""
		}
		if changed := ClassDrift(m, object); len(changed) > 0 {
			return "has changed in " + strings.Join(changed, ", ")
		}
	case *v1beta1.OperatingSystemProfile:
		if m.Spec.OS.ProfileName() == object.Name && ProfileDrift(m, object) {
			return "has changed"
		}
	}
	return ""
}

// FirstDeadline returns the entry of a Machine's status.drift with the earliest deadline, or nil if none has one.
func FirstDeadline(m *v1beta1.Machine) *v1beta1.Drift {
	var first *v1beta1.Drift
	for i, drift := range m.Status.Drift {
		if drift.ReplaceBy != nil && (first == nil || drift.ReplaceBy.Before(first.ReplaceBy)) {
			first = &m.Status.Drift[i]
		}
	}
	return first
}

// EnforcedAt returns from when a drift that has a deadline overrules the settings of the Machine's pool. Replacing a
// pool takes time, so the last tenth is kept for that.
func EnforcedAt(drift *v1beta1.Drift) time.Time {
	return drift.ReplaceBy.Add(-drift.ReplaceBy.Sub(drift.Since.Time) / 10)
}
