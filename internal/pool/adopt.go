package pool

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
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

// holderRevision comes before every real one.
const holderRevision = "0"

// MarkAsHolder says of a deployment's set that it only holds Machines, which its template does not describe.
func MarkAsHolder(set *v1beta1.MachineSet) {
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1beta1.RevisionAnnotation, holderRevision)
}

// IsHolder reports whether a set has been marked so. It is no revision to use, or to go back to.
func IsHolder(set *v1beta1.MachineSet) bool {
	return set.Annotations[v1beta1.RevisionAnnotation] == holderRevision
}

// adopt takes the ownerless Machines that a pool's sets claim. It fails until the cache shows them all as owned,
// so that nothing is created in their place.
func (s *Syncer) adopt(ctx context.Context, pool *Pool) error {
	type adoption struct{ before, after *v1beta1.Machine }
	var adopted []adoption
	for _, set := range pool.Sets {
		if set.DeletionTimestamp != nil {
			continue
		}
		candidates := s.env.Machines(byClaimant, set.Namespace+"/")
		namesakes := s.env.Machines(byClaimant, set.Namespace+"/"+set.Name)
		if err := s.ConfirmOwners(ctx, slices.DeleteFunc(namesakes, func(m *v1beta1.Machine) bool { return ownedBy(m, set.UID) })); err != nil {
			return err
		}
		claims := rollout.Claims(&set.Spec.PoolSpec)
		for _, m := range candidates {
			if claims(m) && s.counts(m) {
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
	if err := s.confirm(ctx, pool, pool.Sets); err != nil {
		return err
	}
	if err := inParallel(ctx, adopted, func(a adoption) error {
		_, err := patch.Object(ctx, s.env.Remuda.MachineV1beta1().Machines(a.before.Namespace), a.before, a.after)
		return err
	}); err != nil {
		return fmt.Errorf("adopting a Machine: %w", err)
	}
	return ErrStale
}

// confirm makes sure that a pool is as the cache shows it, and that the deletion of none of some sets has begun
// unseen. The Machines that such a set has orphaned would seem to be missing.
func (s *Syncer) confirm(ctx context.Context, pool *Pool, sets []*v1beta1.MachineSet) error {
	if err := pool.Confirm(ctx); err != nil {
		return err
	}
	for _, set := range sets {
		if set.UID == pool.Object.GetUID() {
			continue
		}
		live, err := s.env.Remuda.MachineV1beta1().MachineSets(set.Namespace).Get(ctx, set.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || (err == nil && (live.UID != set.UID || !live.DeletionTimestamp.Equal(set.DeletionTimestamp))) {
			return ErrStale
		} else if err != nil {
			return err
		}
	}
	return nil
}

// inUse returns the sets that have Machines, or get the next one.
func (p *Pool) inUse() []*v1beta1.MachineSet {
	return slices.DeleteFunc(slices.Clone(p.Sets), func(set *v1beta1.MachineSet) bool { return set != p.Current && ptr.Deref(set.Spec.Replicas, 0) == 0 })
}

// ConfirmOwners fails while the cache shows Machines with a set that is gone, although that has orphaned them. A
// set goes only once it has orphaned all of its Machines, so one of them speaks for the rest.
func (s *Syncer) ConfirmOwners(ctx context.Context, machines []*v1beta1.Machine) error {
	seen := map[types.UID]bool{}
	for _, m := range machines {
		if m.DeletionTimestamp != nil || seen[ownerOf(m)] {
			continue
		}
		seen[ownerOf(m)] = true
		owner := ControllerRef(m, setKind.Kind)
		if owner == nil {
			continue
		}
		if set, err := s.env.Informers.Machine().V1beta1().MachineSets().Lister().MachineSets(m.Namespace).Get(owner.Name); err == nil && set.UID == owner.UID {
			continue
		}
		live, err := s.env.Remuda.MachineV1beta1().Machines(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || (err == nil && !ownedBy(live, owner.UID)) {
			return ErrStale
		} else if err != nil {
			return err
		}
	}
	return nil
}
