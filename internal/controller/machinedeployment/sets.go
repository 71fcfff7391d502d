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

func (p *scope) setClient() typed.MachineSetInterface {
	return p.env.Remuda.MachineV1beta1().MachineSets(p.deployment.Namespace)
}

// claimSets finds the deployment's sets, oldest revision first. If it adopts any, it fails until the cache shows that.
func (p *scope) claimSets(ctx context.Context) error {
	p.neighbours, _ = p.sets.MachineSets(p.deployment.Namespace).List(labels.Everything()) // a lister's List cannot fail
	for _, set := range p.neighbours {
		if metav1.IsControlledBy(set, p.deployment) {
			p.Sets = append(p.Sets, set)
			continue
		}
		if adopts, err := p.mayAdopt(ctx, set); err != nil {
			return err
		} else if !adopts {
			continue
		}
		if err := p.Confirm(ctx); err != nil {
			return err
		}
		adopted := set.DeepCopy()
		pool.SetController(adopted, metav1.NewControllerRef(p.deployment, deploymentKind))
		if _, err := patch.Object(ctx, p.setClient(), set, adopted); err != nil {
			return fmt.Errorf("adopting MachineSet %s: %w", set.Name, err)
		}
		return pool.ErrStale
	}
	slices.SortFunc(p.Sets, rollout.ByRevision)
	return nil
}

// mayAdopt admits a set that has no controller, or, during a hold, one whose controller is this deployment as it
// was before a restore. It fails while the cache does not show that an earlier deployment has orphaned the set.
func (p *scope) mayAdopt(ctx context.Context, set *v1beta1.MachineSet) (bool, error) {
	if metav1.GetControllerOfNoCopy(set) == nil {
		return rollout.ClaimsSet(p.deployment, set), nil
	}
	if owner := pool.ControllerRef(set, deploymentKind.Kind); owner == nil || owner.Name != p.deployment.Name || !rollout.ClaimsSet(p.deployment, set) {
		return false, nil
	}
	if p.env.Installation().Hold != "" {
		return true, nil
	}
	live, err := p.setClient().Get(ctx, set.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && metav1.GetControllerOfNoCopy(live) == nil) {
		return false, pool.ErrStale
	}
	return false, err
}

// findCurrent picks the latest set that serves the deployment's template. There may be several, if they were
// created for different spellings of it. Failing that it creates one, and waits for the cache, so that no
// Machine is ever made in a set that a later pass might not see.
func (p *scope) findCurrent(ctx context.Context) error {
	serves := rollout.Serves(&p.Spec.Template.Spec)
	var newest *v1beta1.MachineSet
	p.Alike = map[types.UID]bool{}
	for _, set := range p.Sets {
		if set.DeletionTimestamp == nil {
			newest = set
			if serves(set) {
				p.Current, p.Alike[set.UID] = set, true
			}
		}
	}
	p.reportAlteration()
	if p.Current != nil {
		return nil
	}

	p.Current, p.pending = newest, true
	if hold := p.env.Installation().Hold; hold != "" {
		p.Blocked = &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
		return nil
	}
	if p.deployment.Spec.Paused && newest != nil {
		return nil
	}
	if err := p.Confirm(ctx); err != nil {
		return err
	}
	switch _, err := p.setClient().Create(ctx, p.newSet(rollout.TemplateHash(&p.Spec.Template.Spec)), metav1.CreateOptions{}); {
	case err == nil, apierrors.IsAlreadyExists(err):
		return pool.ErrStale
	case pool.IsRefusal(err):
		p.Blocked = p.Refused(err)
		return nil
	default:
		return fmt.Errorf("creating a MachineSet: %w", err)
	}
}

// reportAlteration says so while the current set makes other Machines than the template describes.
func (p *scope) reportAlteration() {
	var altered []string
	if p.Current != nil {
		altered = rollout.ChangedFields(&p.Spec.Template.Spec, &p.Current.Spec.Template.Spec)
	}
	if len(altered) == 0 {
		meta.RemoveStatusCondition(&p.Status.Conditions, v1beta1.ConditionTemplateAltered)
		return
	}
	p.SetCondition(v1beta1.ConditionTemplateAltered, true, *framework.Blockerf(v1beta1.ReasonSetEdited,
		"A mutating webhook or an edit has changed %s in the template of MachineSet %s, from which Machines are created. Make the two templates agree to clear this",
		strings.Join(altered, ", "), p.Current.Name))
}

