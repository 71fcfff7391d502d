package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
	"github.com/remuda-io/remuda/pkg/apis/machine/window"
)

// minimumReplicas returns the minimum of a pool's autoscaler, and whether it has one.
func (r *Registry) minimumReplicas(ctx context.Context, kind string, pool Object) (int32, bool, error) {
	autoscalers, err := listCached[*v1beta1.MachineAutoscaler](ctx, r, pool.GetNamespace())
	if err != nil {
		return 0, false, err
	}
	autoscalers = slices.DeleteFunc(autoscalers, func(a *v1beta1.MachineAutoscaler) bool {
		return a.Spec.ScaleTargetRef.Kind != kind || a.Spec.ScaleTargetRef.Name != pool.GetName()
	})
	if len(autoscalers) > 0 {
		oldest := slices.MinFunc(autoscalers, func(a, b *v1beta1.MachineAutoscaler) int {
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		})
		least, _, _ := window.Bounds(&oldest.Spec, time.Now())
		return least, true, nil
	}
	if minimum, err := strconv.ParseInt(pool.GetAnnotations()[v1beta1.MinSizeAnnotation], 10, 32); err == nil {
		return int32(minimum), true, nil
	}
	return 0, false, nil
}

// validateAnnotations checks those that the upstream autoscaler reads from a pool.
func (k *kind[T]) validateAnnotations(object T) field.ErrorList {
	if k.pool == nil {
		return nil
	}
	return validation.ValidateAutoscalerAnnotations(object.GetAnnotations())
}

// setPoolFields fills in a new pool's selector.
func setPoolFields(pool *v1beta1.PoolSpec, label, name string) *field.Error {
	if pool.Selector != nil {
		return nil
	}
	if len(name) > content.LabelValueMaxLength {
		return field.Invalid(field.NewPath("metadata", "name"), name, "must have at most 63 characters, unless spec.selector is given")
	}
	pool.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{label: name}}
	labelTemplate(pool, label, name)
	return nil
}

func restorePoolFields(pool, old *v1beta1.PoolSpec, label, name string) {
	restore(&pool.Replicas, ptr.To(ptr.Deref(old.Replicas, 1)))
	restore(&pool.Selector, old.Selector.DeepCopy())
	if pool.Selector != nil && pool.Selector.MatchLabels[label] == name {
		labelTemplate(pool, label, name)
	}
}

// labelTemplate adds the default selector's label, and leaves a different value for validation to reject.
func labelTemplate(pool *v1beta1.PoolSpec, label, name string) {
	pool.Template.Metadata.Labels = labels.Merge(labels.Set{label: name}, pool.Template.Metadata.Labels)
}

// poolColumns are the counts that every pool shows.
func poolColumns[T Object](pool func(T) (*v1beta1.PoolSpec, *v1beta1.PoolStatus)) []column[T] {
	spec := func(object T) *v1beta1.PoolSpec { spec, _ := pool(object); return spec }
	status := func(object T) *v1beta1.PoolStatus { _, status := pool(object); return status }
	return []column[T]{
		numberColumn("Desired", "The number of Machines wanted.", func(o T) int32 { return ptr.Deref(spec(o).Replicas, 0) }),
		numberColumn("Current", "Machines that are not being deleted.", func(o T) int32 { return status(o).Replicas }),
		numberColumn("Ready", "Machines whose Nodes are Ready.", func(o T) int32 { return status(o).ReadyReplicas }),
		numberColumn("Available", "Machines that have been usable for minReadySeconds.", func(o T) int32 { return status(o).AvailableReplicas }),
		numberColumn("Drifted", "Machines that would be created differently now, or have reached maxAge.", func(o T) int32 { return status(o).DriftedReplicas }),
		numberColumn("Overdue", "Drifted Machines that are past an administrator's deadline.", func(o T) int32 { return status(o).OverdueReplicas }),
		textColumn("Class", "The template's MachineClass.", func(o T) string { return spec(o).Template.Spec.ClassName }).wide(),
		textColumn("Account", "The template's CloudAccount.", func(o T) string { return spec(o).Template.Spec.Account }).wide(),
		textColumn("Version", "The template's Kubernetes version.", func(o T) string { return spec(o).Template.Spec.KubernetesVersion }).wide(),
		numberColumn("On-fallback", "Machines that were created with a fallback.", func(o T) int32 { return status(o).FallbackReplicas }).wide(),
	}
}

// DeletionProtected says whether an object is a pool with deletionProtection set.
func (r *Registry) DeletionProtected(object Object) bool {
	protection := part(object, "Spec").FieldByName("DeletionProtection")
	return protection.IsValid() && protection.Bool()
}

// remove lowers a pool's replicas by one, and records which Machine is to be deleted.
func (s *store[T]) remove(ctx context.Context, object T, request *v1beta1.RemoveRequest) error {
	if request.Machine == "" {
		return invalid(request, field.Required(field.NewPath("machine"), ""))
	}
	if owner := metav1.GetControllerOfNoCopy(object); ownedByPool(object) {
		return apierrors.NewBadRequest(fmt.Sprintf("the %s %s decides this set's replicas: remove the machine from that", owner.Kind, owner.Name))
	}
	spec, status := s.kind.pool(object)
	// The Machine is read after the pool. A controller deletes it before it clears the entry, so a
	// repeated request finds either the entry or a Machine that is leaving.
	machine, err := Get[*v1beta1.Machine](ctx, s.registry, object.GetNamespace(), request.Machine)
	pending := slices.IndexFunc(status.PendingRemovals, func(p v1beta1.PendingRemoval) bool { return p.Machine == request.Machine })
	if pending >= 0 && (apierrors.IsNotFound(err) || (err == nil && status.PendingRemovals[pending].UID == machine.UID)) {
		return nil
	}
	if err != nil {
		return err
	}
	switch member, err := s.registry.controls(ctx, object, machine); {
	case err != nil:
		return err
	case !member:
		return apierrors.NewBadRequest(fmt.Sprintf("the Machine %s does not belong to the %s %s", machine.Name, s.kind.name(), object.GetName()))
	case machine.DeletionTimestamp != nil:
		return nil
	case ptr.Deref(spec.Replicas, 0) == 0:
		return s.conflict(object.GetName(), errors.New("its replicas are already 0"))
	}
	if pending >= 0 {
		status.PendingRemovals = slices.Delete(status.PendingRemovals, pending, pending+1)
	}
	warnOfLoss(ctx, "removing the Machine "+machine.Name, machine)
	*spec.Replicas--
	status.PendingRemovals = append(status.PendingRemovals, v1beta1.PendingRemoval{
		Machine: machine.Name, UID: machine.UID, Origin: originOf(ctx, request.DeepCopy(), string(v1beta1.DisruptionResize)),
	})
	return nil
}

// controls says whether pool controls a Machine, itself or through a set.
func (r *Registry) controls(ctx context.Context, pool Object, machine *v1beta1.Machine) (bool, error) {
	ref := metav1.GetControllerOfNoCopy(machine)
	if ref == nil || ref.UID == pool.GetUID() {
		return ref != nil, nil
	}
	set, err := r.Owner(ctx, machine.Namespace, *ref)
	if errors.Is(err, ErrNoOwner) {
		return false, nil
	}
	return err == nil && metav1.IsControlledBy(set, pool), err
}
