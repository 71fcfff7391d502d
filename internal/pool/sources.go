package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// source is a class, a BootImage or a profile that a pool's Machines are made of.
type source struct {
	env *framework.Env
	resolve.Versions
	// newest is the cached object. lastGood is nil if it has no such version, or that has been withdrawn.
	newest, lastGood resolve.Versioned
	// samples are Machines of the pool with their class resolved, unless this is the class.
	samples func() []*v1beta1.Machine
	// pinned is true if the pool uses lastGood, and unclaimed if it must take the turn before it uses newest.
	pinned, unclaimed bool
}

// sourcesOf returns a set's sources. It calls choose for each, the class first, since that names the others.
func sourcesOf(env *framework.Env, set *v1beta1.MachineSet, now time.Time, choose func(*source)) []*source {
	var sources []*source
	add := func(object resolve.Versioned, samples func() []*v1beta1.Machine) *source {
		s := &source{env: env, Versions: resolve.VersionsOf(object), newest: object, samples: samples}
		s.lastGood, _ = resolve.LastGood(object, now)
		choose(s)
		sources = append(sources, s)
		return s
	}
	informers, spec := env.Informers.Machine().V1beta1(), &set.Spec.PoolSpec
	os, samples := &spec.Template.Spec.OS, func() []*v1beta1.Machine { return samplesOf(set, spec.Variants()) }
	if newest, err := informers.MachineClasses().Lister().Get(spec.Template.Spec.ClassName); err == nil {
		offered := func(class *v1beta1.MachineClass) []*v1beta1.Machine {
			variants, missing := resolve.Offered(spec, class)
			if missing != "" {
				return nil
			}
			return samplesOf(set, variants)
		}
		class := add(newest, func() []*v1beta1.Machine {
			if earlier, found := resolve.LastGood(newest, now); found {
				return append(offered(newest), offered(earlier)...)
			}
			return offered(newest)
		})
		inUse := class.inUse().(*v1beta1.MachineClass)
		os, samples = &inUse.Spec.OS, func() []*v1beta1.Machine { return class.made(offered(inUse), inUse) }
	}
	if image, err := informers.BootImages().Lister().Get(os.BootImage); err == nil {
		add(image, samples)
	}
	if profile, err := informers.OperatingSystemProfiles().Lister().Get(os.ProfileName()); err == nil && !profile.IsBuiltIn() {
		add(profile, samples)
	}
	return sources
}

// samplesOf returns Machines in which each zone, size and fallback occurs.
func samplesOf(set *v1beta1.MachineSet, variants v1beta1.Variants) (samples []*v1beta1.Machine) {
	for _, at := range variants.Samples() {
		m := &v1beta1.Machine{}
		m.Namespace = set.Namespace
		rollout.Place(m, &set.Spec.PoolSpec, at)
		samples = append(samples, m)
	}
	return samples
}

func (s *source) inUse() resolve.Versioned {
	if s.pinned {
		return s.lastGood
	}
	return s.newest
}

// String names the object, and token its newest version.
func (s *source) String() string { return s.Kind + " " + s.newest.GetName() }
func (s *source) token() string {
	return fmt.Sprintf("%s/%s/%d", s.Kind, s.newest.GetName(), s.Status.Number)
}

// made returns the Machines that a version makes of those samples that it can serve.
func (s *source) made(samples []*v1beta1.Machine, version resolve.Versioned) (made []*v1beta1.Machine) {
	for _, sample := range samples {
		m := sample.DeepCopy()
		spec, err := &m.Spec, error(nil)
		switch version := version.(type) {
		case *v1beta1.MachineClass:
			if _, err = s.env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(version.Spec.Variants().AccountIn(spec.Zone, version.Spec.Account)); err == nil {
				spec, err = resolve.Class(spec, version, m.Namespace)
			}
		case *v1beta1.BootImage:
			spec, err = resolve.Image(spec, version, s.region(m))
		case *v1beta1.OperatingSystemProfile:
			m.Status.ProfileHash = rollout.ProfileHash(version)
		}
		if err == nil {
			m.Spec, made = *spec, append(made, m)
		}
	}
	return made
}

func (s *source) region(m *v1beta1.Machine) string {
	if account, err := s.env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(m.Spec.Account); err == nil {
		return account.Spec.Region
	}
	return ""
}

// differs reports whether a version would not have made a Machine as it is.
func (s *source) differs(m *v1beta1.Machine, version resolve.Versioned) bool {
	switch version := version.(type) {
	case *v1beta1.MachineClass:
		return m.Spec.ClassName != version.Name || len(rollout.ClassDrift(m, version)) > 0
	case *v1beta1.BootImage:
		_, err := resolve.Image(&m.Spec, version, s.region(m))
		return m.Spec.OS.BootImage != version.Name || err != nil || rollout.ImageDrift(m, version, s.region(m)) != ""
	}
	profile := version.(*v1beta1.OperatingSystemProfile)
	return m.Spec.OS.ProfileName() != profile.Name || rollout.ProfileDrift(m, profile)
}

// effect says whether the edit since the last good version changes Machines that the pool could create with that,
// and whether it leaves the pool unable to create any.
func (s *source) effect() (changes, disables bool) {
	if s.lastGood == nil {
		return false, false
	}
	samples := s.samples()
	before := s.made(samples, s.lastGood)
	if len(before) > 0 && len(s.made(samples, s.newest)) == 0 {
		return true, true
	}
	return slices.ContainsFunc(before, func(m *v1beta1.Machine) bool {
		return s.differs(m, s.newest) && len(s.made([]*v1beta1.Machine{m}, s.newest)) > 0
	}), false
}

// tries reports whether a Machine is of the newest version, in a way that sets it apart from the last good one. It
// goes by what the Machine is made of, which its owner cannot change.
func (s *source) tries(m *v1beta1.Machine) bool {
	switch {
	case s.lastGood == nil:
		return !rollout.DriftedFor([]v1beta1.DriftReason{s.Reason}, m) && !s.differs(m, s.newest)
	case m.CreationTimestamp.Before(s.Status.SupersededAt) || s.differs(m, s.newest):
		return false
	case s.Reason == v1beta1.DriftProfile && m.Status.ProfileHash == "":
		// It has no user data yet, and so no instance with which it could prove anything.
		return m.Status.ProvisionedAt == nil && !resolve.AsksForLastGood(m, s.Reason)
	}
	return s.differs(m, s.lastGood)
}

// write changes the object's status, unless that has changed since it was read.
func (s *source) write(ctx context.Context, change func(*v1beta1.VersionStatus)) error {
	client := s.env.Remuda.MachineV1beta1()
	var written resolve.Versioned
	var err error
	switch object := s.newest.(type) {
	case *v1beta1.MachineClass:
		written, err = writeVersion(ctx, client.MachineClasses(), object, change)
	case *v1beta1.BootImage:
		written, err = writeVersion(ctx, client.BootImages(), object, change)
	case *v1beta1.OperatingSystemProfile:
		written, err = writeVersion(ctx, client.OperatingSystemProfiles(), object, change)
	}
	if err != nil {
		return fmt.Errorf("writing the status of %s: %w", s, err)
	}
	s.newest, s.Versions = written, resolve.VersionsOf(written)
	return nil
}

func writeVersion[T resolve.Versioned](ctx context.Context, client patch.Client[T], object T, change func(*v1beta1.VersionStatus)) (T, error) {
	changed := object.DeepCopyObject().(T)
	change(resolve.VersionsOf(changed).Status)
	return patch.Status(ctx, client, object, changed)
}
