package libvirt

import (
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// cache is what is remembered of a hypervisor between List calls.
type cache struct {
	mu sync.Mutex
	// clock counts Remuda's own changes. changedAt has the count at each domain's latest, since a List call
	// that began before it may have seen the domain as it was.
	clock     int
	changedAt map[uuid.UUID]int
	// domains spare a List call one call for each, as libvirt gives metadata only one domain at a time.
	domains map[uuid.UUID]*domain
	// instances are those of the latest List call, with Remuda's changes since. listed is false before the first.
	instances map[uuid.UUID]cloud.Instance
	listed    bool
	// architecture is libvirt's name for the hypervisor's.
	architecture string
}

func (c *cache) lock() (unlock func()) {
	c.mu.Lock()
	if c.domains == nil {
		c.changedAt, c.domains, c.instances = map[uuid.UUID]int{}, map[uuid.UUID]*domain{}, map[uuid.UUID]cloud.Instance{}
	}
	return c.mu.Unlock
}

func (c *cache) now() int {
	defer c.lock()()
	return c.clock
}

// changed notes that Remuda has changed a domain, or with nil removed it.
func (c *cache) changed(id uuid.UUID, instance *cloud.Instance) {
	defer c.lock()()
	c.clock++
	c.changedAt[id] = c.clock
	delete(c.domains, id)
	delete(c.instances, id)
	if instance != nil {
		c.instances[id] = *instance
	}
}

func (c *cache) domain(id uuid.UUID) *domain {
	defer c.lock()()
	return c.domains[id]
}

// has reports whether a domain was there when the hypervisor last answered.
func (c *cache) has(id uuid.UUID) bool {
	defer c.lock()()
	_, has := c.instances[id]
	return has
}

// keep stores a domain that was read after the clock stood at since.
func (c *cache) keep(d *domain, since int) {
	defer c.lock()()
	if c.changedAt[d.uuid()] <= since {
		c.domains[d.uuid()] = d
	}
}

// oldest returns the domain that was read longest ago, or nil.
func (c *cache) oldest() *domain {
	defer c.lock()()
	if len(c.domains) == 0 {
		return nil
	}
	return slices.MinFunc(slices.Collect(maps.Values(c.domains)), func(a, b *domain) int { return a.readAt.Compare(b.readAt) })
}

// replace takes in a List call of all domains that began when the clock stood at since.
func (c *cache) replace(listing map[uuid.UUID]cloud.Instance, since int) {
	defer c.lock()()
	listing = maps.Clone(listing)
	for id, at := range c.changedAt {
		if at <= since {
			delete(c.changedAt, id)
		} else if instance, exists := c.instances[id]; exists {
			listing[id] = instance
		} else {
			delete(listing, id)
		}
	}
	maps.DeleteFunc(c.domains, func(id uuid.UUID, _ *domain) bool { return listing[id].ID == "" })
	c.instances, c.listed = listing, true
}

// lastKnown returns the instances of a hypervisor that does not answer, if it has ever been listed.
func (c *cache) lastKnown() (instances map[uuid.UUID]cloud.Instance, known bool) {
	defer c.lock()()
	instances = maps.Clone(c.instances)
	for id, instance := range instances {
		instance.State = v1beta1.InstanceUnknown
		instances[id] = instance
	}
	return instances, c.listed
}
