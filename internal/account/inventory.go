package account

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// An instance counts as gone only after this many List calls in a row, over at least this long, have
// lacked it. When a List call is empty and several instances are missing, the List call is the likelier
// fault, so the wait is much longer.
const (
	goneAfterLists = 3
	goneAfter      = 5 * time.Second
	allGoneAfter   = 5 * time.Minute
)

// inventory is what is known of an account's instances.
type inventory struct {
	// listedAt is when the latest good List call started, and listCalls counts them.
	listedAt  time.Time
	listCalls int
	byKey     map[string][]cloud.Instance
	// emptiedAt is when List calls last went from showing instances to showing none.
	emptiedAt time.Time
	// fresh contains what a call reported, until a List call that started later shows it too.
	fresh   map[string]observation
	missing map[string]absence
}

type observation struct {
	instance cloud.Instance
	at       time.Time
}

type absence struct {
	since time.Time
	list  int
}

func newInventory() inventory {
	return inventory{fresh: map[string]observation{}, missing: map[string]absence{}}
}

// replace takes in a List call, and returns the keys whose instances changed.
func (inv *inventory) replace(installation string, start time.Time, instances []cloud.Instance, lag time.Duration) []string {
	slices.SortFunc(instances, func(a, b cloud.Instance) int { return strings.Compare(a.ID, b.ID) })
	byKey := make(map[string][]cloud.Instance, len(instances))
	for _, instance := range instances {
		if instance.Installation == installation && instance.Key != "" {
			byKey[instance.Key] = append(byKey[instance.Key], instance)
		}
	}

	var changed []string
	for key, now := range byKey {
		if !reflect.DeepEqual(now, inv.byKey[key]) {
			changed = append(changed, key)
			delete(inv.missing, key)
		}
	}
	for key := range inv.byKey {
		if byKey[key] == nil {
			changed = append(changed, key)
		}
	}
	for key, seen := range inv.fresh {
		if start.After(seen.at) && (byKey[key] != nil || start.After(seen.at.Add(lag))) {
			delete(inv.fresh, key)
			changed = append(changed, key)
		}
	}
	if len(byKey) == 0 && len(inv.byKey) > 0 {
		inv.emptiedAt = start
	}
	inv.byKey, inv.listedAt = byKey, start
	inv.listCalls++
	return changed
}

// suspiciouslyEmpty reports whether the latest List call shows nothing, although it probably should.
func (inv *inventory) suspiciouslyEmpty() bool {
	return len(inv.byKey) == 0 && (len(inv.missing) > 0 || inv.listedAt.Sub(inv.emptiedAt) < time.Minute)
}

// find returns the instance of a key that matches, or nil.
func (inv *inventory) find(key string, matches func(cloud.Instance) bool) *cloud.Instance {
	if seen, ok := inv.fresh[key]; ok && matches(seen.instance) {
		return &seen.instance
	}
	if i := slices.IndexFunc(inv.byKey[key], matches); i >= 0 {
		instance := inv.byKey[key][i]
		return &instance
	}
	return nil
}

// lacks records that an instance which should exist is not listed. It reports whether that is now
// certain, and whether further List calls would help to settle it soon.
func (inv *inventory) lacks(key string, lag time.Duration) (gone, hurry bool) {
	absent, known := inv.missing[key]
	if !known {
		absent = absence{since: inv.listedAt, list: inv.listCalls}
		inv.missing[key] = absent
	}
	span := inv.listedAt.Sub(absent.since)
	if inv.listCalls-absent.list+1 < goneAfterLists || span < max(goneAfter, lag) {
		return false, true
	}
	suspect := len(inv.byKey) == 0 && len(inv.missing) > 1
	return !suspect || span >= allGoneAfter, false
}

// Observation is what the inventory knows of an instance that has been complete.
type Observation struct {
	// Instance is nil if the latest List call lacks it.
	Instance *cloud.Instance
	// Gone is true once enough List calls have lacked it.
	Gone bool
}

// Observe looks up an instance that should exist. It returns the account's problem, if there is one,
// rather than an answer that may be stale.
func (c *Connection) Observe(key, providerID string) (Observation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.problem != nil {
		return Observation{}, &unavailable{c.problem}
	}
	if instance := c.inventory.find(key, c.withProviderID(providerID)); instance != nil {
		delete(c.inventory.missing, key)
		return Observation{Instance: instance}, nil
	}
	gone, hurry := c.inventory.lacks(key, c.traits.ListLag)
	if hurry {
		c.schedule.wanted = true
		c.signal()
	}
	// The List call that failed might have shown it again.
	return Observation{Gone: gone && c.schedule.failures == 0}, nil
}

// FindUnlisted asks the cloud itself for an instance that List calls lack, if they can miss one. It returns nil if
// the instance is gone.
func (c *Connection) FindUnlisted(ctx context.Context, ref cloud.Ref) (*cloud.Instance, error) {
	c.mu.Lock()
	_, canMiss := c.cloud.(cloud.Finder)
	c.mu.Unlock()
	if !canMiss {
		return nil, nil
	}
	progress, err := c.simpleStep(ctx, "findInstance", ref, func(ctx context.Context, connected cloud.Cloud, ref cloud.Ref) (cloud.Progress, error) {
		instance, err := connected.(cloud.Finder).FindInstance(ctx, ref)
		return cloud.Progress{Done: true, Instance: instance}, err
	})
	return progress.Instance, err
}

// Find returns the latest sight of a key's instance, or nil. An empty providerID matches any.
func (c *Connection) Find(key, providerID string) *cloud.Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inventory.find(key, c.withProviderID(providerID))
}

// Instances returns the latest good List call, and when it started.
func (c *Connection) Instances() ([]cloud.Instance, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	instances := make([]cloud.Instance, 0, len(c.inventory.byKey))
	for _, ofKey := range c.inventory.byKey {
		instances = append(instances, ofKey...)
	}
	return instances, c.inventory.listedAt
}

func (c *Connection) withProviderID(id string) func(cloud.Instance) bool {
	return func(instance cloud.Instance) bool {
		return id == "" || instance.ProviderID == id || c.manager.NormalizeProviderID(instance.ProviderID) == c.manager.NormalizeProviderID(id)
	}
}
