package autoscaler

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// Pods that turn unschedulable together are packed together. A batch ends when none has come for
	// batchQuiet, or batchLimit after its first.
	batchQuiet = 200 * time.Millisecond
	batchLimit = time.Second
	// routineDelay collects the events that no pod waits on.
	routineDelay = 500 * time.Millisecond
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

func (p *batcher) soon() { p.after(batchQuiet) }

// later keeps the routine churn of a large cluster from costing more than a tenth of a core.
func (p *batcher) later() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.after(max(routineDelay, 10*p.lastDecision))
}

func (p *batcher) laterIfDeciding() {
	p.mu.Lock()
	deciding := p.deciding
	p.mu.Unlock()
	if deciding {
		p.later()
	}
}

func (p *batcher) setDeciding(deciding bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deciding, p.lastDecision = deciding, 0
}

func (p *batcher) decisionTook(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastDecision = took
}

func (p *batcher) podWaits() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batchLatest = p.clock.Now()
	if p.batchStart.IsZero() {
		p.batchStart = p.batchLatest
		p.after(batchQuiet)
	}
}

// restOfBatch returns how long the open batch still has, or closes it and returns zero.
func (p *batcher) restOfBatch() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.batchStart.IsZero() {
		return 0
	}
	if rest := min(batchQuiet-p.clock.Since(p.batchLatest), batchLimit-p.clock.Since(p.batchStart)); rest > 0 {
		return rest
	}
	p.batchStart = time.Time{}
	return 0
}
