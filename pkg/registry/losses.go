package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// A forecast says which machines or pods a change to a spec costs, or returns "".
type forecast[T Object] func(ctx context.Context, r *Registry, object, old T) (string, error)

// forecasts returns those of a kind.
func (k *kind[T]) forecasts() []forecast[T] {
	all := []forecast[T]{k.forecastScaleDown, k.forecastEvictions}
	if k.warnOnUpdate != nil {
		all = append(all, k.warnOnUpdate)
	}
	return all
}

// asWarnings returns what to send for the result of a forecast.
func asWarnings(text string, err error) []string {
	switch {
	case err != nil:
		return []string{"this change may replace Machines or evict pods; counting them failed: " + err.Error()}
	case text != "":
		return []string{text}
	}
	return nil
}

// loses says what becomes of some of a pool's Machines when they are deleted.
func loses(template *v1beta1.MachineSpec, count, of int) string {
	return fmt.Sprintf("deletes %d of %d Machines, %s", count, of, fate(template, "their"))
}

// fate says what a deletion does to Nodes and instances. whose is "its" or "their".
func fate(spec *v1beta1.MachineSpec, whose string) string {
	instance := whose + " instance"
	if whose == "their" {
		instance += "s"
	}
	switch {
	case spec.Deletion.Instance == v1beta1.InstanceRelease:
		return "and leaves " + instance + " running"
	case spec.Deletion.Drain == v1beta1.DrainSkip:
		return "and destroys " + instance + " without a drain"
	}
	return "evicts " + whose + " pods and destroys " + instance
}

// machinesOf returns, from the cache, the Machines that an object with a template stands for, but for those that
// are being deleted.
func (r *Registry) machinesOf(ctx context.Context, object Object) ([]*v1beta1.Machine, error) {
	owners := sets.New(object.GetUID())
	belongs := func(m *v1beta1.Machine) bool { return owners.Has(controllerUID(m)) }
	switch object := object.(type) {
	case *v1beta1.Machine:
		return []*v1beta1.Machine{object}, nil
	case *v1beta1.ControlPlaneMachineSet:
		belongs = func(m *v1beta1.Machine) bool {
			return m.Spec.Role == v1beta1.RoleControlPlane && object.Spec.State == v1beta1.ControlPlaneActive
		}
	case *v1beta1.MachineDeployment:
		all, err := listCached[*v1beta1.MachineSet](ctx, r, object.Namespace)
		if err != nil {
			return nil, err
		}
		for _, set := range all {
			if metav1.IsControlledBy(set, object) {
				owners.Insert(set.UID)
			}
		}
	}
	machines, err := listCached[*v1beta1.Machine](ctx, r, object.GetNamespace())
	return slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool { return m.DeletionTimestamp != nil || !belongs(m) }), err
}

func controllerUID(object Object) types.UID {
	return ptr.Deref(metav1.GetControllerOfNoCopy(object), metav1.OwnerReference{UID: "none"}).UID
}

// forecastScaleDown passes over a deployment's set, whose replicas only report.
func (k *kind[T]) forecastScaleDown(ctx context.Context, r *Registry, object, old T) (string, error) {
	if k.pool == nil || ownedByPool(object) {
		return "", nil
	}
	pool, _ := k.pool(object)
	was, _ := k.pool(old)
	replicas, before := int(ptr.Deref(pool.Replicas, 0)), int(ptr.Deref(was.Replicas, 0))
	if replicas >= before {
		return "", nil
	}
	machines, err := r.machinesOf(ctx, object)
	if len(machines) <= replicas {
		return "", err
	}
	return fmt.Sprintf("lowering spec.replicas to %d %s", replicas, loses(&pool.Template.Spec, min(len(machines), before)-replicas, len(machines))), nil
}

// forecastEvictions is for NoExecute taints, which evict with no regard to PodDisruptionBudgets.
func (k *kind[T]) forecastEvictions(ctx context.Context, r *Registry, object, old T) (string, error) {
	template := k.templateOf(object)
	if template == nil {
		return "", nil
	}
	added := addedNoExecute(template.Spec.Node.Taints, k.templateOf(old).Spec.Node.Taints)
	if added == "" {
		return "", nil
	}
	machines, err := r.machinesOf(ctx, object)
	return evicts(template.Path.Child("node", "taints").String(), added, machines), err
}

func warnOfClassTaints(ctx context.Context, r *Registry, class, old *v1beta1.MachineClass) error {
	added := addedNoExecute(class.Spec.Node.Taints, old.Spec.Node.Taints)
	if added == "" {
		return nil
	}
	machines, err := listCached[*v1beta1.Machine](ctx, r, "")
	if text := evicts("spec.node.taints", added, slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool { return m.Spec.ClassName != class.Name })); text != "" {
		warning.AddWarning(ctx, "", text)
	}
	return err
}

