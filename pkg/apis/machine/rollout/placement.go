package rollout

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// placement is what a pool's zone and fallback do to its template.
type placement struct {
	Zone     v1beta1.ProviderOverrides `json:"zone,omitzero"`
	Fallback v1beta1.ProviderOverrides `json:"fallback,omitzero"`
	template *v1beta1.MachineSpec
}

// placementOf also reports whether the pool still lists the zone and the fallback.
func placementOf(pool *v1beta1.PoolSpec, zone, fallback string) (p placement, listed bool) {
	p.template = &pool.Template.Spec
	z := slices.IndexFunc(pool.Zones, func(z v1beta1.Zone) bool { return z.Name == zone })
	if z >= 0 {
		p.Zone = pool.Zones[z].Provider
	}
	f := slices.IndexFunc(pool.Fallbacks, func(f v1beta1.Fallback) bool { return f.Name == fallback })
	if f >= 0 {
		p.Fallback = pool.Fallbacks[f].Provider
	}
	return p, (z >= 0 || len(pool.Zones) == 0) && (f >= 0 || fallback == "")
}

func (p placement) spec() *v1beta1.MachineSpec {
	spec := p.template.DeepCopy()
	spec.Provider = new(spec.Provider.With(p.Zone)).With(p.Fallback)
	return spec
}

// stamp digests the effect of the overrides, so one that repeats the template's value is none. It is empty
// if they have no effect.
func (p placement) stamp() string {
	if p.Zone == (v1beta1.ProviderOverrides{}) && p.Fallback == (v1beta1.ProviderOverrides{}) {
		return ""
	}
	effect := meaning.Changes(p.template.Provider, p.spec().Provider)
	if len(effect) == 0 {
		return ""
	}
	return meaning.Stamp(effect)
}

// Place gives a new Machine the spec of a pool's template in a zone and with a fallback, and records what they
// overrode. Those of a class have no overrides here, and are resolved by the server.
func Place(m *v1beta1.Machine, pool *v1beta1.PoolSpec, zone, fallback string) {
	p, _ := placementOf(pool, zone, fallback)
	m.Spec = *p.spec()
	m.Spec.Zone, m.Spec.Fallback = zone, fallback
	// A controller-manager that reads only the first of these would replace a Machine without it.
	for key, hash := range map[string]string{v1beta1.PlacementAnnotation: meaning.SpellingHash(p), v1beta1.OverridesAnnotation: p.stamp()} {
		if delete(m.Annotations, key); hash != "" {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, hash)
		}
	}
}

// PlacementChanged returns a test for Machines whose zone or fallback the pool has dropped or changed. Adding
// a zone or a fallback misplaces none.
//
// The recorded hashes vouch for a Machine that differs from its template, because it was adopted or a webhook
// edited it. A Machine that has the provider which it would get now needs none.
func PlacementChanged(pool *v1beta1.PoolSpec) func(*v1beta1.Machine) bool {
	type wanted struct {
		listed          bool
		spelling, stamp string
		spec            *v1beta1.MachineSpec
	}
	known := map[[2]string]wanted{}
	return func(m *v1beta1.Machine) bool {
		at := [2]string{m.Spec.Zone, m.Spec.Fallback}
		now, ok := known[at]
		if !ok {
			p, listed := placementOf(pool, m.Spec.Zone, m.Spec.Fallback)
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
		return len(Deviations(&v1beta1.MachineSpec{Provider: m.Spec.Provider, OS: now.spec.OS}, &v1beta1.MachineSpec{Provider: now.spec.Provider, OS: now.spec.OS})) > 0
	}
}
