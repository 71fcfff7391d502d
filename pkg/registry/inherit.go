package registry

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// adoptees are what a new pool will adopt, such as what an orphaning delete has left of an earlier one.
type adoptees struct {
	// sets are in the order of their revisions. machines have no set.
	sets     []*v1beta1.MachineSet
	machines []*v1beta1.Machine
}

func (r *Registry) adopteesOf(ctx context.Context, pool Object) (a adoptees, err error) {
	if ownedByPool(pool) {
		return a, nil
	}
	machines, err := List[*v1beta1.Machine](ctx, r, pool.GetNamespace())
	if err != nil {
		return a, err
	}
	switch pool := pool.(type) {
	case *v1beta1.MachineSet:
		claims := rollout.Claims(&pool.Spec.PoolSpec)
		a.machines = slices.DeleteFunc(machines, func(m *v1beta1.Machine) bool { return metav1.GetControllerOfNoCopy(m) != nil || !claims(m) })
	case *v1beta1.MachineDeployment:
		sets, err := List[*v1beta1.MachineSet](ctx, r, pool.Namespace)
		if err != nil {
			return a, err
		}
		a.machines = rollout.Strays(pool, sets, machines)
		a.sets = slices.DeleteFunc(sets, func(set *v1beta1.MachineSet) bool {
			return metav1.GetControllerOfNoCopy(set) != nil || !rollout.ClaimsSet(pool, set)
		})
		slices.SortFunc(a.sets, rollout.ByRevision)
	}
	return a, nil
}

func (a adoptees) size() int32 {
	size := int32(len(a.machines))
	for _, set := range a.sets {
		size += ptr.Deref(set.Spec.Replicas, 0)
	}
	return size
}

// version is the kubernetesVersion that the earlier pool had last, or "".
func (a adoptees) version() string {
	switch {
	case len(a.sets) > 0:
		return a.sets[len(a.sets)-1].Spec.Template.Spec.KubernetesVersion
	case len(a.machines) > 0:
		newest := slices.MaxFunc(a.machines, func(a, b *v1beta1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		return rollout.TemplateOf(newest).KubernetesVersion
	}
	return ""
}

// outdated counts the Machines that a deployment's template does not describe.
func (a adoptees) outdated(pool *v1beta1.PoolSpec) int32 {
	return adoptees{
		sets:     slices.DeleteFunc(slices.Clone(a.sets), rollout.Serves(&pool.Template.Spec)),
		machines: slices.DeleteFunc(slices.Clone(a.machines), func(m *v1beta1.Machine) bool { return rollout.MadeFrom(pool, m) }),
	}.size()
}

// inherit fills in the replicas and the version that a new pool leaves out, so that it keeps what it adopts.
// The pool has its selector.
func (r *Registry) inherit(ctx context.Context, kind string, object Object, pool *v1beta1.PoolSpec, status *v1beta1.PoolStatus) error {
	adopted, err := r.adopteesOf(ctx, object)
	if err != nil {
		return err
	}
	if pool.Replicas == nil {
		minimum, given, err := r.minimumReplicas(ctx, kind, object)
		if err != nil {
			return err
		}
		if !given && len(adopted.sets) == 0 {
			minimum, status.ReplicasDefaulted = 1, adopted.size() == 0
		}
		pool.Replicas = new(max(minimum, adopted.size()))
	}
	restore(&pool.Template.Spec.KubernetesVersion, adopted.version())

	if size := adopted.size(); size > *pool.Replicas {
		warning.AddWarning(ctx, "", fmt.Sprintf("the pool adopts %d Machines, and spec.replicas of %d %s", size, *pool.Replicas, loses(&pool.Template.Spec, int(size-*pool.Replicas), int(size))))
	}
	if d, rolls := object.(*v1beta1.MachineDeployment); rolls && d.Spec.Strategy.Type != v1beta1.DeploymentOnDelete {
		if outdated := adopted.outdated(pool); outdated > 0 {
			warning.AddWarning(ctx, "", fmt.Sprintf("the pool adopts %d Machines, and replaces the %d that differ from its template", adopted.size(), outdated))
		}
	}
	return nil
}

// keepInitialHooks records the hooks that a template had before they first changed. Only that tells, of a Machine
// without a record of its own, a hook that is new from one that its owner has removed.
func keepInitialHooks(object, old Object, template, was *Template) {
	switch object.(type) {
	case *v1beta1.Machine, *v1beta1.MachineDeployment:
		return // neither gives hooks to Machines itself
	}
	initial, recorded := old.GetAnnotations()[v1beta1.InitialHooksAnnotation]
	if !recorded {
		if initial = rollout.HookRecord(was.Spec.LifecycleHooks); initial == rollout.HookRecord(template.Spec.LifecycleHooks) {
			return
		}
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{v1beta1.InitialHooksAnnotation: initial}))
}

// ownedByPool says whether an object's controller is of Remuda's API.
func ownedByPool(object Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && owner.APIVersion == groupVersion.String()
}
