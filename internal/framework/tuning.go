package framework

import (
	"context"
	"time"
)

// DefaultReconcileTimeout leaves time for the few calls to a cloud that one reconcile makes to time out first.
const DefaultReconcileTimeout = 5 * time.Minute

// Tuning is what an administrator may set for a controller. Zero values keep the defaults.
type Tuning struct {
	// Workers replaces the number of workers of each Worker that has several. One that has a single
	// worker relies on that.
	Workers int
	// Timeout bounds one reconcile.
	Timeout time.Duration
}

type (
	tuningKey   struct{}
	lifetimeKey struct{}
)

// WithTuning returns a context that tunes the Workers that are run with it.
func WithTuning(ctx context.Context, tuning Tuning) context.Context {
	return context.WithValue(ctx, tuningKey{}, tuning)
}

// Lifetime turns a reconcile's context, which ends with the reconcile, into that of its Worker. It is
// for starting what outlasts the reconcile.
func Lifetime(ctx context.Context) context.Context {
	if lifetime, ok := ctx.Value(lifetimeKey{}).(context.Context); ok {
		return lifetime
	}
	return ctx
}
