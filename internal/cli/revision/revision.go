// Package revision reads and edits the revisions of a deployment, for kubectl remuda rollout.
package revision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/cli/conflict"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// Status says in one line how far a rollout has come. Its error means that the rollout has stalled or failed.
func Status(d *v1beta1.MachineDeployment) (line string, done bool, err error) {
	progress := meta.FindStatusCondition(d.Status.Conditions, v1beta1.ConditionProgressing)
	switch {
	case progress == nil || d.Status.ObservedGeneration < d.Generation:
		return "Waiting for the controller to see the latest spec", false, nil
	case slices.Contains([]string{v1beta1.ReasonProgressDeadlineExceeded, v1beta1.ReasonRevisionFailed, v1beta1.ReasonVersionFailed}, progress.Reason):
		return progress.Message, false, errors.New(progress.Message)
	case progress.Reason != v1beta1.ReasonRolloutComplete:
		return progress.Message, false, nil
	case d.Status.AvailableReplicas < ptr.Deref(d.Spec.Replicas, 1):
		return fmt.Sprintf("%d of %d Machines are available", d.Status.AvailableReplicas, ptr.Deref(d.Spec.Replicas, 1)), false, nil
	default:
		return progress.Message, true, nil
	}
}

// Entry is one revision of a deployment.
type Entry struct {
	Revision int64
	Set      *v1beta1.MachineSet
	// Changed lists the fields of the template's spec that differ from the entry before.
	Changed []string
	// Failure is why the revision was marked failed, or empty.
	Failure  string
	LastGood bool
}

// History returns a deployment's revisions, oldest first.
func History(ctx context.Context, client typed.MachineV1beta1Interface, d *v1beta1.MachineDeployment) ([]Entry, error) {
	list, err := client.MachineSets(d.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var history []Entry
	for i := range list.Items {
		if set := &list.Items[i]; metav1.IsControlledBy(set, d) && !pool.IsHolder(set) {
			entry := Entry{Revision: rollout.Revision(set), Set: set, LastGood: d.Status.LastGood != nil && d.Status.LastGood.MachineSet == set.Name}
			if failure := d.Status.Failure; failure != nil && failure.MachineSet == set.Name {
				entry.Failure = failure.Message
			} else if !entry.LastGood {
				entry.Failure = set.Annotations[v1beta1.FailureAnnotation]
			}
			history = append(history, entry)
		}
	}
	slices.SortFunc(history, func(a, b Entry) int { return rollout.ByRevision(a.Set, b.Set) })
	for i := 1; i < len(history); i++ {
		history[i].Changed = rollout.ChangedFields(&history[i-1].Set.Spec.Template.Spec, &history[i].Set.Spec.Template.Spec)
	}
	return history, nil
}

// Undo gives a deployment the template, zones, sizes and fallbacks of a revision, or of the previous one if
// revision is 0, and returns which. The settings that change in place stay as they are.
func Undo(ctx context.Context, client typed.MachineV1beta1Interface, namespace, name string, revision int64) (restored int64, err error) {
	err = edit(ctx, client, namespace, name, func(d *v1beta1.MachineDeployment) error {
		history, err := History(ctx, client, d)
		if err != nil {
			return err
		}
		if revision == 0 {
			if err := checkNoZoneEdit(ctx, client, d, history); err != nil {
				return err
			}
		}
		spec := &d.Spec.Template.Spec
		serves := rollout.Serves(spec)
		for _, entry := range slices.Backward(history) {
			old := entry.Set.Spec.Template.Spec
			if (revision != 0 && entry.Revision == revision) || (revision == 0 && !serves(entry.Set)) {
				old.Node, old.Deletion, old.LifecycleHooks = spec.Node, spec.Deletion, spec.LifecycleHooks
				*spec, restored = old, entry.Revision
				d.Spec.SetVariants(entry.Set.Spec.Variants())
				return nil
			}
		}
		if revision == 0 {
			return fmt.Errorf("deployment %s has no earlier revision", name)
		}
		return fmt.Errorf("deployment %s has no revision %d", name, revision)
	})
	return restored, err
}

// checkNoZoneEdit fails while an edit of zones, sizes or fallbacks is rolling out. Such an edit creates no revision,
// so going back one would undo an earlier change instead.
func checkNoZoneEdit(ctx context.Context, client typed.MachineV1beta1Interface, d *v1beta1.MachineDeployment, history []Entry) error {
	machines, err := client.Machines(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	if err != nil {
		return err
	}
	placementChanged, serves := rollout.PlacementChanged(&d.Spec.PoolSpec), rollout.Serves(&d.Spec.Template.Spec)
	for _, entry := range history {
		if serves(entry.Set) && slices.ContainsFunc(machines.Items, func(m v1beta1.Machine) bool { return metav1.IsControlledBy(&m, entry.Set) && placementChanged(&m) }) {
			return fmt.Errorf("deployment %s is rolling out an edit of its zones, sizes or fallbacks, which created no revision; edit them back, or name a revision", d.Name)
		}
	}
	return nil
}

// Restart has a deployment replace all the Machines that it has now.
func Restart(ctx context.Context, client typed.MachineV1beta1Interface, namespace, name string, now time.Time) error {
	return edit(ctx, client, namespace, name, func(d *v1beta1.MachineDeployment) error {
		d.Spec.RestartAt = &metav1.Time{Time: now}
		return nil
	})
}

// Rebalance has a deployment spread the Machines that it has now evenly over its zones.
func Rebalance(ctx context.Context, client typed.MachineV1beta1Interface, namespace, name string, now time.Time) error {
	return edit(ctx, client, namespace, name, func(d *v1beta1.MachineDeployment) error {
		d.Spec.RebalanceAt = &metav1.Time{Time: now}
		return nil
	})
}

// SetPaused pauses or resumes a deployment.
func SetPaused(ctx context.Context, client typed.MachineV1beta1Interface, namespace, name string, paused bool) error {
	return edit(ctx, client, namespace, name, func(d *v1beta1.MachineDeployment) error {
		d.Spec.Paused = paused
		return nil
	})
}

func edit(ctx context.Context, client typed.MachineV1beta1Interface, namespace, name string, change func(*v1beta1.MachineDeployment) error) error {
	deployments := client.MachineDeployments(namespace)
	return conflict.Retry(func() error {
		d, err := deployments.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		changed := d.DeepCopy()
		if err := change(changed); err != nil {
			return err
		}
		_, err = patch.Object(ctx, deployments, d, changed)
		return err
	})
}
