package controlplane

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// assignIndexes gives the Machines that have no index a place: an empty one if there is any, and else
// that of a Machine which is being deleted.
func (s *state) assignIndexes() {
	for _, m := range filter(s.machines, func(m *machine) bool { return m.index == noIndex }) {
		for _, share := range []bool{false, !m.deleting} {
			for index := 0; index < s.replicas && m.index == noIndex; index++ {
				if !slices.ContainsFunc(s.machines, func(other *machine) bool { return other.index == index && (!share || !other.deleting) }) {
					m.index = index
				}
			}
		}
	}
}

// zonesByIndex says where each index belongs. An index stays where its newest Machine is, unless that
// zone is no longer listed or has more than its share. The rest are placed in the emptiest zones, by name.
//
// With indexes in a, a and b, and the zones a, b and c, a's share is one, so index 1 moves to c.
//
// Only the open zones get a share, unless there is none. An index that is in another stays there.
func (s *state) zonesByIndex(zones, open []string) []string {
	placed := make([]string, s.replicas)
	if len(zones) == 0 {
		return placed
	}
	if len(open) == 0 {
		open = zones
	}
	share, load := (s.replicas+len(open)-1)/len(open), map[string]int{}
	for index := range placed {
		here := s.living(index)
		if len(here) == 0 {
			here = filter(s.machines, func(m *machine) bool { return m.index == index })
		}
		if len(here) == 0 {
			continue
		}
		if zone := here[len(here)-1].zone; slices.Contains(zones, zone) && (load[zone] < share || !slices.Contains(open, zone)) {
			placed[index] = zone
			load[zone]++
		}
	}
	for index := range placed {
		if placed[index] == "" {
			placed[index] = emptiest(open, placed)
		}
	}
	return placed
}

// emptiest returns the zone in which the fewest indexes are placed, and of those the first by name.
func emptiest(zones, placed []string) string {
	load := map[string]int{}
	for _, zone := range placed {
		load[zone]++
	}
	return slices.MinFunc(zones, func(a, b string) int { return cmp.Or(cmp.Compare(load[a], load[b]), cmp.Compare(a, b)) })
}

// sitesOf says where a set's accounts let it create Machines.
func sitesOf(env *framework.Env, set *v1beta1.ControlPlaneMachineSet) pool.Sites {
	return pool.SitesOf(env, &v1beta1.PoolSpec{Template: set.Spec.Template, Zones: set.Spec.Zones}, nil)
}

// zoneFor returns where an index gets a new Machine: its own zone, or another while that takes none.
func (o *observation) zoneFor(index int) string {
	if slices.Contains(o.sites.Zones, o.zones[index]) {
		return o.zones[index]
	}
	return emptiest(o.sites.Zones, o.zones)
}

// zoneOf returns the listed zone that a Machine is in. An adopted one may not say, and is then known by
// the cloud's name for its zone, or by having a zone's overrides already.
func zoneOf(m *v1beta1.Machine, zones []v1beta1.Zone) string {
	var fitting []string
	for _, zone := range zones {
		if zone.Name == cmp.Or(m.Spec.Zone, m.Status.Zone) {
			return zone.Name
		}
		if cmp.Or(zone.Account, m.Spec.Account) == m.Spec.Account && (zone.Account != "" || meaning.Hash(zone.Provider) != "") &&
			meaning.Equal(m.Spec.Provider.With(zone.Provider), m.Spec.Provider) {
			fitting = append(fitting, zone.Name)
		}
	}
	if len(fitting) == 0 {
		return ""
	}
	return slices.Min(fitting)
}

// specFor returns the spec of a new Machine in a zone.
func specFor(set *v1beta1.ControlPlaneMachineSetSpec, zone string) v1beta1.MachineSpec {
	spec := *set.Template.Spec.DeepCopy()
	if i := slices.IndexFunc(set.Zones, func(z v1beta1.Zone) bool { return z.Name == zone }); i >= 0 {
		spec.Zone, spec.Account, spec.Provider = zone, cmp.Or(set.Zones[i].Account, spec.Account), spec.Provider.With(set.Zones[i].Provider)
	}
	return spec
}

func stampOf(spec *v1beta1.MachineSpec) string { return meaning.Stamp(rollout.ImmutableFields(spec)) }

// differences names the fields in which a Machine is not what the set would create in a zone. An image
// that a BootImage supplied is none of them: a change there would replace the control plane unseen.
func differences(m *v1beta1.Machine, set *v1beta1.ControlPlaneMachineSetSpec, zone string) string {
	wanted := specFor(set, zone)
	var fields []string
	// What a mutating webhook changed in a Machine, it would change in every replacement.
	if m.Annotations[v1beta1.CreatedForAnnotation] != stampOf(&wanted) {
		fields = rollout.Deviations(&m.Spec, &wanted)
	}
	if zoneOf(m, set.Zones) != zone {
		fields = append(fields, "zone")
	}
	return strings.Join(fields, ", ")
}
