package account

import (
	"context"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Ensure takes the next step of a create. requested is true if the request was on record before this
// call, so that an earlier process may have made it. With an error too, Progress says when to come back.
func (c *Connection) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot, requested bool) (cloud.Progress, error) {
	c.mu.Lock()
	op := c.operationFor(ref.Key, "ensure", requested)
	c.sight(op, ref.Key)
	ref.Observed = op.observed
	var delay time.Duration
	if op.outcomeUnknown && op.observed == nil && !c.traits.IdempotentCreate {
		if delay = c.untilListed(op); delay == 0 {
			op.repeated = true
		}
	}
	if delay == 0 {
		c.takeTurn(op)
	}
	lastErr := op.err
	c.mu.Unlock()
	if delay > 0 {
		return cloud.Progress{RetryAfter: delay}, lastErr
	}

	progress, called, err := c.step(ctx, op, ref, func(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
		return requireInstance(connected.Ensure(ctx, ref, boot))
	})
	if !called {
		if NotAttempted(err) {
			c.loseTurn(op)
		}
		return progress, err
	}
	duplicates, delay := c.ensured(op, ref, progress, err)
	if !progress.Done {
		return progress, err
	}
	for _, duplicate := range duplicates {
		if err := c.removeDuplicate(ctx, ref, duplicate); err != nil {
			return cloud.Progress{RetryAfter: defaultRetry}, cloud.Errorf(cloud.Transient, "removing the second instance %s: %v", duplicate.ProviderID, err)
		}
		delay = max(delay, defaultRetry)
	}
	if delay > 0 {
		return cloud.Progress{RetryAfter: delay}, nil
	}
	c.finish(ref.Key, progress.Instance)
	return progress, nil
}

// takeTurn delays a call that is due, and may create an instance, until the cloud's rate of creates allows it.
// The caller has the lock.
func (c *Connection) takeTurn(op *operation) {
	if op.observed == nil && op.resume == "" && !op.hasTurn && c.problem == nil && !op.notBefore.After(c.clock.Now()) {
		op.notBefore, op.hasTurn = c.throttle.nextCreate(), true
	}
}

// loseTurn keeps the creates whose turns have passed in an outage from all being sent at its end.
func (c *Connection) loseTurn(op *operation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	op.hasTurn = false
}

// InDoubt reports whether the outcome of the latest request for a key's instance is unknown.
func (c *Connection) InDoubt(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	op := c.operations[key]
	return op != nil && op.outcomeUnknown
}

// sight updates an operation from the inventory. It stays with the first instance that it saw, and a
// List call that lacks it does not make it forget. The caller has the lock.
func (c *Connection) sight(op *operation, key string) {
	if c.listsRemoved(op) {
		return
	}
	same := func(instance cloud.Instance) bool { return op.observed == nil || instance.ID == op.observed.ID }
	if instance := c.inventory.find(key, same); instance != nil {
		op.observed = instance
	}
}

// listsRemoved reports whether the inventory may still show an instance that the provider has removed for
// lack of capacity. The caller has the lock.
func (c *Connection) listsRemoved(op *operation) bool {
	return !op.clearedAt.IsZero() && !c.inventory.listedAt.After(op.clearedAt.Add(c.traits.ListLag))
}

// untilListed returns how long to wait for a List call that would show whatever the cloud was last
// asked for, or zero if there has been one. The caller has the lock.
func (c *Connection) untilListed(op *operation) time.Duration {
	settled := op.askedAt.Add(c.traits.ListLag)
	if c.inventory.suspiciouslyEmpty() {
		settled = settled.Add(allGoneAfter)
	}
	if op.askedAt.IsZero() || c.inventory.listedAt.After(settled) {
		return 0
	}
	c.schedule.wanted = true
	c.signal()
	return c.traits.BusyListInterval
}

