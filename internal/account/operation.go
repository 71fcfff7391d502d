package account

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const defaultRetry = 2 * time.Second

// operation is the state of the multi-step work on one key. All of it may be lost.
type operation struct {
	name   string
	resume string
	// Until notBefore the last outcome stands, so that events on a Machine cause no calls to the cloud.
	notBefore time.Time
	err       error
	failures  int
	// begun and ended keep the log to one line for each, however many calls are made.
	begun, ended bool

	// observed is the instance, once any step or List call has shown it.
	observed *cloud.Instance
	// clearedAt is when insufficient capacity or quota last left the key with no instance.
	clearedAt time.Time
	// askedAt is the latest time at which the cloud may have been asked for the instance, or zero if it
	// is known to have created none.
	askedAt time.Time
	// outcomeUnknown is true if the outcome of that request is unknown, and repeated if one such was repeated.
	outcomeUnknown, repeated bool
	// hasTurn is true from when the next attempt to create has reserved its turn until that attempt is made.
	hasTurn bool
	// inherited is true if an earlier process began the create, and so may have repeated it.
	inherited bool
}

// operationFor returns the state of a key. If requested is true and there is none, an earlier process
// may have asked for the instance up to now. The caller has the lock.
func (c *Connection) operationFor(key, name string, requested bool) *operation {
	op := c.operations[key]
	if op == nil {
		op = &operation{}
		if requested {
			op.askedAt, op.outcomeUnknown, op.inherited = c.clock.Now(), true, true
		}
		c.operations[key] = op
	}
	if op.name != name {
		op.name, op.resume, op.notBefore, op.err, op.failures = name, "", time.Time{}, nil, 0
		op.begun, op.ended = false, false
	}
	return op
}

// Forget drops all that is kept for a key whose Machine is deleted.
func (c *Connection) Forget(key string) {
	c.mu.Lock()
	delete(c.operations, key)
	delete(c.inventory.missing, key)
	delete(c.inventory.fresh, key)
	delete(c.inventory.byKey, key)
	c.mu.Unlock()
	c.Yield(key)
}

type stepFunc func(context.Context, cloud.Cloud, cloud.Ref) (cloud.Progress, error)

// step makes one call of an operation, when it is due. With an error too, Progress says when to come
// back. called is false if the provider was not called.
func (c *Connection) step(ctx context.Context, op *operation, ref cloud.Ref, call stepFunc) (progress cloud.Progress, called bool, err error) {
	c.mu.Lock()
	name, left, lastErr := op.name, op.notBefore.Sub(c.clock.Now()), op.err
	begun := op.begun
	ref.Resume = op.resume
	c.mu.Unlock()
	if left > 0 {
		return cloud.Progress{RetryAfter: left}, false, lastErr
	}

	log := func(message string, more ...any) {
		klog.FromContext(ctx).Info(message, append([]any{"account", c.name, "operation", name, "instance", ref.Name, "key", ref.Key}, more...)...)
	}
	err = c.call(ctx, name, func(ctx context.Context, connected cloud.Cloud) (err error) {
		if !begun {
			log("Starting an operation in the cloud")
		}
		progress, err = call(ctx, connected, ref)
		return err
	})
	if NotAttempted(err) {
		// Listeners hear when the account recovers; this delay is for a pause, which ends unannounced.
		return cloud.Progress{RetryAfter: cmp.Or(cloud.RetryAfterOf(err), 30*time.Second)}, false, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	op.err, op.begun = err, true
	if err != nil {
		log("A call to the cloud failed", "cause", err)
		op.failures++
		delay := wait.Jitter(backoff(op.failures, time.Second, 2*time.Minute), 0.2)
		progress = cloud.Progress{RetryAfter: max(delay, cloud.RetryAfterOf(err))}
		op.notBefore = now.Add(progress.RetryAfter)
		return progress, true, err
	}

	op.failures, op.resume, op.notBefore = 0, progress.Resume, time.Time{}
	if !progress.Done {
		progress.RetryAfter = cmp.Or(progress.RetryAfter, defaultRetry)
		op.notBefore = now.Add(progress.RetryAfter)
		c.schedule.busy(op.notBefore)
		c.signal()
	} else if !op.ended {
		op.ended = true
		log("Finished an operation in the cloud")
	}
	return progress, true, nil
}

// simpleStep is a step of an operation that needs no caution about creates in flight.
func (c *Connection) simpleStep(ctx context.Context, name string, ref cloud.Ref, call stepFunc) (cloud.Progress, error) {
	c.mu.Lock()
	op := c.operationFor(ref.Key, name, false)
	ref.Observed = c.inventory.find(ref.Key, c.withProviderID(ref.ProviderID))
	c.mu.Unlock()
	progress, _, err := c.step(ctx, op, ref, call)
	if progress.Done {
		c.finish(ref.Key, progress.Instance)
	}
	return progress, err
}

// finish ends a key's operation, and keeps its instance in sight until the List calls show it.
func (c *Connection) finish(key string, instance *cloud.Instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.operations, key)
	if instance != nil {
		c.inventory.fresh[key] = observation{*instance, c.clock.Now()}
	}
}

