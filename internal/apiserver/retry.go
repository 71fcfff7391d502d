package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/apiserver/store"
)

const (
	// A cluster that is itself starting can be slow, and a step makes several requests.
	attemptTimeout, startAttemptTimeout = 15 * time.Second, time.Minute
	startTimeout                        = 4 * time.Minute
)

// untilDone repeats a step of the start, since the cluster or etcd may be starting too.
func untilDone(ctx context.Context, what string, step func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if last = attempt(ctx, startAttemptTimeout, step); errors.Is(last, store.ErrRestart) {
			return false, last
		} else if last != nil {
			klog.InfoS("Trying again", "step", what, "cause", last)
		}
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", what, cmp.Or(last, err))
	}
	return nil
}

// keep repeats a step at an interval until ctx ends. A conflict means that another replica was first.
func keep(ctx context.Context, what string, interval time.Duration, step func(context.Context) error) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := attempt(ctx, attemptTimeout, step); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !errors.Is(err, store.ErrChanged) {
			klog.ErrorS(err, "A periodic step failed, and will be tried again", "step", what)
		}
	}, interval, 0.1, true)
}

func attempt(ctx context.Context, timeout time.Duration, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return step(ctx)
}
