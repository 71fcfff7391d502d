package pool

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// byClaimant takes "<namespace>/<name of the owning set>", with an empty name for no owner.
const byClaimant framework.MachineIndex = "claimant"

func claimant(m *v1beta1.Machine) string {
	if metav1.GetControllerOfNoCopy(m) == nil {
		return m.Namespace + "/"
	}
	if owner := ControllerRef(m, setKind.Kind); owner != nil {
		return m.Namespace + "/" + owner.Name
	}
	return ""
}

// ControllerRef returns an object's controlling owner if that is of a kind of ours, or nil.
func ControllerRef(object metav1.Object, kind string) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != (schema.GroupKind{Group: v1beta1.GroupName, Kind: kind}) {
		return nil
	}
	return owner
}

// SetController makes owner the only controller of an object.
func SetController(object metav1.Object, owner *metav1.OwnerReference) {
	others := slices.DeleteFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID || (ref.Controller != nil && *ref.Controller)
	})
	object.SetOwnerReferences(append(others, *owner))
}

// adopt takes the ownerless Machines that a pool's sets select. During a hold it also takes those
// whose owner has a set's name and another UID, as after a restore; at other times they belong to a
// deleted set, and are the garbage collector's. It fails until the cache shows them all as owned,
// so that nothing is created in their place.
func (s *Syncer) adopt(ctx context.Context, pool *Pool) error {
	type adoption struct{ before, after *v1beta1.Machine }
	var adopted []adoption
	for _, set := range pool.Sets {
		selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
		if err != nil || selector.Empty() || set.DeletionTimestamp != nil {
			continue
		}
		candidates := s.env.Machines(byClaimant, set.Namespace+"/")
		if s.env.Installation().Hold != "" {
			candidates = append(candidates, s.env.Machines(byClaimant, set.Namespace+"/"+set.Name)...)
		}
		for _, m := range candidates {
			if m.DeletionTimestamp == nil && !ownedBy(m, set.UID) && selector.Matches(labels.Set(m.Labels)) && s.counts(m) {
				owned := m.DeepCopy()
				SetController(owned, metav1.NewControllerRef(set, setKind))
				adopted = append(adopted, adoption{m, owned})
			}
		}
	}
	if len(adopted) == 0 {
		return nil
	}
	// Machines that a deleted set has just orphaned must not be tied to it again, or they would be deleted with it.
	if err := pool.Confirm(ctx); err != nil {
		return err
	}
	for _, set := range pool.Sets {
		live, err := s.env.Remuda.MachineV1beta1().MachineSets(set.Namespace).Get(ctx, set.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if live.UID != set.UID || !live.DeletionTimestamp.Equal(set.DeletionTimestamp) {
			return ErrStale
		}
	}
	if err := inParallel(ctx, adopted, func(a adoption) error {
		_, err := patch.Object(ctx, s.env.Remuda.MachineV1beta1().Machines(a.before.Namespace), a.before, a.after)
		return err
	}); err != nil {
		return fmt.Errorf("adopting a Machine: %w", err)
	}
	return ErrStale
}
