package machinedeployment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// formerRevisions bounds RevisionHistoryAnnotation.
const formerRevisions = 20

func (sc *scope) setClient() typed.MachineSetInterface {
	return sc.env.Remuda.MachineV1beta1().MachineSets(sc.deployment.Namespace)
}

// claimSets finds the deployment's sets, oldest revision first. If it adopts any, it fails until the cache shows that.
func (sc *scope) claimSets(ctx context.Context) error {
	sc.neighbours, _ = sc.sets.MachineSets(sc.deployment.Namespace).List(labels.Everything()) // a lister's List cannot fail
	for _, set := range sc.neighbours {
		if metav1.IsControlledBy(set, sc.deployment) {
			sc.Sets = append(sc.Sets, set)
			continue
		}
		if adopts, err := sc.mayAdopt(ctx, set); err != nil {
			return err
		} else if !adopts {
			continue
		}
		if err := sc.Confirm(ctx); err != nil {
			return err
		}
		adopted := set.DeepCopy()
		pool.SetController(adopted, metav1.NewControllerRef(sc.deployment, deploymentKind))
		if _, err := patch.Object(ctx, sc.setClient(), set, adopted); err != nil {
			return fmt.Errorf("adopting MachineSet %s: %w", set.Name, err)
		}
		return pool.ErrStale
	}
	slices.SortFunc(sc.Sets, rollout.ByRevision)
	return nil
}

// mayAdopt admits a set that has no controller. It fails while the cache does not show that an earlier deployment has
// orphaned the set.
func (sc *scope) mayAdopt(ctx context.Context, set *v1beta1.MachineSet) (bool, error) {
	if metav1.GetControllerOfNoCopy(set) == nil {
		return rollout.ClaimsSet(sc.deployment, set), nil
	}
	if owner := pool.ControllerRef(set, deploymentKind.Kind); owner == nil || owner.Name != sc.deployment.Name || !rollout.ClaimsSet(sc.deployment, set) {
		return false, nil
	}
	live, err := sc.setClient().Get(ctx, set.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && metav1.GetControllerOfNoCopy(live) == nil) {
		return false, pool.ErrStale
	}
	return false, err
}

// findCurrent picks the latest set that serves the deployment's template. There may be several, if they were
// created for different spellings of it. Failing that it creates one, and waits for the cache, so that no
// Machine is ever made in a set that a later pass might not see.
func (sc *scope) findCurrent(ctx context.Context) error {
	serves := rollout.Serves(&sc.Spec.Template.Spec)
	var newest *v1beta1.MachineSet
	sc.Alike = map[types.UID]bool{}
	for _, set := range sc.Sets {
		if set.DeletionTimestamp == nil {
			newest = set
			if pool.IsHolder(set) {
				sc.Alike[set.UID] = sc.holdsOnlyCurrent(set)
			} else if serves(set) {
				sc.Current, sc.Alike[set.UID] = set, true
			}
		}
	}
	sc.reportAlteration()
	if sc.Current != nil {
		return nil
	}

	sc.Current, sc.pending = newest, true
	if hold := sc.env.Installation().Hold; hold != "" {
		sc.Blocked = &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
		return nil
	}
	if sc.deployment.Spec.Paused && newest != nil {
		return nil
	}
	if err := sc.Confirm(ctx); err != nil {
		return err
	}
	switch _, err := sc.setClient().Create(ctx, sc.newSet(rollout.TemplateHash(&sc.Spec.Template.Spec)), metav1.CreateOptions{}); {
	case err == nil, apierrors.IsAlreadyExists(err):
		return pool.ErrStale
	case pool.IsRejection(err):
		sc.Blocked = sc.ExplainRejection(err)
		return nil
	default:
		return fmt.Errorf("creating a MachineSet: %w", err)
	}
}

// reportAlteration says so while the current set makes other Machines than the template describes.
func (sc *scope) reportAlteration() {
	var altered []string
	if sc.Current != nil {
		altered = rollout.ChangedFields(&sc.Spec.Template.Spec, &sc.Current.Spec.Template.Spec)
	}
	if len(altered) == 0 {
		meta.RemoveStatusCondition(&sc.Status.Conditions, v1beta1.ConditionTemplateAltered)
		return
	}
	sc.SetCondition(v1beta1.ConditionTemplateAltered, true, *framework.Blockerf(v1beta1.ReasonSetEdited,
		"A mutating webhook or an edit has changed %s in the template of MachineSet %s, from which Machines are created. Make the two templates agree to clear this",
		strings.Join(altered, ", "), sc.Current.Name))
}

// newSet has a name that follows from the template, so that creating it again on a stale cache fails.
func (sc *scope) newSet(hash string) *v1beta1.MachineSet {
	d := sc.deployment
	// The cache may by now have the very set that an earlier reconcile created, which is no collision.
	for slices.ContainsFunc(sc.neighbours, func(set *v1beta1.MachineSet) bool { return set.Name == d.Name+"-"+hash }) {
		hash = rollout.NextHash(hash)
	}
	set := &v1beta1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + hash,
			Labels:          labels.Merge(d.Spec.Template.Metadata.Labels, labels.Set{v1beta1.DeploymentLabel: d.Name, v1beta1.TemplateHashLabel: hash}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, deploymentKind)},
		},
		Spec: v1beta1.MachineSetSpec{PoolSpec: *d.Spec.PoolSpec.DeepCopy()},
	}
	set.Spec.Replicas, set.Spec.DeletionProtection = ptr.To[int32](0), false
	metav1.AddLabelToSelector(set.Spec.Selector, v1beta1.TemplateHashLabel, hash)
	copySettings(set, d)
	sc.renumber(set)
	return set
}