// ensured takes in the outcome of a call to Ensure. After a repeated create it returns the surplus
// instances, and how long to wait until more could show.
func (c *Connection) ensured(op *operation, ref cloud.Ref, progress cloud.Progress, err error) ([]cloud.Instance, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	op.hasTurn = false
	if err != nil && (cloud.KindOf(err) == cloud.NoCapacity || cloud.KindOf(err) == cloud.Quota) {
		op.resume, op.observed, op.outcomeUnknown, op.clearedAt = "", nil, false, c.clock.Now()
		if !op.repeated {
			op.askedAt = time.Time{}
		}
		return nil, 0
	}
	if ref.Observed == nil {
		op.askedAt = c.clock.Now()
	}
	op.outcomeUnknown = err != nil
	if progress.Instance != nil {
		op.observed = progress.Instance
	}
	// A second instance that no repeated create explains is someone's copy, which is only reported.
	if !progress.Done || c.traits.IdempotentCreate || (!op.repeated && !op.inherited) {
		return nil, 0
	}

	duplicates := slices.DeleteFunc(slices.Clone(c.inventory.byKey[ref.Key]), func(instance cloud.Instance) bool {
		return instance.ID == progress.Instance.ID
	})
	if len(duplicates) > 0 {
		c.schedule.wanted = true
		c.signal()
	}
	if op.repeated {
		return duplicates, c.untilListed(op)
	}
	return duplicates, 0
}

// removeDuplicate removes a second instance of a key, and leaves the first and its dependent resources alone.
func (c *Connection) removeDuplicate(ctx context.Context, ref cloud.Ref, duplicate cloud.Instance) error {
	return c.call(ctx, "removeDuplicate", func(ctx context.Context, connected cloud.Cloud) error {
		remover, ok := connected.(cloud.DuplicateRemover)
		if !ok {
			return cloud.Errorf(cloud.InvalidConfig, "the provider %s cannot remove a copy without risk to the original; remove it in the cloud", c.providerName)
		}
		klog.FromContext(ctx).Info("Destroying the second instance of a repeated create", "account", c.name, "providerID", duplicate.ProviderID)
		return remover.RemoveDuplicate(ctx, ref, duplicate)
	})
}

// Delete takes the next step of a deletion. unresolved is true if an instance was requested and never
// complete: it may then exist without being listed yet, and the deletion waits until it would be.
func (c *Connection) Delete(ctx context.Context, ref cloud.Ref, unresolved bool) (cloud.Progress, error) {
	c.mu.Lock()
	op := c.operationFor(ref.Key, "delete", unresolved)
	ref.Observed = c.inventory.find(ref.Key, c.withProviderID(ref.ProviderID))
	if ref.Observed != nil && !op.repeated && !c.listsRemoved(op) {
		op.askedAt = time.Time{}
	}
	delay := c.untilListed(op)
	c.mu.Unlock()
	if delay > 0 && c.Problem() == nil {
		return cloud.Progress{RetryAfter: delay}, nil
	}

	progress, _, err := c.step(ctx, op, ref, destroy)
	if progress.Done && delay > 0 {
		return cloud.Progress{RetryAfter: delay}, nil // the account recovered a moment ago
	}
	return progress, err
}

// DeleteOrphan takes the next step in destroying an instance that has no Machine.
func (c *Connection) DeleteOrphan(ctx context.Context, orphan cloud.Instance) (cloud.Progress, error) {
	// A copy shares its key with a Machine, so the operation is keyed by the providerID.
	c.mu.Lock()
	op := c.operationFor(orphan.ProviderID, "delete", false)
	c.mu.Unlock()
	progress, _, err := c.step(ctx, op, cloud.Ref{Identity: orphan.Identity, Name: orphan.Name, ProviderID: orphan.ProviderID, Observed: &orphan}, destroy)
	if progress.Done {
		c.finish(orphan.ProviderID, nil)
	}
	return progress, err
}

func destroy(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
	return connected.Delete(ctx, ref)
}
