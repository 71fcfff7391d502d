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
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// errOvertaken means that what a decision rested on has changed. The change brings about a new one.
var errOvertaken = errors.New("the decision was overtaken")

func (sc *scope) apply(ctx context.Context, decision *autoscale.Decision) error {
	var errs []error
	overdrawn := false
	for _, withdrawal := range decision.Withdrawals {
		err := sc.withdraw(ctx, withdrawal)
		if errs = append(errs, err); err != nil && sc.engine.WithdrawalFailed(withdrawal.Pool) {
			overdrawn = sc.snapshot.Policy.Limited()
		}
	}
	for _, resize := range decision.Resizes {
		// New machines may have counted on headroom within the limits that has not been freed.
		if overdrawn && resize.Replicas > resize.Pool.Replicas {
			errs = append(errs, errOvertaken)
		} else {
			errs = append(errs, sc.resize(ctx, resize))
		}
	}
	for _, pool := range decision.Consolidated {
		errs = append(errs, sc.endConsolidation(ctx, pool))
	}
	if err := sc.avoid(ctx, decision.Avoided); err != nil {
		errs = append(errs, err)
	} else {
		errs = append(errs, sc.scaleDown(ctx, decision.Removals, decision.Consolidation)...)
	}
	if slices.Contains(errs, errOvertaken) {
		sc.batcher.soon()
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errOvertaken) })...)
}

// write changes a pool, provided that its spec is still the one that was decided on. Its status changes
// all the time, which is no reason to decide again.
func (sc *scope) write(ctx context.Context, pool *autoscale.Pool, change func(live *scale.Target) (*scale.Target, error)) error {
	known := sc.objects[pool.UID]
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := sc.targets.Live(ctx, known)
		if err != nil {
			return err
		}
		if live.GetUID() != known.GetUID() || live.GetGeneration() != known.GetGeneration() {
			return errOvertaken
		}
		if live, err = change(live); err == nil {
			sc.objects[pool.UID], sc.written[pool.UID] = live, live.GetResourceVersion()
		}
		return err
	})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOvertaken
	}
	return err
}

// writeResize sets the replicas and the choice of machines in one write, with the Machines that those replace, if any.
func (sc *scope) writeResize(ctx context.Context, resize autoscale.Resize, cause v1beta1.DisruptionCause, replaced ...string) error {
	err := sc.write(ctx, resize.Pool, func(live *scale.Target) (*scale.Target, error) {
		resized := live.Copy()
		resized.Spec.Replicas = new(int32(resize.Replicas))
		v1beta1.SetOrigin(resized, v1beta1.HistoryEntry{Origin: originOf(cause, resize.Why)})
		if resize.Wanted != nil {
			setAnnotation(resized, v1beta1.WantedZonesAnnotation, pool.FormatWanted(resize.Wanted))
		}
		if len(replaced) > 0 {
			setAnnotation(resized, v1beta1.ConsolidatingAnnotation, strings.Join(replaced, ","))
		}
		return sc.targets.Update(ctx, live, resized)
	})
	if err != nil {
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			sc.engine.ResizeFailed(resize.Pool, err.Error(), sc.env.Clock.Now())
		}
		return sc.failed(ctx, resize.Pool, "Changing the replicas", err)
	}
	return nil
}

func (sc *scope) endConsolidation(ctx context.Context, pool *autoscale.Pool) error {
	return sc.write(ctx, pool, func(live *scale.Target) (*scale.Target, error) {
		ended := live.Copy()
		setAnnotation(ended, v1beta1.ConsolidatingAnnotation, "")
		return sc.targets.Update(ctx, live, ended)
	})
}

func (sc *scope) resize(ctx context.Context, resize autoscale.Resize) error {
	if err := sc.writeResize(ctx, resize, v1beta1.DisruptionResize); err != nil {
		return err
	}
	sc.engine.Resized(resize, sc.snapshot.Now) // from before the write, so no new machine is older
	reason, change := v1beta1.ReasonScaledUp, fmt.Sprintf("from %d to %d replicas", resize.Pool.Replicas, resize.Replicas)
	if resize.Replicas < resize.Pool.Replicas {
		reason = v1beta1.ReasonWithdrawn
	}
	sc.decided(ctx, resize.Pool, corev1.EventTypeNormal, reason, "Scaled "+change+", as "+resize.Why)
	for _, pod := range resize.Pods[:min(len(resize.Pods), maxEvents)] {
		sc.event(ctx, pod, corev1.EventTypeNormal, v1beta1.ReasonTriggeredScaleUp, resize.Pool.Name+" grows "+change+" for the pod")
	}
	return nil
}

// originOf is what the records of a decision's Machines say.
func originOf(cause v1beta1.DisruptionCause, why string) v1beta1.Origin {
	return v1beta1.Origin{Cause: string(cause), RequestedBy: filingKey.Kind + "/" + filingKey.Name, Message: why}
}

func (sc *scope) remove(ctx context.Context, removal autoscale.Removal) error {
	return sc.write(ctx, removal.Pool, func(live *scale.Target) (*scale.Target, error) {
		return sc.targets.Remove(ctx, live, removal.Machine.Name, originOf(removal.Cause, removal.Why))
	})
}

func (sc *scope) withdraw(ctx context.Context, withdrawal autoscale.Removal) error {
	if err := sc.remove(ctx, withdrawal); err != nil {
		return sc.failed(ctx, withdrawal.Pool, "Withdrawing Machine "+withdrawal.Machine.Name, err)
	}
	sc.decided(ctx, withdrawal.Pool, corev1.EventTypeWarning, v1beta1.ReasonWithdrawn,
		fmt.Sprintf("Withdrew Machine %s, which is not coming up (%s)", withdrawal.Machine.Name, withdrawal.Why))
	return nil
}

func (sc *scope) failed(ctx context.Context, pool *autoscale.Pool, action string, err error) error {
	if errors.Is(err, errOvertaken) {
		return errOvertaken
	}
	sc.decided(ctx, pool, corev1.EventTypeWarning, v1beta1.ReasonScalingFailed, action+" failed: "+err.Error())
	return fmt.Errorf("%s: %w", pool.Name, err)
}
