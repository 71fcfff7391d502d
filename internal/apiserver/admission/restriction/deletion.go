package restriction

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// checkDeletionProtection gives way to the deletion of the namespace, which takes the pool's Machines
// in any case.
func (r *review) checkDeletionProtection(ctx context.Context) error {
	protector, err := r.protector(ctx)
	if protector == "" {
		return err
	}
	namespace, err := r.liveNamespace(ctx)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if err == nil && namespace.DeletionTimestamp != nil {
		return nil
	}
	return reject("%s has spec.deletionProtection set: unset that first", protector)
}

// protector names the protected pool that a deletion would take away or empty, if there is one.
func (r *review) protector(ctx context.Context) (string, error) {
	if r.Registry.DeletionProtected(r.old) {
		return "it", nil
	}
	switch old := r.old.(type) {
	case *v1beta1.Machine:
		// A request without a name deletes a collection. Machines may be deleted only one by one.
		if r.GetName() == "" {
			return r.protectedOwner(ctx, old)
		}
	case *v1beta1.MachineSet:
		protector, err := r.protectedOwner(ctx, old)
		if protector == "" || ptr.Deref(old.Spec.Replicas, 0) > 0 {
			return protector, err
		}
		// The replicas of a deployment's set only report, and may be behind or have been edited.
		machines, err := registry.List[*v1beta1.Machine](ctx, r.Registry, old.Namespace)
		if slices.ContainsFunc(machines, func(m *v1beta1.Machine) bool { return m.DeletionTimestamp == nil && metav1.IsControlledBy(m, old) }) {
			return protector, nil
		}
		return "", err
	case *v1beta1.MachineDeployment:
		if options, _ := r.GetOperationOptions().(*metav1.DeleteOptions); registry.Orphans(old, options) {
			return "", nil
		}
		sets, err := registry.List[*v1beta1.MachineSet](ctx, r.Registry, old.Namespace)
		if i := slices.IndexFunc(sets, func(set *v1beta1.MachineSet) bool {
			return set.Spec.DeletionProtection && metav1.IsControlledBy(set, old)
		}); i >= 0 {
			return "its MachineSet " + sets[i].Name, nil
		}
		return "", err
	}
	return "", nil
}

// protectedOwner looks at an object's set and deployment.
func (r *review) protectedOwner(ctx context.Context, object registry.Object) (string, error) {
	for _, kind := range []string{"MachineSet", "MachineDeployment"} {
		ref := metav1.GetControllerOfNoCopy(object)
		if ref == nil || ref.Kind != kind {
			continue
		}
		owner, err := r.Registry.Owner(ctx, object.GetNamespace(), *ref)
		if errors.Is(err, registry.ErrNoOwner) {
			break
		} else if err != nil {
			return "", err
		}
		if r.Registry.DeletionProtected(owner) {
			return "its " + kind + " " + ref.Name, nil
		}
		object = owner
	}
	return "", nil
}

// checkHold rejects every caller. A deletion cannot be taken back, and during a restore the garbage
// collector would start one for each Machine whose owner is not back yet.
func (r *review) checkHold(ctx context.Context) error {
	if r.Registry.Template(r.old) == nil {
		return nil
	}
	hold, err := r.hold(ctx)
	if hold == "" {
		return err
	}
	return reject("Remuda is on hold, so no Machine or pool can be deleted until the hold is released: %s", hold)
}

// checkEmptying keeps a client that passes for the namespace controller from having its deletion recorded as the namespace's.
func (r *review) checkEmptying(ctx context.Context) error {
	if !registry.ByNamespaceController(ctx) || r.Registry.Template(r.old) == nil {
		return nil
	}
	if cached, err := r.Namespaces.Get(r.GetNamespace()); err == nil && cached.DeletionTimestamp != nil {
		return nil
	}
	switch namespace, err := r.liveNamespace(ctx); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil || namespace.DeletionTimestamp != nil:
		return err
	}
	return reject("the request's User-Agent is the namespace controller's, and the namespace is not being deleted")
}
