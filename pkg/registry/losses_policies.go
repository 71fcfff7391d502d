package registry

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// forecastMaximum says what an autoscaler's maximum costs a pool that is above it.
func forecastMaximum(ctx context.Context, r *Registry, a *v1beta1.MachineAutoscaler) (string, error) {
	target, find := a.Spec.ScaleTargetRef, findCached[*v1beta1.MachineSet]
	if target.Kind == "MachineDeployment" {
		find = findCached[*v1beta1.MachineDeployment]
	}
	pool, err := find(ctx, r, a.Namespace, target.Name)
	if pool == nil || ownedByPool(pool) {
		return "", err
	}
	machines, err := r.machinesOf(ctx, pool)
	excess := len(machines) - int(a.Spec.MaxReplicas)
	if excess <= 0 {
		return "", err
	}
	return fmt.Sprintf("spec.maxReplicas of %d %s, as far as their pods fit elsewhere", a.Spec.MaxReplicas, loses(&machines[0].Spec, excess, len(machines))), nil
}

// findCached returns nil if there is no such object.
func findCached[T Object](ctx context.Context, r *Registry, namespace, name string) (Object, error) {
	all, err := listCached[T](ctx, r, namespace)
	if i := slices.IndexFunc(all, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return all[i], nil
	}
	return nil, err
}

// forecastRemediations counts the Machines that a health check finds in trouble from the start. The server reads no
// Nodes, so it knows only those that were usable, and are not now.
func forecastRemediations(ctx context.Context, r *Registry, check *v1beta1.MachineHealthCheck) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(check.Spec.Selector)
	if err != nil || check.Spec.Paused {
		return "", err
	}
	machines, err := listCached[*v1beta1.Machine](ctx, r, check.Namespace)
	unusable := slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool {
		return m.DeletionTimestamp != nil || !selector.Matches(labels.Set(m.Labels)) ||
			m.Status.FirstUsableAt == nil || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionUsable)
	})
	if len(unusable) == 0 {
		return "", err
	}
	return fmt.Sprintf("the check selects %d Machines that are not usable now, and remediates those that stay unhealthy", len(unusable)), nil
}
