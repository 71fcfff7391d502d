package rollout

import (
	"cmp"
	"strconv"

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