// newSet has a name that follows from the template, so that creating it again on a stale cache fails.
func (p *scope) newSet(hash string) *v1beta1.MachineSet {
	d := p.deployment
	// The cache may by now have the very set that an earlier pass made, which is no collision.
	for slices.ContainsFunc(p.neighbours, func(set *v1beta1.MachineSet) bool { return set.Name == d.Name+"-"+hash }) {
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
	p.renumber(set)
	return set
}

// renumber makes a set the latest revision, unless it is.
func (p *scope) renumber(set *v1beta1.MachineSet) {
	var latest int64
	for _, other := range p.Sets {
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
	set.Spec.MinReadySeconds, set.Spec.DeletePolicy = d.Spec.MinReadySeconds, d.Spec.DeletePolicy
}

// updateSets passes the settings on to every set, and the zones and fallbacks to the current one.
func (p *scope) updateSets(ctx context.Context) error {
	for i, set := range p.Sets {
		wanted := set.DeepCopy()
		copySettings(wanted, p.deployment)
		if failure := p.Status.Failure; failure != nil && failure.MachineSet == set.Name {
			metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, v1beta1.FailureAnnotation, failure.Message)
		} else if set.Name == p.lastGood() {
			delete(wanted.Annotations, v1beta1.FailureAnnotation)
		}
		if set == p.Current && !p.pending {
			wanted.Spec.Zones, wanted.Spec.Fallbacks = p.Spec.Zones, p.Spec.Fallbacks
			// A default that is written out holds in a zone that changes the field on which it depends.
			if template := &p.Spec.Template.Spec; len(rollout.ChangedFields(template, &set.Spec.Template.Spec)) == 0 {
				wanted.Spec.Template.Spec.Provider = template.Provider
			}
			p.renumber(wanted)
		}
		if set.DeletionTimestamp != nil || equality.Semantic.DeepEqual(set, wanted) {
			continue
		}
		stored, err := patch.Object(ctx, p.setClient(), set, wanted)
		if pool.IsRefusal(err) {
			p.Blocked = p.Refused(err)
			continue
		} else if err != nil {
			return fmt.Errorf("updating MachineSet %s: %w", set.Name, err)
		}
		if p.Sets[i] = stored; set == p.Current {
			p.Current = stored
		}
	}
	return nil
}

// lastGood returns the name of the last good revision's set, or "".
func (p *scope) lastGood() string {
	return ptr.Deref(p.Status.LastGood, v1beta1.PoolLastGood{}).MachineSet
}

// tidySets has each set's replicas say how many Machines it has, which is what it keeps if it is ever
// orphaned, and deletes the empty sets that the history has no room for.
func (p *scope) tidySets(ctx context.Context, wanted *v1beta1.MachineSet, outcome *pool.Outcome) error {
	if p.env.Installation().Hold != "" {
		return nil
	}
	var errs []error
	room := *v1beta1.WithDefaults(&p.deployment.Spec).RevisionHistoryLimit
	for _, set := range slices.Backward(p.Sets) {
		var err error
		switch size := outcome.Sizes[set.UID]; {
		case set.DeletionTimestamp != nil:
		case ptr.Deref(set.Spec.Replicas, 1) != size:
			resize := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"replicas":%d}}`, set.UID, size)
			_, err = p.setClient().Patch(ctx, set.Name, types.MergePatchType, resize, metav1.PatchOptions{})
		case set == wanted || set.Name == p.lastGood() || outcome.Occupied[set.UID] || set.Spec.DeletionProtection:
		case room > 0:
			room--
		default:
			// Orphaning means that a Machine of which no cache knew could not go with the set.
			err = p.setClient().Delete(ctx, set.Name, metav1.DeleteOptions{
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
