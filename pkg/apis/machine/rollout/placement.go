package rollout

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// placement is what a pool's zone, size and fallback do to its template.
type placement struct {
	Zone     v1beta1.ProviderOverrides `json:"zone,omitzero"`
	Size     v1beta1.ProviderOverrides `json:"size,omitzero"`
	Fallback v1beta1.ProviderOverrides `json:"fallback,omitzero"`
	// Account is empty unless the zone has another than the template.
	Account  string `json:"account,omitempty"`
	template *v1beta1.MachineSpec
}

// placementOf also reports whether the pool still lists all of a placement. One that names none of its class's sizes
// has them all, and a Machine from before the pool had sizes is in none.
func placementOf(pool *v1beta1.PoolSpec, at v1beta1.Placement) (p placement, listed bool) {
	zone, size, fallback := pool.Variants().Pick(at)
	if zone.Account == pool.Template.Spec.Account {
		zone.Account = ""
	}
	return placement{zone.Provider, size.Provider, fallback.Provider, zone.Account, &pool.Template.Spec},
		(zone.Name != "" || len(pool.Zones) == 0) && fallback.Name == at.Fallback &&
			(size.Name == at.Size || (len(pool.Sizes) == 0 && pool.Template.Spec.ClassName != ""))
}

// Instances returns the part of a pool's spec that says what instances are made of.
func Instances(pool *v1beta1.PoolSpec) v1beta1.PoolSpec {
	instances := v1beta1.PoolSpec{Template: v1beta1.MachineTemplate{Spec: ImmutableFields(&pool.Template.Spec)}, Zones: pool.Zones, Fallbacks: pool.Fallbacks}
	for _, size := range pool.Sizes {
		instances.Sizes = append(instances.Sizes, v1beta1.Size{Name: size.Name, Provider: size.Provider})
	}
	return instances
}

func (p placement) spec() *v1beta1.MachineSpec {
	spec := p.template.DeepCopy()
	spec.Account, spec.Provider = cmp.Or(p.Account, spec.Account), spec.Provider.With(p.Zone, p.Size, p.Fallback)
	return spec
}

// stamp digests the effect of the overrides, so one that repeats the template's value is none. It is empty
// if they have no effect.
func (p placement) stamp() string {
	if p == (placement{template: p.template}) {
		return ""
	}
	effect := meaning.Changes(p.template.Provider, p.spec().Provider)
	switch {
	case p.Account != "":
		return meaning.Stamp([]string{p.Account, meaning.Stamp(effect)})
	case len(effect) == 0:
		return ""
	}
	return meaning.Stamp(effect)
}

// Place gives a new Machine the spec of a pool's template in a zone, in a size and with a fallback, and records what
// they overrode. Those of a class have no overrides here, and are resolved by the server.
func Place(m *v1beta1.Machine, pool *v1beta1.PoolSpec, at v1beta1.Placement) {
	p, _ := placementOf(pool, at)
	m.Spec = *p.spec()
	m.Spec.SetPlacement(at)
	// A controller-manager that reads only the first of these would replace a Machine without it.
	for key, hash := range map[string]string{v1beta1.PlacementAnnotation: meaning.SpellingHash(p), v1beta1.OverridesAnnotation: p.stamp()} {
		if delete(m.Annotations, key); hash != "" {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, hash)
		}
	}
}

// PlacementChanged returns a test for Machines whose zone, size or fallback the pool has dropped or changed. Adding
// one misplaces none.
//
// The recorded hashes vouch for a Machine that differs from its template, because it was adopted or a webhook
// edited it. A Machine that has the provider which it would get now needs none.
func PlacementChanged(pool *v1beta1.PoolSpec) func(*v1beta1.Machine) bool {
	type wanted struct {
		listed          bool
		spelling, stamp string
		spec            *v1beta1.MachineSpec
	}
	known := map[v1beta1.Placement]wanted{}
	return func(m *v1beta1.Machine) bool {
		at := m.Spec.Placement()
		now, ok := known[at]
		if !ok {
			p, listed := placementOf(pool, at)
			now = wanted{listed, meaning.SpellingHash(p), p.stamp(), p.spec()}
			known[at] = now
		}
		if !now.listed {
			return true
		}
		spelling, stamp := m.Annotations[v1beta1.PlacementAnnotation], m.Annotations[v1beta1.OverridesAnnotation]
		if (meaning.IsStamp(stamp) && stamp == now.stamp) || (!meaning.IsStamp(stamp) && spelling == now.spelling) {
			return false
		}
		// A class's Machine holds the class's provider, which the template does not show.
		if now.spec.ClassName != "" {
			return false
		}
		// An adopted Machine may reach the template's cloud through another account.
		if m.Spec.Account != now.spec.Account && (meaning.IsStamp(stamp) || now.spec.Account != pool.Template.Spec.Account) {
			return true
		}
		return len(Deviations(&v1beta1.MachineSpec{Provider: m.Spec.Provider, OS: now.spec.OS}, &v1beta1.MachineSpec{Provider: now.spec.Provider, OS: now.spec.OS})) > 0
	}
}
