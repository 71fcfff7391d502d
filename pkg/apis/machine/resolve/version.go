package resolve

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Versioned is a BootImage, a MachineClass or an OperatingSystemProfile.
type Versioned interface {
	metav1.Object
	runtime.Object
}

// Versions is what the three kinds have in common. It points into its object.
type Versions struct {
	// Reason is the drift that an edit causes, and Kind the object's kind.
	Reason v1beta1.DriftReason
	Kind   string
	Status *v1beta1.VersionStatus

	replaceWithin *v1beta1.Duration
	// current and lastGood are the parts of the two specs that machines are made of. lastGood may be nil.
	current, lastGood any
	// keep stores the spec of another object of the kind as the last good one, or none if that is nil.
	keep func(Versioned)
	// revert puts the last good spec in the spec's place.
	revert func()
}

// VersionsOf returns an object's versions.
func VersionsOf(object Versioned) Versions {
	switch o := object.(type) {
	case *v1beta1.BootImage:
		v := Versions{Reason: v1beta1.DriftBootImage, Kind: "BootImage", Status: &o.Status.Version, replaceWithin: o.Spec.ReplaceWithin}
		return withSpecs(v, &o.Spec, &o.Status.LastGood, func(from Versioned) *v1beta1.BootImageSpec { return from.(*v1beta1.BootImage).Spec.DeepCopy() },
			func(to, from *v1beta1.BootImageSpec) { to.ReplaceWithin = from.ReplaceWithin })
	case *v1beta1.MachineClass:
		v := Versions{Reason: v1beta1.DriftClass, Kind: "MachineClass", Status: &o.Status.Version, replaceWithin: o.Spec.ReplaceWithin}
		return withSpecs(v, &o.Spec, &o.Status.LastGood, func(from Versioned) *v1beta1.MachineClassSpec { return from.(*v1beta1.MachineClass).Spec.DeepCopy() },
			func(to, from *v1beta1.MachineClassSpec) {
				to.ReplaceWithin, to.AllowedNamespaces, to.Node = from.ReplaceWithin, from.AllowedNamespaces, from.Node
			})
	}
	type profile = v1beta1.OperatingSystemProfile
	o := object.(*profile)
	v := Versions{Reason: v1beta1.DriftProfile, Kind: "OperatingSystemProfile", Status: &o.Status.Version, replaceWithin: o.Spec.ReplaceWithin}
	return withSpecs(v, &o.Spec, &o.Status.LastGood, func(from Versioned) *v1beta1.OperatingSystemProfileSpec { return from.(*profile).Spec.DeepCopy() },
		func(to, from *v1beta1.OperatingSystemProfileSpec) { to.ReplaceWithin = from.ReplaceWithin })
}

// withSpecs completes v. copyPolicy copies the fields that belong to no version: an edit of them holds at once.
func withSpecs[S any](v Versions, spec *S, lastGood **S, specOf func(Versioned) *S, copyPolicy func(to, from *S)) Versions {
	bare := func(spec S) S {
		copyPolicy(&spec, new(S))
		return spec
	}
	v.current = bare(*spec)
	if *lastGood != nil {
		v.lastGood = bare(**lastGood)
	}
	v.keep = func(from Versioned) {
		if *lastGood = nil; from != nil {
			*lastGood = new(bare(*specOf(from)))
		}
	}
	v.revert = func() {
		copyPolicy(*lastGood, spec)
		*spec, *lastGood = **lastGood, nil
	}
	return v
}

// Supersede records an edit in an object's status, which is still that of old.
func Supersede(object, old Versioned, now time.Time) {
	v := VersionsOf(object)
	if meaning.Equal(v.current, VersionsOf(old).current) {
		return
	}
	next := v1beta1.VersionStatus{Number: v.Status.Number + 1, EditedAt: new(metav1.NewTime(now).Rfc3339Copy())}
	switch {
	case v.lastGood != nil && meaning.Equal(v.current, v.lastGood):
		next.State = v1beta1.VersionGood
		v.keep(nil)
	case v.Status.State == v1beta1.VersionGood:
		next.State, next.SupersededAt = v1beta1.VersionOnTrial, next.EditedAt
		v.keep(old)
	case v.lastGood != nil:
		next.State, next.SupersededAt = v1beta1.VersionOnTrial, v.Status.SupersededAt
	}
	*v.Status = next
}

// ReplaceBy returns the deadline of a Machine that has drifted since some time, or nil if there is none.
func (v Versions) ReplaceBy(since metav1.Time) *metav1.Time {
	if v.replaceWithin == nil {
		return nil
	}
	return new(metav1.NewTime(since.Add(v.replaceWithin.Duration)).Rfc3339Copy())
}

// WithdrawnAt returns from when no Machine gets the last good version any more, or the zero time.
func (v Versions) WithdrawnAt() time.Time {
	if v.replaceWithin == nil || v.Status.SupersededAt == nil {
		return time.Time{}
	}
	return v.Status.SupersededAt.Add(v.replaceWithin.Duration)
}

// LastGood returns a copy of an object as it was when it last worked, unless there is none or it has been withdrawn.
func LastGood[T Versioned](object T, now time.Time) (earlier T, found bool) {
	v := VersionsOf(object)
	if at := v.WithdrawnAt(); v.lastGood == nil || (!at.IsZero() && !now.Before(at)) {
		return earlier, false
	}
	earlier = object.DeepCopyObject().(T)
	VersionsOf(earlier).revert()
	if class, isClass := any(earlier).(*v1beta1.MachineClass); isClass {
		class.Status.Capacity = MeasuredAs(&class.Status, SizeKey(Measured(&class.Spec)))
	}
	return earlier, true
}

// AsksForLastGood reports whether a Machine is to get the last good version of one of the three kinds.
func AsksForLastGood(m *v1beta1.Machine, reason v1beta1.DriftReason) bool {
	return slices.Contains(strings.Split(m.Annotations[v1beta1.LastGoodAnnotation], ","), string(reason))
}

// VersionFor returns the version of an object that a new Machine gets.
func VersionFor[T Versioned](m *v1beta1.Machine, object T, now time.Time) T {
	if AsksForLastGood(m, VersionsOf(object).Reason) {
		if earlier, found := LastGood(object, now); found {
			return earlier
		}
	}
	return object
}
