package libvirt

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// listTimeout is how long one hypervisor may block the List call of the others.
const listTimeout = 30 * time.Second

// List shows the instances of a hypervisor that does not answer as Unknown. It fails if none answers, or
// if one has not answered since Connect, because what is on it is then not known.
func (c *connection) List(ctx context.Context, filter cloud.Filter) ([]cloud.Instance, error) {
	listings, errs := make([]map[uuid.UUID]cloud.Instance, len(c.hypervisors)), make([]error, len(c.hypervisors))
	var group sync.WaitGroup
	for i, h := range c.hypervisors {
		group.Go(func() {
			errs[i] = cloud.Guard(func() (err error) {
				if failed := h.probePanic.Swap(nil); failed != nil {
					return *failed
				}
				listings[i], err = h.list(ctx, filter)
				return err
			})
		})
	}
	group.Wait()
	// A bug must not pass for a hypervisor that does not answer.
	if panicked, ok := errors.AsType[*cloud.PanicError](errors.Join(errs...)); ok {
		return nil, panicked
	}
	if !slices.Contains(errs, nil) {
		return nil, errs[0]
	}

	merged := map[uuid.UUID]cloud.Instance{}
	for i, h := range c.hypervisors {
		if errs[i] != nil {
			var known bool
			if listings[i], known = h.cache.lastKnown(); !known || ctx.Err() != nil || cloud.KindOf(errs[i]) == cloud.Throttled {
				return nil, errs[i]
			}
		}
		for id, instance := range listings[i] {
			if instance.Installation != filter.Installation || instance.Key == "" {
				continue
			}
			if other, twice := merged[id]; !twice || slices.Index(liveliness, instance.State) > slices.Index(liveliness, other.State) {
				merged[id] = instance
			}
		}
	}
	return slices.Collect(maps.Values(merged)), nil
}

// liveliness decides for a domain that a migration has left defined on two hypervisors.
var liveliness = []v1beta1.InstanceState{v1beta1.InstanceStopped, v1beta1.InstanceUnknown, v1beta1.InstanceStarting, v1beta1.InstanceRunning}

// list returns an instance for each domain. Only those that the filter selects have all their addresses.
func (h *hypervisor) list(ctx context.Context, filter cloud.Filter) (map[uuid.UUID]cloud.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	since := h.cache.now()
	// Each List call reads one domain again, so that edits by others show in time.
	all, err := h.scan(ctx, h.cache.oldest())
	if err != nil {
		return nil, err
	}
	var running []*domain
	for _, d := range all {
		if d.metadata.Installation == filter.Installation && d.state == v1beta1.InstanceRunning {
			running = append(running, d.domain)
		}
	}
	leases, err := h.leases(ctx, running)
	if err != nil {
		return nil, err
	}
	listing := map[uuid.UUID]cloud.Instance{}
	for _, d := range all {
		listing[d.uuid()] = h.instance(d.domain, d.state, leases)
	}
	h.cache.replace(listing, since)
	h.probe(running, leases)
	return listing, nil
}

type scanned struct {
	*domain
	state v1beta1.InstanceState
}

// scan returns all domains, and reads only stale, and those that are new or were started, stopped or renamed.
func (h *hypervisor) scan(ctx context.Context, stale *domain) ([]scanned, error) {
	since := h.cache.now()
	records, err := h.statistics(ctx, virt.DomainStatsState, 0)
	if err != nil {
		return nil, err
	}
	var all []scanned
	for _, record := range records {
		d := h.cache.domain(uuid.UUID(record.Dom.UUID))
		if d == nil || d == stale || d.handle != record.Dom {
			earlier := d
			if d, err = h.read(ctx, record.Dom); err != nil {
				return nil, err
			} else if d == nil {
				continue
			}
			if earlier != nil && earlier.handle == d.handle {
				d.probed = earlier.probed
			}
			h.cache.keep(d, since)
		}
		state := power{virt.DomainState(statistic[int32](record, virt.DomainStatsStateState)), statistic[int32](record, virt.DomainStatsStateReason)}
		all = append(all, scanned{d, state.instanceState()})
	}
	return all, nil
}

// statistics takes one call for all domains, and waits for none that is busy.
func (h *hypervisor) statistics(ctx context.Context, kind virt.DomainStatsTypes, flags virt.ConnectGetAllDomainStatsFlags) ([]virt.DomainStatsRecord, error) {
	return ask(ctx, h.client, "listing domains", func(l *virt.Libvirt) ([]virt.DomainStatsRecord, error) {
		return l.ConnectGetAllDomainStats(nil, uint32(kind), uint32(flags|virt.ConnectGetAllDomainsStatsNowait))
	})
}

func statistic[T int32 | uint64](record virt.DomainStatsRecord, name string) T {
	for _, parameter := range record.Params {
		if value, ok := parameter.Value.I.(T); ok && parameter.Field == name {
			return value
		}
	}
	return 0
}
