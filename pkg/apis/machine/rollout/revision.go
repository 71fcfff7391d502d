package rollout

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Revision returns the revision of a deployment's set, or 0.
func Revision(set *v1beta1.MachineSet) int64 {
	revision, _ := strconv.ParseInt(set.Annotations[v1beta1.RevisionAnnotation], 10, 32) // an adopted set has none
	return revision
}

// ByRevision orders sets from the oldest revision to the newest.
func ByRevision(a, b *v1beta1.MachineSet) int {
	return cmp.Or(cmp.Compare(Revision(a), Revision(b)), cmp.Compare(a.Name, b.Name))
}

// maxCollisions is how often the name of a new set may have been taken, for the set still to be recognised by it.
const maxCollisions = 4

// NextHash returns the hash for a new set whose name, with the last one, is taken.
func NextHash(hash string) string { return meaning.Hash(hash) }

// Serves returns a test for the sets whose Machines are up to date under a deployment's template: those whose own
// template means the same, and those that were created for it, whatever a mutating webhook made of them.
func Serves(template *v1beta1.MachineSpec) func(*v1beta1.MachineSet) bool {
	wanted := TemplateHash(template)
	names := []string{meaning.SpellingHash(ImmutableFields(template)), wanted}
	for range maxCollisions {
		names = append(names, NextHash(names[len(names)-1]))
	}
	known := map[*v1beta1.MachineSet]bool{}
	return func(set *v1beta1.MachineSet) bool {
		serves, ok := known[set]
		if !ok {
			createdFor := set.Spec.Selector != nil && slices.Contains(names, set.Spec.Selector.MatchLabels[v1beta1.TemplateHashLabel])
			serves = createdFor || TemplateHash(&set.Spec.Template.Spec) == wanted
			known[set] = serves
		}
		return serves
	}
}
