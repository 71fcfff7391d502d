package pool

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// placementOptions is where a pool builds.
type placementOptions struct {
	// zones, sizes and fallbacks are those that take new Machines.
	zones, sizes, fallbacks []string
	// blocker is why no instance could be built now.
	blocker *framework.Blocker
	// frozen is true if no Machine may be created or deleted.
	frozen bool
	// outages has those of the pool's accounts that are paused or not ready.
	outages         map[string]*framework.Blocker
	classGeneration int64
	// pins is LastGoodAnnotation.
	pins string
}

func placementOptionsOf(env *framework.Env, spec *v1beta1.PoolSpec, course *course) placementOptions {
	// Such Machines would not count as the pool's, so it would create them without end.
	if spec.Template.Spec.Role == v1beta1.RoleControlPlane {
		return placementOptions{blocker: &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: "only a ControlPlaneMachineSet creates control-plane Machines"}, frozen: true}
	}
	s := placementOptions{pins: course.pins()}
	var class *v1beta1.MachineClass
	if name := spec.Template.Spec.ClassName; name != "" {
		newest, err := env.Informers.Machine().V1beta1().MachineClasses().Lister().Get(name)
		if err != nil {
			return placementOptions{
				blocker: &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: fmt.Sprintf("MachineClass %s does not exist; create it, or name another", name)},
				frozen:  env.Installation().Hold != "",
			}
		}
		class = cmp.Or(course.class(), newest)
		s.classGeneration = class.Generation
		if _, missing := resolve.Offered(spec, class); missing != "" {
			return placementOptions{
				blocker: &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: fmt.Sprintf("MachineClass %s has none of the pool's %s; name some that it has", name, missing)},
				frozen:  env.Installation().Hold != "",
			}
		}
	}
	sites := SitesOf(env, spec, class)
	s.zones, s.sizes, s.fallbacks, s.blocker, s.frozen, s.outages = sites.Zones, sites.Sizes, sites.Fallbacks, sites.Blocker, sites.Frozen(), sites.Outages
	return s
}

// Sites says where a pool's accounts let it create Machines.
type Sites struct {
	// Zones, Sizes and Fallbacks take new Machines. A pool without zones has one, with the empty name.
	Zones, Sizes, Fallbacks []string
	// Blocker is why no instance could be built now, or nil.
	Blocker *framework.Blocker
	// Outages has the accounts that are paused or not ready.
	Outages map[string]*framework.Blocker
}

// Frozen is true if no Machine may be created or deleted.
func (s *Sites) Frozen() bool { return severity(s.Blocker) == stopped }

// How much an account stands in the way of new Machines.
const (
	open = iota
	// unavailable ones can be given Machines, which then wait.
	unavailable
	stopped
)

func severity(blocker *framework.Blocker) int {
	switch {
	case blocker == nil:
		return open
	case blocker.Reason == v1beta1.ReasonHold, blocker.Reason == v1beta1.ReasonPaused:
		return stopped
	default:
		return unavailable
	}
}

// SitesOf leaves out what is cordoned, and the zones whose accounts are worse off than another's. The class is nil for
// an inline template.
func SitesOf(env *framework.Env, spec *v1beta1.PoolSpec, class *v1beta1.MachineClass) Sites {
	offered, _ := resolve.Offered(spec, class)
	template := spec.Template.Spec.Account
	if class != nil {
		template = class.Spec.Account
	}
	cordoned := func(at placement) bool {
		account, err := env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(offered.AccountIn(at.Zone, template))
		if err != nil || len(account.Spec.CordonedZones) == 0 {
			return false
		}
		placed, err := resolve.Placed(spec, class, at, "")
		return err == nil && account.Spec.Cordons(placed)
	}
	s := Sites{Zones: offered.ZoneNames(), Sizes: offered.SizeNames(), Fallbacks: offered.FallbackNames(), Outages: map[string]*framework.Blocker{}}
	if len(s.Zones) == 0 {
		s.Zones = []string{""}
	}
	blockers := map[string]*framework.Blocker{}
	for _, zone := range s.Zones {
		account := offered.AccountIn(zone, template)
		if blockers[zone] = AccountBlocker(env, account); blockers[zone] != nil {
			s.Outages[account] = blockers[zone]
		}
	}
	best := func() string {
		return slices.MinFunc(s.Zones, func(a, b string) int { return severity(blockers[a]) - severity(blockers[b]) })
	}
	first, size := best(), offered.First().Size
	s.Blocker = blockers[first]
	if s.Zones = slices.DeleteFunc(s.Zones, func(zone string) bool { return cordoned(placement{Zone: zone, Size: size}) }); len(s.Zones) == 0 {
		if !s.Frozen() {
			s.Blocker = framework.Blockerf(v1beta1.ReasonZonesCordoned, "Every zone of the pool is cordoned; see spec.cordonedZones of CloudAccount %s", offered.AccountIn(first, template))
		}
		return s
	}
	s.Blocker = blockers[best()]
	s.Zones = slices.DeleteFunc(s.Zones, func(zone string) bool { return severity(blockers[zone]) > severity(s.Blocker) })
	// A size or a fallback can lead into another of the cloud's zones.
	s.Sizes = slices.DeleteFunc(s.Sizes, func(size string) bool { return cordoned(placement{Zone: s.Zones[0], Size: size}) })
	s.Fallbacks = slices.DeleteFunc(s.Fallbacks, func(fallback string) bool {
		return slices.ContainsFunc(s.Zones, func(zone string) bool { return cordoned(placement{Zone: zone, Size: size, Fallback: fallback}) })
	})
	return s
}

// Cordoned reports whether a Machine is in a zone that its account has cordoned.
func Cordoned(env *framework.Env, m *v1beta1.Machine) bool {
	account, err := env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(m.Spec.Account)
	return err == nil && len(account.Spec.CordonedZones) > 0 && m.InZone(account.Spec.CordonedZones...)
}

// AccountBlocker returns why an account could not build an instance now, or nil.
func AccountBlocker(env *framework.Env, name string) *framework.Blocker {
	if hold := env.Installation().Hold; hold != "" {
		return &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
	}
	account, err := env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(name)
	switch {
	case err != nil:
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %s does not exist", name)}
	case account.Spec.Paused:
		return &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: fmt.Sprintf("CloudAccount %s is paused; unset its spec.paused to continue", name)}
	case !meta.IsStatusConditionTrue(account.Status.Conditions, v1beta1.ConditionReady):
		return &framework.Blocker{Reason: v1beta1.ReasonAccountUnavailable, Message: fmt.Sprintf("CloudAccount %s is not Ready; its conditions say why", name)}
	default:
		return nil
	}
}

// first is the placement that stands for a new Machine in checks. There must be a zone.
func (o *placementOptions) first() placement {
	at := placement{Zone: o.zones[0]}
	if len(o.sizes) > 0 {
		at.Size = o.sizes[0]
	}
	return at
}
