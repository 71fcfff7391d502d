package restriction

import (
	"context"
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

// protector names what protects the object, if anything does. A deployment's set follows the deployment's
// field for as long as it has Machines, which would be deleted with it.
func (r *review) protector(ctx context.Context) (string, error) {
	owner := metav1.GetControllerOfNoCopy(r.old)
	if owner == nil || !ownGroup(*owner) {
		if r.Registry.DeletionProtected(r.old) {
			return "it", nil
		}
		return "", nil
	}
	if set, isSet := r.old.(*v1beta1.MachineSet); !isSet || ptr.Deref(set.Spec.Replicas, 0) == 0 {
		return "", nil
	}
	pools, err := r.Registry.Pools(ctx, r.GetNamespace())
	if slices.ContainsFunc(pools, func(pool registry.Object) bool {
		return pool.GetUID() == owner.UID && r.Registry.DeletionProtected(pool)
	}) {
		return "its " + owner.Kind + " " + owner.Name, nil
	}
	return "", err
}

// checkHold rejects every caller. A deletion cannot be taken back, and after a restore the garbage
// collector would start one for each Machine whose owner has a new UID.
func (r *review) checkHold(ctx context.Context) error {
	if r.Registry.Template(r.old) == nil {
		return nil
	}
	hold, err := r.hold(ctx)
	if hold == "" {
		return err
	}
	if r.deletesPlaceholder() {
		if granted, err := r.hasPermission(ctx, adopt); granted || err != nil {
			return err
		}
	}
	return reject("Remuda is on hold, so no Machine or pool can be deleted until the hold is released: %s", hold)
}

// deletesPlaceholder says whether the request deletes one exact version of a Machine that has neither created nor
// adopted an instance. A restore does so when a manifest was applied again under the name of a Machine in the backup.
func (r *review) deletesPlaceholder() bool {
	m, isMachine := r.old.(*v1beta1.Machine)
	options, _ := r.GetOperationOptions().(*metav1.DeleteOptions)
	return isMachine && m.Status.CreateRequestedAt == nil && m.Status.ProvisionedAt == nil &&
		options != nil && options.Preconditions != nil && options.Preconditions.ResourceVersion != nil
}