// renumber makes a set the latest revision, unless it is.
func (sc *scope) renumber(set *v1beta1.MachineSet) {
	var latest int64
	for _, other := range sc.Sets {
		if other.Name != set.Name {
			latest = max(latest, rollout.Revision(other))
		}
	}
	if rollout.Revision(set) > latest {
		return
	}
	if former := set.Annotations[v1beta1.RevisionAnnotation]; former != "" {
		history := strings.Split(strings.TrimPrefix(set.Annotations[v1beta1.RevisionHistoryAnnotation]+","+former, ","), ",")
		set.Annotations[v1beta1.RevisionHistoryAnnotation] = strings.Join(history[max(0, len(history)-formerRevisions):], ",")
	}
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1beta1.RevisionAnnotation, strconv.FormatInt(latest+1, 10))
}

// copySettings gives a set the deployment's settings that replace no Machine.
func copySettings(set *v1beta1.MachineSet, d *v1beta1.MachineDeployment) {
	from, to := d.Spec.Template.DeepCopy(), &set.Spec.Template
	merged := labels.Merge(from.Metadata.Labels, set.Spec.Selector.MatchLabels)
	// An adopted set may select by an expression that only its own labels meet.
	if selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector); err == nil && selector.Matches(merged) {
		to.Metadata.Labels = merged
	}
	to.Metadata.Annotations = from.Metadata.Annotations
	to.Spec.Node, to.Spec.Deletion, to.Spec.LifecycleHooks = from.Spec.Node, from.Spec.Deletion, from.Spec.LifecycleHooks
	set.Spec.MinReadySeconds, set.Spec.DeletePolicy, set.Spec.HostnameTemplate = d.Spec.MinReadySeconds, d.Spec.DeletePolicy, d.Spec.HostnameTemplate
}

// updateSets passes the settings on to every set, and the zones, sizes and fallbacks to the current one.
func (sc *scope) updateSets(ctx context.Context) error {
	for i, set := range sc.Sets {
		wanted := set.DeepCopy()
		copySettings(wanted, sc.deployment)
		if failure := sc.Status.Failure; failure != nil && failure.MachineSet == set.Name {
			metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, v1beta1.FailureAnnotation, failure.Message)
		} else if set.Name == sc.lastGood() {
			delete(wanted.Annotations, v1beta1.FailureAnnotation)
		}
		if set == sc.Current && !sc.pending {
			wanted.Spec.SetVariants(sc.Spec.Variants())
			// A default that is written out holds in a zone that changes the field on which it depends.
			if template := &sc.Spec.Template.Spec; len(rollout.ChangedFields(template, &set.Spec.Template.Spec)) == 0 {
				wanted.Spec.Template.Spec.Provider = template.Provider
			}
			sc.renumber(wanted)
		}
		if set.DeletionTimestamp != nil || equality.Semantic.DeepEqual(set, wanted) {
			continue
		}
		stored, err := patch.Object(ctx, sc.setClient(), set, wanted)
		if pool.IsRejection(err) {
			sc.Blocked = sc.ExplainRejection(err)
			continue
		} else if err != nil {
			return fmt.Errorf("updating MachineSet %s: %w", set.Name, err)
		}
		if sc.Sets[i] = stored; set == sc.Current {
			sc.Current = stored
		}
	}
	return nil
}

// lastGood returns the name of the last good revision's set, or "".
func (p *scope) lastGood() string {
	return ptr.Deref(p.Status.LastGood, v1beta1.PoolLastGood{}).MachineSet
}

// tidySets has each set's replicas say how many Machines it has, which is what it keeps if it is ever
// orphaned, and deletes the empty sets beyond the history's limit.
func (sc *scope) tidySets(ctx context.Context, wanted *v1beta1.MachineSet, outcome *pool.Outcome) error {
	if sc.env.Installation().Hold != "" {
		return nil
	}
	var errs []error
	keep := *v1beta1.WithDefaults(&sc.deployment.Spec).RevisionHistoryLimit
	for _, set := range slices.Backward(sc.Sets) {
		var err error
		switch size := outcome.Sizes[set.UID]; {
		case set.DeletionTimestamp != nil:
		case ptr.Deref(set.Spec.Replicas, 1) != size:
			resize := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"replicas":%d}}`, set.UID, size)
			_, err = sc.setClient().Patch(ctx, set.Name, types.MergePatchType, resize, metav1.PatchOptions{})
		case set == wanted || set.Name == sc.lastGood() || outcome.Occupied[set.UID] || set.Spec.DeletionProtection:
		case keep > 0:
			keep--
		default:
			// Orphaning means that a Machine of which no cache knew could not be deleted with the set.
			err = sc.setClient().Delete(ctx, set.Name, metav1.DeleteOptions{
				Preconditions:     &metav1.Preconditions{UID: &set.UID, ResourceVersion: &set.ResourceVersion},
				PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan),
			})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("tidying MachineSet %s: %w", set.Name, err))
		}
	}
	return errors.Join(errs...)
}
