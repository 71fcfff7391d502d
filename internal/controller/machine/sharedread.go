package machine

import (
	"sync"
	"sync/atomic"
)

// sharedRead lets reconciles that need the same fresh answer from a server share one request.
type sharedRead[T any] struct {
	begun atomic.Int64

	mu sync.Mutex
	// value is what the read with this number found for key.
	value  T
	key    string
	number int64
}

// do returns the result of a read for the same key that began after do was called.
func (r *sharedRead[T]) do(key string, read func() (T, error)) (T, error) {
	stale := r.begun.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.number > stale && r.key == key {
		return r.value, nil
	}
	number := r.begun.Add(1)
	value, err := read()
	if err == nil {
		r.value, r.key, r.number = value, key, number
	}
	return value, err
}
