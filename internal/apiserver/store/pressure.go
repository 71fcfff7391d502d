package store

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/klog/v2"
)

const (
	measureInterval = time.Second
	// reclaimPause leaves time for reads, which defragmenting blocks, if etcd runs out of space again and again.
	reclaimPause = 10 * time.Second
)

// reserveDivisor makes the reserve a quarter of the limit.
const reserveDivisor = 4

// withReserve returns the size at which etcd itself rejects every write. Deleting a Machine takes several, so
// admission stops new objects well before that.
func withReserve(limit int64) int64 { return limit + limit/reserveDivisor }

// withoutReserve is the inverse of withReserve.
func withoutReserve(size int64) int64 { return size - size/(reserveDivisor+1) }

// pressure is what measure remembers.
type pressure struct {
	// least is the smallest size since the last compaction, and compacted that one's revision.
	least, compacted int64
	// revision is that of the last measurement.
	revision int64
	// reclaimed is when measure last cleared etcd's alarm, or tried to.
	reclaimed time.Time
}

// due reports whether to compact ahead of the routine, because history is taking the room.
func (p *pressure) due(inUse, limit int64) bool {
	p.least = min(p.least, inUse)
	return p.revision > p.compacted && (inUse >= limit || inUse > p.least+limit/4)
}

// measure finds out how full etcd is. It compacts an embedded one if need be, up to the last measurement, which
// watchers have had time to reach. One that rejects all writes does not wait for the routine maintenance.
func (s *Store) measure(ctx context.Context) error {
	var status *clientv3.StatusResponse
	var err error
	for _, endpoint := range s.client.Endpoints() {
		asking, cancel := context.WithTimeout(ctx, 5*measureInterval)
		status, err = s.client.Status(asking, endpoint)
		if cancel(); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	limit := s.quota
	// An external etcd has a quota of its own, which it reports from 3.6 on.
	if status.DbSizeQuota > 0 {
		limit = min(limit, withoutReserve(status.DbSizeQuota))
	}
	if s.usage.measured(status.DbSizeInUse, limit, time.Now()) {
		namespace, bytes := s.usage.largest()
		klog.InfoS("Remuda's etcd is full, and takes no new objects", "limit", limit, "largestNamespace", namespace, "bytes", bytes)
	}
	if s.member == nil {
		return nil
	}
	fullness.WithLabelValues().Set(float64(status.DbSizeInUse) / float64(limit))
	p := &s.pressure
	if outOfSpace(status) && time.Since(p.reclaimed) > reclaimPause {
		defer func() { p.reclaimed = time.Now() }()
		return s.reclaim(ctx, minWaste)
	}
	if p.due(status.DbSizeInUse, limit) {
		// Another member, or the routine, may have compacted further. Then there is nothing to do.
		if _, err := s.client.Compact(ctx, p.revision, clientv3.WithCompactPhysical()); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		p.least, p.compacted = status.DbSizeInUse, p.revision
	}
	p.revision = status.Header.Revision
	return nil
}
