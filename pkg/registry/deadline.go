package registry

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/warning"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// withDeadline adds to an edit's warning the Machines whose deadlines it sets or moves.
func withDeadline[T resolve.Versioned](warn func(context.Context, *Registry, T, T) (string, error)) func(context.Context, *Registry, T, T) (string, error) {
	return func(ctx context.Context, r *Registry, object, old T) (string, error) {
		if err := warnOfDeadlines(ctx, r, object, old); err != nil {
			return "", err
		}
		return warn(ctx, r, object, old)
	}
}

func warnOfDeadlines(ctx context.Context, r *Registry, object, old resolve.Versioned) error {
	now := time.Now()
	if resolve.VersionsOf(object).ReplaceBy(metav1.NewTime(now)) == nil {
		return nil
	}
	regions, err := accountRegions(ctx, r)
	if err != nil {
		return err
	}
	machines, err := listCached[*v1beta1.Machine](ctx, r, "")
	if err != nil {
		return err
	}
	var replaced, atOnce int
	for _, m := range machines {
		if m.DeletionTimestamp != nil || metav1.GetControllerOfNoCopy(m) == nil {
			continue
		}
		drift, _ := rollout.DriftFrom(m, object, regions[m.Spec.Account], now)
		was, _ := rollout.DriftFrom(m, old, regions[m.Spec.Account], now)
		if drift == nil || (was != nil && was.ReplaceBy.Equal(drift.ReplaceBy)) {
			continue
		}
		if replaced++; !now.Before(rollout.EnforcedAt(drift)) {
			atOnce++
		}
	}
	if replaced > 0 {
		warning.AddWarning(ctx, "", fmt.Sprintf("spec.replaceWithin replaces %d drifted Machines whatever their pools' settings, and starts with %d of them at once", replaced, atOnce))
	}
	return nil
}
