package vsphere

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

type moref = types.ManagedObjectReference

const (
	// batchDelay is how long a Machine gives others to join the read that it needs.
	batchDelay = 300 * time.Millisecond
	// maxReadingAge is the oldest reading that is acted on.
	maxReadingAge = 2 * time.Second
	// maxRereads is how often a reading that nobody takes is renewed before it is dropped.
	maxRereads = 3
)

// batch reads the objects that many Machines wait on in one call. Each Machine says what it will want
// and returns later; the first one back reads for all. A reading is taken once, so Machines that poll
// every second cause one call a second between them.
type batch[T any] struct {
	// read leaves out the objects that do not exist.
	read func(context.Context, []moref) (map[moref]T, error)
	turn sync.Mutex

	mu sync.Mutex
	// wanted says of each object how often it has been read in vain.
	wanted   map[moref]int
	readings map[moref]reading[T]
}

type reading[T any] struct {
	value   T
	exists  bool
	at      time.Time
	rereads int
}

// want has the next take of ref return something that was read after now.
func (b *batch[T]) want(ref moref) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.wanted == nil {
		b.wanted, b.readings = map[moref]int{}, map[moref]reading[T]{}
	}
	b.wanted[ref] = 0
	delete(b.readings, ref)
}

// take returns a reading of ref. If none was wanted it returns nil, and the next take has one.
func (b *batch[T]) take(ctx context.Context, ref moref) (*reading[T], error) {
	b.turn.Lock()
	defer b.turn.Unlock()
	if due := b.due(ref); len(due) > 0 {
		values, err := b.read(ctx, slices.Collect(maps.Keys(due)))
		b.record(due, values, err)
		if err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	taken, ok := b.readings[ref]
	delete(b.readings, ref)
	b.mu.Unlock()
	if !ok {
		b.want(ref)
		return nil, nil
	}
	return &taken, nil
}

// due returns what to read before ref can be taken, which is nothing or all that is wanted or stale.
func (b *batch[T]) due(ref moref) map[moref]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	own, read := b.readings[ref]
	_, wanted := b.wanted[ref]
	if stale := read && time.Since(own.at) > maxReadingAge; !stale && !wanted {
		return nil
	}
	for other, reading := range b.readings {
		if time.Since(reading.at) > maxReadingAge {
			delete(b.readings, other)
			if other == ref || reading.rereads < maxRereads {
				b.wanted[other] = reading.rereads + 1
			}
		}
	}
	due := b.wanted
	b.wanted = map[moref]int{}
	return due
}

func (b *batch[T]) record(due map[moref]int, values map[moref]T, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ref, rereads := range due {
		// What was wanted again during the read needs a later one.
		if _, requeueAfter := b.wanted[ref]; requeueAfter || err != nil {
			b.wanted[ref] = 0
			continue
		}
		value, exists := values[ref]
		b.readings[ref] = reading[T]{value, exists, time.Now(), rereads}
	}
}

// shared is a read of everything of a kind, whose latest result serves whoever it is new enough for.
type shared[T any] struct {
	read func(context.Context) (T, error)

	mu     sync.Mutex
	latest *result[T]
}

type result[T any] struct {
	value        T
	begun, ended time.Time
}

// after returns the result of a read that began after a time. If there is none, and it may not start one, it returns nil.
func (s *shared[T]) after(ctx context.Context, since time.Time, start bool) (*result[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != nil && s.latest.begun.After(since) {
		return s.latest, nil
	}
	if !start {
		return nil, nil
	}
	begun := time.Now()
	value, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	s.latest = &result[T]{value, begun, time.Now()}
	return s.latest, nil
}
