package fakecluster

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// ListLag is the Cloud's Traits.ListLag.
const ListLag = 30 * time.Second

// Cloud is a provider without client tokens: each Ensure that has no instance in sight creates one.
type Cloud struct {
	mu        sync.Mutex
	instances []cloud.Instance
	made      int
	faults    Faults
}

// Faults are the ways in which a Cloud misbehaves.
type Faults struct {
	// These are returned by the methods of their names, which then do nothing.
	Ensure, Delete, List, WithdrawUserData error
	// Building keeps Ensure from being done.
	Building bool
}

// Accounts returns connections whose providers "simulated", "bareMetal" and "userProvisioned" are this cloud.
func (c *Cloud) Accounts(env *framework.Env) *account.Manager {
	return account.NewManager(account.Options{Providers: map[string]cloud.Provider{"simulated": c, "bareMetal": c, "userProvisioned": c}, Clock: env.Clock, Leading: env.Leading})
}

// Set replaces the faults.
func (c *Cloud) Set(faults Faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
}

// Plant creates a running instance.
func (c *Cloud) Plant(identity cloud.Identity) cloud.Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plant(identity)
}

func (c *Cloud) plant(identity cloud.Identity) cloud.Instance {
	c.made++
	id := "i-" + strconv.Itoa(c.made)
	instance := cloud.Instance{Identity: identity, ID: id, ProviderID: "fake://" + id, State: v1beta1.InstanceRunning}
	c.instances = append(c.instances, instance)
	return instance
}

// ProviderIDs returns those of all instances, oldest first.
func (c *Cloud) ProviderIDs() (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, instance := range c.instances {
		ids = append(ids, instance.ProviderID)
	}
	return ids
}

// Traits implements cloud.Provider.
func (*Cloud) Traits() cloud.Traits {
	return cloud.Traits{ListLag: ListLag, ListInterval: 10 * time.Second, BusyListInterval: time.Second}
}

// Connect implements cloud.Provider.
func (c *Cloud) Connect(context.Context, cloud.Account) (cloud.Cloud, error) { return c, nil }

// Ensure implements cloud.Cloud.
func (c *Cloud) Ensure(_ context.Context, ref cloud.Ref, _ cloud.Boot) (cloud.Progress, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faults.Ensure != nil {
		return cloud.Progress{}, c.faults.Ensure
	}
	if ref.Observed == nil {
		ref.Observed = new(c.plant(ref.Identity))
	}
	return cloud.Progress{Done: !c.faults.Building, Instance: ref.Observed}, nil
}

// Delete implements cloud.Cloud.
func (c *Cloud) Delete(_ context.Context, ref cloud.Ref) (cloud.Progress, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faults.Delete != nil {
		return cloud.Progress{}, c.faults.Delete
	}
	c.instances = slices.DeleteFunc(c.instances, func(instance cloud.Instance) bool {
		return ref.Owns(instance.Tags()) && (ref.ProviderID == "" || ref.ProviderID == instance.ProviderID)
	})
	return cloud.Progress{Done: true}, nil
}

// List implements cloud.Cloud.
func (c *Cloud) List(context.Context, cloud.Filter) ([]cloud.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faults.List != nil {
		return nil, c.faults.List
	}
	return slices.Clone(c.instances), nil
}

// WithdrawUserData implements cloud.UserDataWithdrawer.
func (c *Cloud) WithdrawUserData(context.Context, cloud.Ref) (cloud.Progress, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cloud.Progress{Done: c.faults.WithdrawUserData == nil}, c.faults.WithdrawUserData
}

// Shape implements cloud.Cloud.
func (*Cloud) Shape(context.Context, *v1beta1.ProviderSpec) (cloud.Shape, error) {
	return cloud.Shape{CPUs: 2, MemoryBytes: 1 << 30}, nil
}
