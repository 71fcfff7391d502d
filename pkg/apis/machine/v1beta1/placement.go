package v1beta1

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Zone is a failure domain.
type Zone struct {
	// name identifies the zone. A CloudAccount can cordon it by this name.
	Name string `json:"name"`
	// account names the CloudAccount of this zone's Machines, in place of the template's. It has the same provider.
	// +optional
	Account string `json:"account,omitempty"`
	// provider replaces fields of the template's provider for Machines in this zone.
	// +optional
	Provider ProviderOverrides `json:"provider,omitzero"`
}

// Fallback is an alternative to a template, for when the cloud has no capacity.
type Fallback struct {
	// name identifies the fallback.
	Name string `json:"name"`
	// provider replaces fields of the template's provider, after the zone's overrides.
	// +optional
	Provider ProviderOverrides `json:"provider,omitzero"`
}

// Size is one of the sizes in which Machines can be created.
type Size struct {
	// name identifies the size. It is the value of the label machine.remuda.io/size.
	Name string `json:"name"`
	// provider replaces fields of the template's provider, after the zone's overrides and before the fallback's.
	// +optional
	Provider ProviderOverrides `json:"provider,omitzero"`
	// price is what one machine of this size costs an hour, without a fallback, such as "0.2344". If absent, it is
	// the cloud's own price, or else follows from the account's rates.
	// +optional
	Price string `json:"price,omitempty"`
}

// Placement names the zone, the size and the fallback of a Machine. Each may be empty.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type Placement struct{ Zone, Size, Fallback string }

// Placement returns that of a Machine.
func (s *MachineSpec) Placement() Placement { return Placement{s.Zone, s.Size, s.Fallback} }

// SetPlacement only names a placement. It applies no overrides.
func (s *MachineSpec) SetPlacement(at Placement) {
	s.Zone, s.Size, s.Fallback = at.Zone, at.Size, at.Fallback
}

// ZoneNames lists the names under which an account can cordon the place of a resolved spec.
func (s *MachineSpec) ZoneNames() []string {
	summary := s.Provider.Summary()
	return slices.DeleteFunc([]string{s.Zone, summary.Zone, summary.Hardware}, func(name string) bool { return name == "" })
}

// InZone reports whether a Machine is in any of the zones, under any of its names.
func (m *Machine) InZone(zones ...string) bool {
	return slices.ContainsFunc(append(m.Spec.ZoneNames(), m.Status.Zone), func(name string) bool { return name != "" && slices.Contains(zones, name) })
}

// Variants are the zones, sizes and fallbacks of a pool or a class.
// +k8s:deepcopy-gen=false
// +k8s:openapi-gen=false
type Variants struct {
	Zones     []Zone
	Sizes     []Size
	Fallbacks []Fallback
}

// Variants returns those that the pool lists.
func (s *PoolSpec) Variants() Variants { return Variants{s.Zones, s.Sizes, s.Fallbacks} }

// SetVariants replaces them.
func (s *PoolSpec) SetVariants(v Variants) {
	s.Zones, s.Sizes, s.Fallbacks = v.Zones, v.Sizes, v.Fallbacks
}

// Variants returns those that the class offers.
func (s *MachineClassSpec) Variants() Variants { return Variants{s.Zones, s.Sizes, s.Fallbacks} }

// ZoneNames lists the zones in order.
func (v Variants) ZoneNames() []string {
	return namesOf(v.Zones, func(z *Zone) string { return z.Name })
}

// SizeNames lists the sizes in order.
func (v Variants) SizeNames() []string {
	return namesOf(v.Sizes, func(s *Size) string { return s.Name })
}

// FallbackNames lists the fallbacks in order.
func (v Variants) FallbackNames() []string {
	return namesOf(v.Fallbacks, func(f *Fallback) string { return f.Name })
}

func namesOf[T any](items []T, name func(*T) string) (names []string) {
	for i := range items {
		names = append(names, name(&items[i]))
	}
	return names
}

