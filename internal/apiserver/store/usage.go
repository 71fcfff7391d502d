package store

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ObjectFloor is the least that an object counts as, since the servers and controllers pay for each one.
const ObjectFloor = 8 << 10

const (
	// shares is how many namespaces it takes to fill etcd.
	shares = 16
	// allowancePeriod is how long etcd keeps history under the routine compaction. In that time a namespace may write its
	// share, counting what each write has beyond ObjectFloor. The watch cache holds recent history in memory too.
	allowancePeriod = 10 * time.Minute
	// longestWait bounds what a namespace can owe.
	longestWait = time.Minute
)

// Standing is how much of etcd one namespace takes.
type Standing struct {
	// Full is true if etcd as a whole has reached its Limit, and Strained if it has used half of its reserve too.
	Full, Strained bool
	Limit          int64
	// Stored counts the namespace's objects, other than records, against its Share.
	Stored, Share int64
	// Overdrawn is true while the namespace has written more than its allowance.
	Overdrawn bool
}

// usage follows the writes of all API servers.
type usage struct {
	mu sync.Mutex
	// inUse is the last measurement, and written what has come since.
	inUse, written, limit int64
	// sizes is by path, and the other two by namespace.
	sizes  map[string]int64
	stored map[string]int64
	// paidAt is when a namespace will have its whole allowance again.
	paidAt map[string]time.Time
}

func newUsage(limit int64) *usage {
	return &usage{limit: limit, sizes: map[string]int64{}, stored: map[string]int64{}, paidAt: map[string]time.Time{}}
}

// Standing lags behind the writes by a moment.
func (s *Store) Standing(namespace string) Standing { return s.usage.standing(namespace, time.Now()) }

// SizeOf returns what an object counts as, or zero if there is none.
func (s *Store) SizeOf(resource, namespace, name string) int64 {
	s.usage.mu.Lock()
	defer s.usage.mu.Unlock()
	return s.usage.sizes[resource+"/"+namespace+"/"+name]
}

func (u *usage) standing(namespace string, now time.Time) Standing {
	u.mu.Lock()
	defer u.mu.Unlock()
	size := u.inUse + u.written
	return Standing{
		Full: size >= u.limit, Strained: size >= (u.limit+withReserve(u.limit))/2, Limit: u.limit,
		Stored: u.stored[namespace], Share: u.limit / shares, Overdrawn: u.paidAt[namespace].Sub(now) > allowancePeriod,
	}
}

// enter takes an object's size, which is zero if it is gone. The time is zero unless it has just been written.
func (u *usage) enter(path string, size int64, now time.Time) {
	resource, rest, _ := strings.Cut(path, "/")
	namespace, _, namespaced := strings.Cut(rest, "/")
	u.mu.Lock()
	defer u.mu.Unlock()
	u.written += size
	// A tenant cannot delete records, and their retention already shares them out.
	if !namespaced || resource == "machinerecords" {
		return
	}
	u.stored[namespace] -= u.sizes[path]
	if delete(u.sizes, path); size > 0 {
		u.sizes[path] = max(size, ObjectFloor)
		u.stored[namespace] += u.sizes[path]
	} else if u.stored[namespace] == 0 {
		delete(u.stored, namespace)
	}
	if size > ObjectFloor && !now.IsZero() {
		cost := time.Duration(float64(allowancePeriod) * float64(size-ObjectFloor) / float64(u.limit/shares))
		u.paidAt[namespace] = now.Add(min(max(0, u.paidAt[namespace].Sub(now))+cost, allowancePeriod+longestWait))
	}
}

// measured takes the size of the database, and reports whether that has just filled it.
func (u *usage) measured(inUse, limit int64, now time.Time) (filled bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	filled = u.inUse < u.limit && inUse >= limit
	u.inUse, u.written, u.limit = inUse, 0, limit
	for namespace, at := range u.paidAt {
		if at.Before(now) {
			delete(u.paidAt, namespace)
		}
	}
	return filled
}

func (u *usage) largest() (namespace string, bytes int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name, stored := range u.stored {
		if stored > bytes {
			namespace, bytes = name, stored
		}
	}
	return namespace, bytes
}

// followUsage counts all objects, and then each write, until etcd ends the watch.
func (s *Store) followUsage(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	prefix, counted := s.objectPrefix(), newUsage(0)
	revision, err := s.each(ctx, 0, func(key string, value []byte) error {
		counted.enter(strings.TrimPrefix(key, prefix), int64(len(value)), time.Time{})
		return nil
	})
	if err != nil {
		return err
	}
	s.usage.mu.Lock()
	s.usage.sizes, s.usage.stored = counted.sizes, counted.stored
	s.usage.mu.Unlock()
	for changes := range s.client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1)) {
		for _, event := range changes.Events {
			s.usage.enter(strings.TrimPrefix(string(event.Kv.Key), prefix), int64(len(event.Kv.Value)), time.Now())
		}
		err = cmp.Or(changes.Err(), err)
	}
	return err
}
