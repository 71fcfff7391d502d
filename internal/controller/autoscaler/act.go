package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// errOvertaken means that what a decision rested on has changed. The change brings about a new one.
var errOvertaken = errors.New("the decision was overtaken")

func (r *scope) apply(ctx context.Context, decision *autoscale.Decision) error {
	// New machines may count on the room within the limits that the withdrawals make.
	resizes := slices.Clone(decision.Resizes)
	slices.SortStableFunc(resizes, func(a, b autoscale.Resize) int {
		return (a.Replicas - a.Pool.Replicas) - (b.Replicas - b.Pool.Replicas)
	})
	var errs []error
	roomMade := true
	for _, withdrawal := range decision.Withdrawals {
		err := r.withdraw(ctx, withdrawal)
		errs, roomMade = append(errs, err), roomMade && err == nil
	}
	for _, resize := range resizes {
		grows := resize.Replicas > resize.Pool.Replicas
		if grows && !roomMade && r.snapshot.Policy.Limited() {
			continue
		}
		err := r.resize(ctx, resize)
		errs, roomMade = append(errs, err), roomMade && (grows || err == nil)
	}
	for _, removal := range decision.Removals {
		errs = append(errs, r.scaleDown(ctx, removal))
	}
	if slices.Contains(errs, errOvertaken) {
		r.batcher.soon()
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errOvertaken) })...)
}

// write changes a pool, provided that its spec is still the one that was decided on. Its status changes
// all the time, which is no reason to decide again.
func (r *scope) write(ctx context.Context, pool *autoscale.Pool, change func(live *scale.Target) (*scale.Target, error)) error {
	known := r.objects[pool.UID]
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := r.targets.Live(ctx, known)
		if err != nil {
			return err
		}
		if live.GetUID() != known.GetUID() || live.GetGeneration() != known.GetGeneration() {
			return errOvertaken
		}
		if live, err = change(live); err == nil {
			r.objects[pool.UID], r.written[pool.UID] = live, live.GetGeneration()
		}
		return err
	})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOvertaken
	}
	return err
}

func (r *scope) resize(ctx context.Context, resize autoscale.Resize) error {
	err := r.write(ctx, resize.Pool, func(live *scale.Target) (*scale.Target, error) {
		resized := live.Copy()
		resized.Spec.Replicas = new(int32(resize.Replicas))
		if resize.Zones != nil {
			setAnnotation(resized, v1beta1.WantedZonesAnnotation, formatZones(resize.Zones))
		}
		return r.targets.Update(ctx, live, resized)
	})
	if err != nil {
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			r.engine.ResizeFailed(resize.Pool, err.Error(), r.env.Clock.Now())
		}
		return r.failed(ctx, resize.Pool, "Changing the replicas", err)
	}
	r.engine.Resized(resize, r.snapshot.Now) // from before the write, so no new machine is older
	reason, change := v1beta1.ReasonScaledUp, fmt.Sprintf("from %d to %d replicas", resize.Pool.Replicas, resize.Replicas)
	if resize.Replicas < resize.Pool.Replicas {
		reason = v1beta1.ReasonWithdrawn
	}
	r.event(ctx, r.objects[resize.Pool.UID].Object, corev1.EventTypeNormal, reason, "Scaled "+change+", as "+resize.Why)
	for _, pod := range resize.Pods[:min(len(resize.Pods), maxEvents)] {
		r.event(ctx, pod, corev1.EventTypeNormal, v1beta1.ReasonTriggeredScaleUp, resize.Pool.Name+" grows "+change+" for the pod")
	}
	return nil
}

func formatZones(sizes map[string]int) string {
	var entries []string
	for zone, size := range sizes {
		if zone != "" {
			entries = append(entries, fmt.Sprintf("%s=%d", zone, size))
		}
	}
	slices.Sort(entries)
	return strings.Join(entries, ",")
}

func (r *scope) remove(ctx context.Context, removal autoscale.Removal) error {
	return r.write(ctx, removal.Pool, func(live *scale.Target) (*scale.Target, error) {
		return r.targets.Remove(ctx, live, removal.Machine.Name)
	})
}

func (r *scope) withdraw(ctx context.Context, withdrawal autoscale.Removal) error {
	if err := r.remove(ctx, withdrawal); err != nil {
		return r.failed(ctx, withdrawal.Pool, "Withdrawing Machine "+withdrawal.Machine.Name, err)
	}
	r.event(ctx, r.objects[withdrawal.Pool.UID].Object, corev1.EventTypeWarning, v1beta1.ReasonWithdrawn,
		fmt.Sprintf("Withdrew Machine %s, which is not coming up (%s)", withdrawal.Machine.Name, withdrawal.Why))
	return nil
}

// scaleDown shuts a Node to new pods, makes sure that none slipped in, and only then removes its machine.
func (r *scope) scaleDown(ctx context.Context, removal autoscale.Removal) error {
	node := r.nodes[removal.Machine.NodeName]
	err := r.mark(ctx, node, r.snapshot.Policy.MaxPodGraceSeconds)
	if err == nil {
		err = r.confirmPods(ctx, node, removal.Pods)
	}
	if err == nil {
		err = r.remove(ctx, removal)
	}
	if err != nil {
		if !errors.Is(err, errOvertaken) {
			r.engine.RemovalFailed(removal.Pool, r.env.Clock.Now())
		}
		return r.failed(ctx, removal.Pool, "Removing Machine "+removal.Machine.Name, err)
	}

	r.engine.Removed(removal, r.env.Clock.Now())
	r.event(ctx, r.objects[removal.Pool.UID].Object, corev1.EventTypeNormal, v1beta1.ReasonScaledDown,
		fmt.Sprintf("Removing Machine %s, as %s", removal.Machine.Name, removal.Why))
	for _, pod := range removal.Pods {
		if autoscale.Evicted(pod) {
			r.event(ctx, pod, corev1.EventTypeNormal, v1beta1.ReasonScaledDown, "The pod is evicted, as the autoscaler removes Node "+node.Name)
		}
	}
	if !r.snapshot.Policy.Cordon {
		return nil
	}
	return r.cordon(ctx, node)
}

func (r *scope) failed(ctx context.Context, pool *autoscale.Pool, action string, err error) error {
	if errors.Is(err, errOvertaken) {
		return errOvertaken
	}
	r.event(ctx, r.objects[pool.UID].Object, corev1.EventTypeWarning, v1beta1.ReasonScalingFailed, action+" failed: "+err.Error())
	return fmt.Errorf("%s: %w", pool.Name, err)
}
