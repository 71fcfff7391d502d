// Package keyed keeps those who share a key from holding up those who have another.
package keyed

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Semaphore is a weighted semaphore for each key. It serves a key's callers in the order of their arrival.
type Semaphore[K comparable] struct {
	size int64

	mu    sync.Mutex
	lines map[K]*line
}

// line lasts while it has users, who hold a part of it or wait for one.
type line struct {
	*semaphore.Weighted
	users int
}

// NewSemaphore returns one in which each key has the given size.
func NewSemaphore[K comparable](size int64) *Semaphore[K] {
	return &Semaphore[K]{size: size, lines: map[K]*line{}}
}

// Acquire waits until the key has room for the weight, or returns the error of ctx.
func (s *Semaphore[K]) Acquire(ctx context.Context, key K, weight int64) (release func(), err error) {
	l := s.count(key, 1)
	if err := l.Acquire(ctx, weight); err != nil {
		s.count(key, -1)
		return nil, err
	}
	return func() {
		l.Release(weight)
		s.count(key, -1)
	}, nil
}

func (s *Semaphore[K]) count(key K, change int) *line {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lines[key]
	if l == nil {
		l = &line{Weighted: semaphore.NewWeighted(s.size)}
		s.lines[key] = l
	}
	if l.users += change; l.users == 0 {
		delete(s.lines, key)
	}
	return l
}
