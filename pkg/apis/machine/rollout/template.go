// Package rollout holds what the API server, the controllers and the kubectl plugin must agree on
// about deployments: which changes replace Machines, the budgets, and the revisions.
package rollout

import (
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ImmutableFields returns the part of a template's spec that cannot change on a Machine.
func ImmutableFields(spec *v1beta1.MachineSpec) v1beta1.MachineSpec {
	replacing := v1beta1.MachineSpec{
		ClassName: spec.ClassName, Account: spec.Account, Provider: spec.Provider, OS: spec.OS, KubernetesVersion: spec.KubernetesVersion,
	}
	if spec.Role != v1beta1.RoleWorker {
		replacing.Role = spec.Role
	}
	return replacing
}

// TemplateHash is equal for two specs that make the same machines.
func TemplateHash(spec *v1beta1.MachineSpec) string { return Hash(ImmutableFields(spec)) }

// ChangedFields returns the paths, below a template's spec, of the differences that replace Machines.
func ChangedFields(before, after *v1beta1.MachineSpec) []string {
	return Differences("", ImmutableFields(before), ImmutableFields(after))
}

// Overrides returns those of a pool's zone and fallback, and whether the pool still lists both.
func Overrides(pool *v1beta1.PoolSpec, zone, fallback string) (ofZone, ofFallback v1beta1.ProviderOverrides, listed bool) {
	z := slices.IndexFunc(pool.Zones, func(z v1beta1.Zone) bool { return z.Name == zone })
	if z >= 0 {
		ofZone = pool.Zones[z].Provider
	}
	f := slices.IndexFunc(pool.Fallbacks, func(f v1beta1.Fallback) bool { return f.Name == fallback })
	if f >= 0 {
		ofFallback = pool.Fallbacks[f].Provider
	}
	return ofZone, ofFallback, (z >= 0 || len(pool.Zones) == 0) && (f >= 0 || fallback == "")
}

// PlacementHash is the value of v1beta1.PlacementAnnotation for a new Machine. It is empty if nothing is overridden.
func PlacementHash(pool *v1beta1.PoolSpec, zone, fallback string) string {
	ofZone, ofFallback, _ := Overrides(pool, zone, fallback)
	return Hash(struct {
		Zone     v1beta1.ProviderOverrides `json:"zone,omitzero"`
		Fallback v1beta1.ProviderOverrides `json:"fallback,omitzero"`
	}{ofZone, ofFallback})
}

// PlacementChanged returns a test for Machines whose zone or fallback the pool has dropped or changed. Adding
// a zone or a fallback misplaces none.
func PlacementChanged(pool *v1beta1.PoolSpec) func(*v1beta1.Machine) bool {
	type placement struct{ zone, fallback, hash string }
	known := map[placement]bool{}
	return func(m *v1beta1.Machine) bool {
		at := placement{m.Spec.Zone, m.Spec.Fallback, m.Annotations[v1beta1.PlacementAnnotation]}
		misplaced, ok := known[at]
		if !ok {
			_, _, listed := Overrides(pool, at.zone, at.fallback)
			misplaced = !listed || at.hash != PlacementHash(pool, at.zone, at.fallback)
			known[at] = misplaced
		}
		return misplaced
	}
}
