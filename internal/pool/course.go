package pool

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// course is what steering has chosen. The zero value takes the newest versions, and outdates nothing.
type course struct {
	// spec says which Machines the pool replaces.
	spec    *v1beta1.MachineDeploymentSpec
	sources []*source
	// abandoned picks the Machines of what has failed. It is nil unless something has.
	abandoned func(*v1beta1.Machine) bool
	// why is the condition UsingLastGood, or nil.
	why *framework.Blocker
	// deferred is true if the pool will replace Machines once a version has worked elsewhere.
	deferred bool
	// again is how soon the choice may change with no event to say so.
	again time.Duration
}

// outdated reports whether a Machine is to be replaced although its revision and its place are right.
func (c *course) outdated(m *v1beta1.Machine, now time.Time) bool {
	switch {
	case c.spec == nil:
		return false
	case c.abandoned != nil && c.abandoned(m):
		return true
	case c.abandoned == nil && rollout.Restarted(c.spec, m, now): // a restart that has failed is over
		return true
	}
	// A window is when its owner would rather have it done than at the deadline.
	if len(c.spec.Strategy.MaintenanceWindows) > 0 && !c.enforcedAt(m).IsZero() {
		return true
	}
	return slices.ContainsFunc(c.spec.Strategy.ReplaceOn, func(reason v1beta1.DriftReason) bool {
		if !rollout.DriftedFor([]v1beta1.DriftReason{reason}, m) {
			return false
		}
		// The condition speaks of the newest version, and lags behind an edit that is taken back.
		return reason == v1beta1.DriftMaxAge || reason == v1beta1.DriftJoin || reason == v1beta1.DriftAdopted ||
			slices.ContainsFunc(c.sources, func(s *source) bool { return s.Reason == reason && s.differs(m, s.inUse()) })
	})
}

// discards reports whether a Machine is known not to serve, and is of something that has failed or has been corrected
// since. It then needs no budget and no window.
func (c *course) discards(m *v1beta1.Machine) bool {
	if len(c.sources) == 0 && c.abandoned == nil {
		return false
	}
	if m.Status.NodeRef != nil && disruption.Usable(m).Status != metav1.ConditionFalse {
		return false
	}
	return (c.abandoned != nil && c.abandoned(m)) ||
		(disruption.NeverUsable(m) && slices.ContainsFunc(c.sources, func(s *source) bool { return s.differs(m, s.inUse()) }))
}

// class returns the version of the class that the pool uses, or nil for the newest.
func (c *course) class() *v1beta1.MachineClass {
	if len(c.sources) == 0 {
		return nil
	}
	class, _ := c.sources[0].inUse().(*v1beta1.MachineClass)
	return class
}

// pins returns LastGoodAnnotation.
func (c *course) pins() string {
	var reasons []string
	for _, s := range c.sources {
		if s.pinned {
			reasons = append(reasons, string(s.Reason))
		}
	}
	return strings.Join(reasons, ",")
}

// versions identifies the edited BootImage and profile in use, so that correcting one ends a back-off.
func (c *course) versions() (versions []any) {
	for _, s := range c.sources {
		if s.pinned {
			versions = append(versions, s.Reason)
		} else if s.Status.Number > 0 && s.Reason != v1beta1.DriftClass {
			versions = append(versions, s.token())
		}
	}
	return versions
}

// ClassInUse returns the version of its class that a pool's status shows it to use.
func ClassInUse(status *v1beta1.PoolStatus, class *v1beta1.MachineClass, now time.Time) *v1beta1.MachineClass {
	newest := source{Versions: resolve.VersionsOf(class), newest: class}
	failed := status.Failure != nil && slices.Contains(status.Failure.Versions, newest.token())
	if failed || (class.Status.Version.State != v1beta1.VersionGood && meta.IsStatusConditionTrue(status.Conditions, v1beta1.ConditionUsingLastGood)) {
		if earlier, found := resolve.LastGood(class, now); found {
			return earlier
		}
	}
	return class
}
