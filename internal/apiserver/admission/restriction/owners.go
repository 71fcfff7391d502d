package restriction

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// checkOwners makes sure that a new owner reference names what it claims to. Controllers look objects
// up by their owner's UID, and the garbage collector deletes whatever has no owner of that UID.
func (r *review) checkOwners(ctx context.Context) error {
	added := r.addedOwners()
	if len(added) == 0 || r.GetNamespace() == "" {
		return nil
	}
	// A dump is checked whoever applies it, since its owner may be long gone. So is an adoption, which may have
	// been delayed on its way.
	trusted, err := r.hasPermission(ctx, privileged)
	if err != nil || (trusted && r.old == nil && !r.adopts()) {
		return err
	}
	for _, ref := range added {
		if err := r.checkOwner(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

func (r *review) checkOwner(ctx context.Context, ref metav1.OwnerReference) error {
	if !ownGroup(ref) {
		switch r.object.(type) {
		case *v1beta1.Machine, *v1beta1.MachineSet:
			return r.require(ctx, privileged, fmt.Sprintf("an owner reference to the %s %q, which is not of Remuda's API,", ref.Kind, ref.Name))
		}
		return nil
	}
	owner, err := r.Registry.Owner(ctx, r.GetNamespace(), ref)
	if errors.Is(err, registry.ErrNoOwner) {
		return reject("metadata.ownerReferences: the namespace %q has no %s %q with the uid %s; leave the reference out, and a pool that selects the object adopts it",
			r.GetNamespace(), ref.Kind, ref.Name, ref.UID)
	}
	if err == nil && r.old != nil && owner.GetDeletionTimestamp() != nil {
		return reject("metadata.ownerReferences: the %s %q is being deleted, and would take the object with it", ref.Kind, ref.Name)
	}
	return err
}

// checkOrphaning keeps an owner that was deleted without its dependents until none of them names it. The garbage
// collector releases only those that its cache shows, and would later delete the others for lack of an owner. It tries
// again after a rejection.
func (r *review) checkOrphaning(ctx context.Context) error {
	orphans := func(object registry.Object) bool {
		return slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
	}
	if r.old.GetDeletionTimestamp() == nil || !orphans(r.old) || orphans(r.object) || r.GetNamespace() == "" {
		return nil
	}
	if err := rejectDependents[*v1beta1.MachineSet](ctx, r, "MachineSet"); err != nil {
		return err
	}
	return rejectDependents[*v1beta1.Machine](ctx, r, "Machine")
}

func rejectDependents[T registry.Object](ctx context.Context, r *review, kind string) error {
	objects, err := registry.List[T](ctx, r.Registry, r.GetNamespace())
	for _, object := range objects {
		if object.GetDeletionTimestamp() == nil &&
			slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == r.old.GetUID() }) {
			return reject("the %s %s still names it as an owner, and would be deleted with it; the finalizer %q stays until that reference has gone",
				kind, object.GetName(), metav1.FinalizerOrphanDependents)
		}
	}
	return err
}

func (r *review) addedOwners() []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(r.object.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return r.old != nil && slices.ContainsFunc(r.old.GetOwnerReferences(), func(old metav1.OwnerReference) bool {
			return old.UID == ref.UID && old.APIVersion == ref.APIVersion && old.Kind == ref.Kind && old.Name == ref.Name
		})
	})
}

func ownGroup(ref metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == v1beta1.GroupName
}
