package registry

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// limiters has a rate limit for each key.
type limiters struct {
	interval time.Duration
	burst    int

	mu sync.Mutex
	// byKey contains a *rate.Limiter.
	byKey *lru.Cache
}

func newLimiters(interval time.Duration, burst int) *limiters {
	return &limiters{interval: interval, burst: burst, byKey: lru.New(4096)}
}

func (l *limiters) allow(key string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	limiter, known := l.byKey.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Every(l.interval), l.burst)
		l.byKey.Add(key, limiter)
	}
	return limiter.(*rate.Limiter).Allow()
}
