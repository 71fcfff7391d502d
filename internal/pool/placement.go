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
	frozen          bool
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
	account, offered := spec.Template.Spec.Account, spec.Variants()
	if name := spec.Template.Spec.ClassName; name != "" {
		class, err := env.Informers.Machine().V1beta1().MachineClasses().Lister().Get(name)
		if err != nil {
			return placementOptions{
				blocker: &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: fmt.Sprintf("MachineClass %s does not exist; create it, or name another", name)},
				frozen:  env.Installation().Hold != "",
			}
		}
		class = cmp.Or(course.class(), class)
		account, s.classGeneration = class.Spec.Account, class.Generation
		var missing string
		if offered, missing = resolve.Offered(spec, class); missing != "" {
			return placementOptions{
				blocker: &framework.Blocker{Reason: v1beta1.ReasonCreateRefused, Message: fmt.Sprintf("MachineClass %s has none of the pool's %s; name some that it has", name, missing)},
				frozen:  env.Installation().Hold != "",
			}
		}
	}
	if s.zones, s.sizes, s.fallbacks = offered.ZoneNames(), offered.SizeNames(), offered.FallbackNames(); len(s.zones) == 0 {
		s.zones = []string{""}
	}
	if found, err := env.Informers.Machine().V1beta1().CloudAccounts().Lister().Get(account); err == nil {
		s.zones = slices.DeleteFunc(s.zones, func(zone string) bool { return zone != "" && slices.Contains(found.Spec.CordonedZones, zone) })
	}
	s.blocker = AccountBlocker(env, account)
	s.frozen = s.blocker != nil && s.blocker.Reason != v1beta1.ReasonAccountUnavailable
	if !s.frozen && len(s.zones) == 0 {
		s.blocker = &framework.Blocker{Reason: v1beta1.ReasonZonesCordoned, Message: fmt.Sprintf("CloudAccount %s lists every zone of the pool in spec.cordonedZones", account)}
	}
	return s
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
