package autoscaler

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// Pods that turn unschedulable together are packed together. A batch ends when none has come for
	// batchIdle, or batchLimit after its first.
	batchIdle  = 200 * time.Millisecond
	batchLimit = time.Second
	// routineDelay collects the events that no pod waits on.
	routineDelay = 500 * time.Millisecond
	// routinePause is how many times as long as a decision took the next one waits, unless a pod does.
	routinePause = 20
	// longestPause bounds that, since a decision may have been slow only because the process was held up.
	longestPause = 10 * time.Second
)

// batcher says when the next decision is made.
type batcher struct {
	clock clock.PassiveClock
	after func(time.Duration)

	mu                      sync.Mutex
	deciding                bool
	batchStart, batchLatest time.Time
	lastDecision            time.Duration
}

func (b *batcher) soon() { b.after(batchIdle) }

func (b *batcher) later() { b.after(b.paced(routineDelay)) }

// paced lengthens a delay, so that the churn and the timers of a large cluster take a small part of a core. Zero stays zero.
func (b *batcher) paced(delay time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delay == 0 {
		return 0
	}
	return max(delay, min(routinePause*b.lastDecision, longestPause))
}

func (b *batcher) laterIfDeciding() {
	b.mu.Lock()
	deciding := b.deciding
	b.mu.Unlock()
	if deciding {
		b.later()
	}
}

func (b *batcher) setDeciding(deciding bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deciding, b.lastDecision = deciding, 0
}

func (b *batcher) decisionTook(took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastDecision = took
}

func (b *batcher) podWaits() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batchLatest = b.clock.Now()
	if b.batchStart.IsZero() {
		b.batchStart = b.batchLatest
		b.after(batchIdle)
	}
}

// restOfBatch returns how long the open batch still has, or closes it and returns zero.
func (b *batcher) restOfBatch() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batchStart.IsZero() {
		return 0
	}
	if rest := min(batchIdle-b.clock.Since(b.batchLatest), batchLimit-b.clock.Since(b.batchStart)); rest > 0 {
		return rest
	}
	b.batchStart = time.Time{}
	return 0
}
