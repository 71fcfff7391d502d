package restriction

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// checkInheritance keeps a tenant from offering machines that it created to a pool that has an
// administrator's settings, and an administrator's to a pool that lacks them. A pool adopts what it selects,
// and replaces its settings.
func (r *review) checkInheritance(ctx context.Context) error {
	template := r.Registry.Template(r.object)
	if template == nil {
		return nil
	}
	owners := r.addedOwners()
	if r.old != nil && len(owners) == 0 && maps.Equal(r.object.GetLabels(), r.old.GetLabels()) && maps.Equal(template.Labels, r.Registry.Template(r.old).Labels) {
		return nil
	}
	if granted, err := r.hasPermission(ctx, privileged); granted || err != nil {
		return err
	}
	pools, err := r.Registry.Pools(ctx, r.GetNamespace())
	if err != nil {
		return err
	}
	for _, pool := range pools {
		theirs := r.Registry.Template(pool)
		named := slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return ref.UID == pool.GetUID() })
		if !named && !r.reaches(theirs, r.object) {
			continue
		}
		if err := r.requirePrivileged(ctx, onlyIn(theirs, template), fmt.Sprintf("joining the pool %q, which would pass on its %%s,", pool.GetName())); err != nil {
			return err
		}
		if r.old != nil && (named || !r.reaches(theirs, r.old)) {
			if err := r.requirePrivileged(ctx, onlyIn(template, theirs), fmt.Sprintf("joining the pool %q, which would take away %%s,", pool.GetName())); err != nil {
				return err
			}
		}
	}
	if r.old == nil && template.Selector != nil {
		return r.checkReach(ctx, template, pools)
	}
	return nil
}

// checkReach judges a new pool by what it selects. Its selector cannot change afterwards.
func (r *review) checkReach(ctx context.Context, template *registry.Template, pools []registry.Object) error {
	machines, err := r.Registry.Machines(ctx, r.GetNamespace())
	if err != nil {
		return err
	}
	others := slices.Clone(pools)
	for i := range machines {
		others = append(others, &machines[i])
	}
	for _, other := range others {
		if other.GetDeletionTimestamp() != nil || !r.reaches(template, other) {
			continue
		}
		if err := r.requirePrivileged(ctx, onlyIn(r.Registry.Template(other), template), fmt.Sprintf("selecting %q, which would lose its %%s,", other.GetName())); err != nil {
			return err
		}
	}
	return nil
}

// reaches says whether a pool selects an object, or the Machines that the object creates.
func (r *review) reaches(pool *registry.Template, object registry.Object) bool {
	return selects(pool.Selector, object.GetLabels()) || selects(pool.Selector, r.Registry.Template(object).Labels)
}

// onlyIn returns the privileged settings of one template that another lacks. A class's taint is in no template.
func onlyIn(one, other *registry.Template) sets.Set[setting] {
	found := slices.DeleteFunc(templateSettings(one), func(s setting) bool {
		return s.nodeKey == v1beta1.DedicatedTaint && one.Spec.ClassName != "" && one.Selector == nil
	})
	return sets.New(found...).Delete(templateSettings(&registry.Template{Spec: other.Spec, Path: one.Path})...)
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
