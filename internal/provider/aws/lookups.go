package aws

import (
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"
)

// lookupsLast spares a pool's launches from each looking up the same AMI, subnets and security groups.
const lookupsLast = 30 * time.Second

// lookups keeps the answers to Describe calls.
type lookups struct {
	mu      sync.Mutex
	answers map[string]lookup
}

type lookup struct {
	items any
	until time.Time
}

// lookUp returns a recent answer to a query, or else asks. The caller must not change the items.
func lookUp[Query, Item any](l *lookups, query *Query, ask func() ([]Item, error)) ([]Item, error) {
	encoded, err := json.Marshal(query)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%T%s", query, encoded)
	l.mu.Lock()
	maps.DeleteFunc(l.answers, func(_ string, answer lookup) bool { return time.Now().After(answer.until) })
	items, known := l.answers[key].items.([]Item)
	l.mu.Unlock()
	if known {
		return items, nil
	}
	if items, err = ask(); err == nil && len(items) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.answers[key] = lookup{items, time.Now().Add(lookupsLast)}
	}
	return items, err
}

// forget drops all answers, and reports whether there were any.
func (l *lookups) forget() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.answers)
	return len(l.answers) > 0
}