// Adopt tags an instance that something else created.
func (c *Connection) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.simpleStep(ctx, "adopt", ref, func(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
		adopter, ok := connected.(cloud.Adopter)
		if !ok {
			return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "no instance carries this Machine's key, and the provider %s cannot adopt others", c.providerName)
		}
		return requireInstance(adopter.Adopt(ctx, ref))
	})
}

// Release removes an instance's tags.
func (c *Connection) Release(ctx context.Context, ref cloud.Ref, handBack bool) (cloud.Progress, error) {
	return c.simpleStep(ctx, "release", ref, func(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
		releaser, ok := connected.(cloud.Releaser)
		if !ok {
			return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the provider %s cannot remove them", c.providerName)
		}
		return releaser.Release(ctx, ref, handBack)
	})
}

// JoinLoadBalancers puts an instance in the load balancers that its config names.
func (c *Connection) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.simpleStep(ctx, "joinLoadBalancers", ref, onBalancer(cloud.LoadBalancer.JoinLoadBalancers))
}

// LeaveLoadBalancers takes it out of them.
func (c *Connection) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.simpleStep(ctx, "leaveLoadBalancers", ref, onBalancer(cloud.LoadBalancer.LeaveLoadBalancers))
}

func onBalancer(method func(cloud.LoadBalancer, context.Context, cloud.Ref) (cloud.Progress, error)) stepFunc {
	return func(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
		if balancer, ok := connected.(cloud.LoadBalancer); ok {
			return method(balancer, ctx, ref)
		}
		return cloud.Progress{Done: true}, nil
	}
}

// WithdrawUserData stops an instance's user data from being served.
func (c *Connection) WithdrawUserData(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return c.simpleStep(ctx, "withdrawUserData", ref, func(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
		if withdrawer, ok := connected.(cloud.UserDataWithdrawer); ok {
			return withdrawer.WithdrawUserData(ctx, ref)
		}
		return cloud.Progress{Done: true}, nil
	})
}

// Reboot restarts an instance.
func (c *Connection) Reboot(ctx context.Context, ref cloud.Ref) error {
	ref.Observed = c.Find(ref.Key, ref.ProviderID)
	defer c.Refresh()
	return c.call(ctx, "reboot", func(ctx context.Context, connected cloud.Cloud) error {
		rebooter, ok := connected.(cloud.Rebooter)
		if !ok {
			return cloud.Errorf(cloud.InvalidConfig, "the provider %s cannot reboot", c.providerName)
		}
		klog.FromContext(ctx).Info("Rebooting an instance", "account", c.name, "instance", ref.Name, "key", ref.Key)
		return rebooter.Reboot(ctx, ref)
	})
}

func requireInstance(progress cloud.Progress, err error) (cloud.Progress, error) {
	if err == nil && progress.Done && (progress.Instance == nil || progress.Instance.ProviderID == "") {
		return cloud.Progress{}, cloud.Errorf(cloud.Transient, "the provider reported success without a providerID")
	}
	return progress, err
}
