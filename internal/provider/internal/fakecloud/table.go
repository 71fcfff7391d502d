package fakecloud

import (
	"slices"
	"time"
)

// Table contains one sort of resource, in the order of creation. Its methods need the cloud's lock.
type Table[T any] struct {
	cloud *Cloud
	lag   time.Duration
	rows  []row[T]
}

type row[T any] struct {
	id      string
	created time.Time
	item    *T
}

// NewTable returns a table whose List calls show a new item only after lag.
func NewTable[T any](cloud *Cloud, lag time.Duration) *Table[T] {
	return &Table[T]{cloud: cloud, lag: lag}
}

// Add stores an item, in place of any with the same ID, and returns it.
func (t *Table[T]) Add(id string, item *T) *T {
	t.Remove(id)
	t.rows = append(t.rows, row[T]{id, t.cloud.now, item})
	return item
}

// Get returns an item, whether or not List calls show it, or nil.
func (t *Table[T]) Get(id string) *T {
	if i := slices.IndexFunc(t.rows, func(r row[T]) bool { return r.id == id }); i >= 0 {
		return t.rows[i].item
	}
	return nil
}

// Remove removes an item, if it is there.
func (t *Table[T]) Remove(id string) {
	t.rows = slices.DeleteFunc(t.rows, func(r row[T]) bool { return r.id == id })
}

// All returns the items that exist and match. A nil match takes all.
func (t *Table[T]) All(match func(*T) bool) []*T { return t.olderThan(0, match) }

// Listed is All without the items that List calls do not show yet.
func (t *Table[T]) Listed(match func(*T) bool) []*T { return t.olderThan(t.lag, match) }

// IDs returns the ID of every item, each after the prefix.
func (t *Table[T]) IDs(prefix string) []string {
	ids := make([]string, len(t.rows))
	for i, r := range t.rows {
		ids[i] = prefix + r.id
	}
	return ids
}

func (t *Table[T]) olderThan(age time.Duration, match func(*T) bool) []*T {
	// Not nil, so that it encodes as an empty JSON array.
	items := []*T{}
	for _, r := range t.rows {
		if t.cloud.now.Sub(r.created) >= age && (match == nil || match(r.item)) {
			items = append(items, r.item)
		}
	}
	return items
}
