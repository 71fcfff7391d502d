package account

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// invoke runs a provider's code. It survives a panic, counts the call, obeys its throttling, and returns
// its error without secrets.
func (c *Connection) invoke(ctx context.Context, operation string, settings Settings, call func() error) error {
	err := cloud.Guard(call)
	result := "OK"
	if panicked, ok := errors.AsType[*cloud.PanicError](err); ok {
		result = resultPanic
		klog.FromContext(ctx).Error(settings.scrub(err), "Observed a panic", "account", c.name, "operation", operation, "stack", string(panicked.Stack))
		// Whatever kind a provider has wrapped it in, nothing is known of what the call did.
		err = panicked
	} else if err != nil {
		result = string(cloud.KindOf(err))
		c.throttle.obey(err)
	}
	providerCalls.WithLabelValues(c.name, operation, result).Inc()
	return settings.scrub(err)
}

// call runs one call to the provider, unless the account is known to be unusable.
func (c *Connection) call(ctx context.Context, operation string, call func(context.Context, cloud.Cloud) error) error {
	c.mu.Lock()
	connected, settings, problem := c.cloud, c.settings, c.problem
	if problem == nil {
		c.calls.Add(1)
		defer c.calls.Done()
	}
	c.mu.Unlock()
	if problem != nil {
		// The account's problem never says anything about one Machine's config.
		return &unavailable{problem}
	}
	if err := c.throttle.closed(allOperations); err != nil {
		return &unavailable{err}
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.invoke(ctx, operation, settings, func() error { return call(ctx, connected) })
	if err != nil && cloud.KindOf(err) == cloud.Unauthorized {
		c.Refresh() // if the password has gone bad, the List call finds out, and stops all other calls
	}
	return err
}

// unavailable is the error of a call that was never made.
type unavailable struct{ cause error }

func (u *unavailable) Error() string { return u.cause.Error() }

// Unwrap exposes only the kinds that mean the same for an account as for an instance.
func (u *unavailable) Unwrap() error {
	if kind := cloud.KindOf(u.cause); kind == cloud.Throttled || kind == cloud.Unauthorized || errors.Is(u.cause, ErrConnecting) {
		return u.cause
	}
	return nil
}

// NotAttempted reports whether a call failed before it was made.
func NotAttempted(err error) bool {
	_, ok := errors.AsType[*unavailable](err)
	return ok
}
