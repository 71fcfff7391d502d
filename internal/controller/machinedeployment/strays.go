package machinedeployment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// recoverSets brings back the sets that were deleted without their Machines, so that the deployment does not create
// others in their place. It fails until they are back.
func (sc *scope) recoverSets(ctx context.Context) error {
	owned := 0
	for _, set := range sc.Sets {
		machines := slices.DeleteFunc(sc.env.Machines(framework.ByOwner, string(set.UID)), func(m *v1beta1.Machine) bool { return m.DeletionTimestamp != nil })
		owned += len(machines)
		if set.DeletionTimestamp != nil && slices.Contains(set.Finalizers, metav1.FinalizerOrphanDependents) && (len(machines) > 0 || ptr.Deref(set.Spec.Replicas, 0) > 0) {
			return sc.waitFor(ctx, framework.Blockerf(v1beta1.ReasonSetOrphaning,
				"MachineSet %s is being deleted without its Machines; they are adopted again once the cluster's garbage collector has released them", set.Name))
		}
	}
	replicas := int(ptr.Deref(sc.Spec.Replicas, 1))
	if owned >= replicas || sc.env.Installation().Hold != "" {
		return nil
	}
	machines, _ := sc.env.Informers.Machine().V1beta1().Machines().Lister().Machines(sc.deployment.Namespace).List(labels.Everything()) // a lister's List cannot fail
	if err := sc.syncer.ConfirmOwners(ctx, machines); err != nil {
		return err
	}
	strays := rollout.Strays(sc.deployment, sc.neighbours, machines)
	// More than fit have been replaced already. Whoever kept them did not ask for a surplus to be destroyed.
	if surge, _ := rollout.Budgets(&sc.deployment.Spec); len(strays) == 0 || (owned > 0 && owned+len(strays) > replicas+surge) {
		return nil
	}
	if err := sc.Confirm(ctx); err != nil {
		return err
	}
	byHash := map[string][]*v1beta1.Machine{}
	for _, m := range strays {
		hash := m.Labels[v1beta1.TemplateHashLabel]
		byHash[hash] = append(byHash[hash], m)
	}
	for _, hash := range slices.Sorted(maps.Keys(byHash)) {
		_, err := sc.setClient().Create(ctx, sc.setFor(hash, byHash[hash]), metav1.CreateOptions{})
		if pool.IsRejection(err) {
			return sc.waitFor(ctx, sc.ExplainRejection(err))
		} else if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating a MachineSet for orphaned Machines: %w", err)
		}
	}
	return pool.ErrStale
}

// setFor returns a set that adopts the Machines of one former set. It has the deployment's template and never theirs:
// a tenant can label any Machine in its namespace as a stray, and can scale any set without a grant for its template.
func (sc *scope) setFor(hash string, machines []*v1beta1.Machine) *v1beta1.MachineSet {
	set := sc.newSet(hash)
	set.Labels[v1beta1.TemplateHashLabel], set.Spec.Selector.MatchLabels[v1beta1.TemplateHashLabel] = hash, hash
	delete(set.Annotations, v1beta1.RevisionAnnotation)
	set.Spec.Replicas = new(int32(len(machines)))
	if !slices.ContainsFunc(machines, func(m *v1beta1.Machine) bool { return rollout.MadeFrom(sc.Spec, m) }) {
		pool.MarkAsHolder(set)
	}
	copySettings(set, sc.deployment)
	return set
}

// holdsOnlyCurrent reports whether the template has come back to what a holder's Machines were created from.
func (sc *scope) holdsOnlyCurrent(holder *v1beta1.MachineSet) bool {
	return !slices.ContainsFunc(sc.env.Machines(framework.ByOwner, string(holder.UID)), func(m *v1beta1.Machine) bool { return !rollout.MadeFrom(sc.Spec, m) })
}

// waitFor shows why nothing can be decided, and ends the reconcile.
func (sc *scope) waitFor(ctx context.Context, blocker *framework.Blocker) error {
	sc.SetCondition(v1beta1.ConditionBlocked, true, *blocker)
	if !equality.Semantic.DeepEqual(sc.deployment.Status, sc.updated.Status) {
		if _, err := patch.Status(ctx, sc.env.Remuda.MachineV1beta1().MachineDeployments(sc.deployment.Namespace), sc.deployment, sc.updated); err != nil {
			return err
		}
	}
	return pool.ErrStale
}