// Placements lists every combination, of which there is at least one: by fallback, then by size, then by zone.
func (v Variants) Placements() (all []Placement) {
	orNone := func(names []string) []string {
		if len(names) == 0 {
			return []string{""}
		}
		return names
	}
	zones, sizes := orNone(v.ZoneNames()), orNone(v.SizeNames())
	for _, fallback := range append([]string{""}, v.FallbackNames()...) {
		for _, size := range sizes {
			for _, zone := range zones {
				all = append(all, Placement{zone, size, fallback})
			}
		}
	}
	return all
}

// First returns the first of Placements.
func (v Variants) First() (at Placement) {
	if len(v.Zones) > 0 {
		at.Zone = v.Zones[0].Name
	}
	if len(v.Sizes) > 0 {
		at.Size = v.Sizes[0].Name
	}
	return at
}

// Samples lists placements in which each variant occurs: the first size everywhere, and the others in the first zone.
func (v Variants) Samples() []Placement {
	first := v.First()
	return slices.DeleteFunc(v.Placements(), func(at Placement) bool {
		return at.Size != first.Size && (at.Zone != first.Zone || at.Fallback != "")
	})
}

// Pick returns the variants that a placement names. One that is not listed is left at its zero value.
func (v Variants) Pick(at Placement) (zone Zone, size Size, fallback Fallback) {
	if i := slices.IndexFunc(v.Zones, func(z Zone) bool { return z.Name == at.Zone }); i >= 0 {
		zone = v.Zones[i]
	}
	if i := slices.IndexFunc(v.Sizes, func(s Size) bool { return s.Name == at.Size }); i >= 0 {
		size = v.Sizes[i]
	}
	if i := slices.IndexFunc(v.Fallbacks, func(f Fallback) bool { return f.Name == at.Fallback }); i >= 0 {
		fallback = v.Fallbacks[i]
	}
	return zone, size, fallback
}

// Apply returns a copy of a provider with the overrides of a placement.
func (v Variants) Apply(provider *ProviderSpec, at Placement) ProviderSpec {
	zone, size, fallback := v.Pick(at)
	return provider.With(zone.Provider, size.Provider, fallback.Provider)
}

// AccountIn returns the account of a zone's Machines, given the template's.
func (v Variants) AccountIn(zone, template string) string {
	found, _, _ := v.Pick(Placement{Zone: zone})
	return cmp.Or(found.Account, template)
}

// Accounts lists the template's account and those of the zones, each once.
func (v Variants) Accounts(template string) []string {
	accounts := append(namesOf(v.Zones, func(z *Zone) string { return z.Account }), template)
	slices.Sort(accounts)
	return slices.DeleteFunc(slices.Compact(accounts), func(name string) bool { return name == "" })
}

// Overrides lists those of all the variants.
func (v Variants) Overrides() (all []ProviderOverrides) {
	for _, zone := range v.Zones {
		all = append(all, zone.Provider)
	}
	for _, size := range v.Sizes {
		all = append(all, size.Provider)
	}
	for _, fallback := range v.Fallbacks {
		all = append(all, fallback.Provider)
	}
	return all
}

// ExhaustedPlacement is a zone, size and fallback for which the cloud had no capacity.
type ExhaustedPlacement struct {
	// zone is the name of the zone, if the pool has zones.
	// +optional
	Zone string `json:"zone,omitempty"`
	// size is the name of the size, if the pool has sizes.
	// +optional
	Size string `json:"size,omitempty"`
	// fallback is the name of the fallback, or absent for the template itself.
	// +optional
	Fallback string `json:"fallback,omitempty"`
	// until is when it is tried again.
	Until metav1.Time `json:"until"`
}

// Placement returns what is exhausted.
func (e *ExhaustedPlacement) Placement() Placement { return Placement{e.Zone, e.Size, e.Fallback} }

// ZoneReplicas is a zone's share of a pool.
type ZoneReplicas struct {
	// name of the zone.
	Name string `json:"name"`
	// replicas is the number of Machines that belong there.
	Replicas int32 `json:"replicas"`
}

// SizeReplicas is a size's share of a pool in one zone.
type SizeReplicas struct {
	// name of the size.
	Name string `json:"name"`
	// zone is the name of the zone, if the pool has zones.
	// +optional
	Zone string `json:"zone,omitempty"`
	// replicas is the number of Machines that have this size there.
	Replicas int32 `json:"replicas"`
}