// addedNoExecute names the NoExecute taints that are new, or have a new value.
func addedNoExecute(taints, old []corev1.Taint) string {
	var added []string
	for _, taint := range taints {
		if taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(old, func(had corev1.Taint) bool { return had.ToString() == taint.ToString() }) {
			added = append(added, taint.ToString())
		}
	}
	return strings.Join(added, ", ")
}

func evicts(field, taints string, machines []*v1beta1.Machine) string {
	joined := slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool { return m.Status.NodeRef == nil })
	if len(joined) == 0 {
		return ""
	}
	return fmt.Sprintf("%s: %s evicts the pods that do not tolerate it from %d Nodes at once, whatever their PodDisruptionBudgets", field, taints, len(joined))
}

func forecastControlPlane(ctx context.Context, r *Registry, set, old *v1beta1.ControlPlaneMachineSet) (string, error) {
	var fields []string
	for _, path := range rollout.ChangedFields(&old.Spec.Template.Spec, &set.Spec.Template.Spec) {
		fields = append(fields, templatePath.Child(path).String())
	}
	if !meaning.Equal(v1beta1.PoolSpec{Zones: old.Spec.Zones}, v1beta1.PoolSpec{Zones: set.Spec.Zones}) {
		fields = append(fields, "spec.zones")
	}
	// The status knows how many Machines differ from a template that stays as it is.
	if old.Status.UpdatedReplicas < old.Status.Replicas || old.Status.ObservedGeneration != old.Generation {
		if set.Spec.State != old.Spec.State {
			fields = append(fields, "spec.state")
		}
		if old.Spec.Strategy.Type == v1beta1.ControlPlaneOnDelete {
			fields = append(fields, "spec.strategy.type")
		}
	}
	if len(fields) == 0 || set.Spec.Strategy.Type == v1beta1.ControlPlaneOnDelete {
		return "", nil
	}
	machines, err := r.machinesOf(ctx, set)
	if len(machines) == 0 {
		return "", err
	}
	return fmt.Sprintf("changing %s replaces each of the %d control-plane Machines that differs from the set", strings.Join(fields, ", "), len(machines)), nil
}

func forecastOrphanRemoval(_ context.Context, _ *Registry, account, old *v1beta1.CloudAccount) (string, error) {
	added := sets.New(account.Spec.RemoveOrphans...).Delete(old.Spec.RemoveOrphans...)
	if added.Len() == 0 {
		return "", nil
	}
	return fmt.Sprintf("spec.removeOrphans destroys %d instances, unless they have Machines, with no drain", added.Len()), nil
}

// warnOfDelete says what a deletion that has been admitted costs.
func (s *store[T]) warnOfDelete(ctx context.Context, object T, options *metav1.DeleteOptions) {
	if object.GetDeletionTimestamp() != nil {
		return
	}
	if m, isMachine := any(object).(*v1beta1.Machine); isMachine {
		warnOfLoss(ctx, "deleting the Machine "+m.Name, m)
	}
	if s.kind.pool == nil || Orphans(object, options) {
		return
	}
	what := fmt.Sprintf("deleting the %s %s", s.kind.name(), object.GetName())
	if machines, err := s.registry.machinesOf(ctx, object); err != nil {
		warning.AddWarning(ctx, "", what+" deletes its Machines; counting them failed: "+err.Error())
	} else if len(machines) > 0 {
		warning.AddWarning(ctx, "", what+" "+loses(s.kind.templateOf(object).Spec, len(machines), len(machines)))
	}
}

// warnOfLoss warns of a request that ends in a Machine's deletion, if its instance is destroyed with it.
func warnOfLoss(ctx context.Context, request string, m *v1beta1.Machine) {
	if (m.Status.CreateRequestedAt != nil || m.Status.ProvisionedAt != nil) && m.Status.FailureReason != v1beta1.ReasonInstanceVanished &&
		m.Spec.Deletion.Instance != v1beta1.InstanceRelease {
		warning.AddWarning(ctx, "", request+" "+strings.TrimPrefix(fate(&m.Spec, "its"), "and "))
	}
}

// Orphans says whether a deletion leaves an object's dependents alone. The options may be nil.
func Orphans(object Object, options *metav1.DeleteOptions) bool {
	switch {
	case options != nil && options.OrphanDependents != nil: //nolint:staticcheck // the server still honours it
		return *options.OrphanDependents //nolint:staticcheck // as above
	case options != nil && options.PropagationPolicy != nil:
		return *options.PropagationPolicy == metav1.DeletePropagationOrphan
	}
	return slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
