// Package autoscale decides which pools grow and which machines are removed. It makes no API call and reads no
// clock: a snapshot goes in, and a decision comes out.
package autoscale

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Engine makes decisions, and remembers between them what a snapshot cannot show. Losing that memory
// only restarts timers.
type Engine struct {
	random *rand.Rand
	pools  map[types.UID]*history
	// unneededSince is by the name of the Node.
	unneededSince map[string]time.Time
	launches      map[launchKey]*launches
}

// history is what has lately happened to a pool.
type history struct {
	grew, shrank, removalFailed time.Time
	blocker                     string
	backoff                     backoff
	// failing names the machines that were not coming up at the last decision.
	failing []string
}

// launches are the scale-ups of one pool for one pod that is still pending.
type launches struct {
	first   time.Time
	count   int
	backoff backoff
	// useless names their machines that have stayed empty, which scale-down may since have removed.
	useless []string
}

type launchKey struct{ pod, pool types.UID }

// backoff is a pause that doubles each time.
type backoff struct {
	until time.Time
	pause time.Duration
}

func (b *backoff) start(now time.Time, first, longest time.Duration) {
	b.pause = min(max(2*b.pause, first), longest)
	b.until = now.Add(b.pause)
}

const (
	firstPoolBackoff, longestPoolBackoff     = time.Minute, 30 * time.Minute
	firstLaunchBackoff, longestLaunchBackoff = time.Hour, 24 * time.Hour
)

// NewEngine returns an Engine whose Random expander draws from seed.
func NewEngine(seed uint64) *Engine {
	return &Engine{
		random: rand.New(rand.NewPCG(seed, 0)),
		pools:  map[types.UID]*history{}, launches: map[launchKey]*launches{},
	}
}

// Decide returns what should be done now. The caller reports what it then did, so that delays and back-offs start.
func (e *Engine) Decide(snapshot *Snapshot) Decision {
	p := newPlan(e, snapshot)
	e.forgetGone(p)
	// So many dead nodes point at the network or the control plane, and new machines would fare no better.
	if total := len(snapshot.Nodes); p.unready > 3 && p.unready*100 > total*45 {
		e.unneededSince = nil
		return Decision{Halted: fmt.Sprintf("%d of %d nodes are not ready; autoscaling resumes when at most 45%% are", p.unready, total)}
	}
	p.raiseToMinimums()
	p.placePending()
	p.withdrawFailing()
	p.proposeResizes()
	p.scaleDown()
	return p.decision
}

// Resized records that a Resize was applied.
func (e *Engine) Resized(resize Resize, now time.Time) {
	if resize.Replicas < resize.Pool.Replicas {
		return
	}
	e.historyOf(resize.Pool).grew = now
	for _, pod := range resize.Pods {
		key := launchKey{pod.UID, resize.Pool.UID}
		if e.launches[key] == nil {
			e.launches[key] = &launches{}
		}
		record := e.launches[key]
		if record.count == 0 {
			record.first = now
		}
		record.count++
	}
}

// Removed records that one of a decision's Removals was applied.
func (e *Engine) Removed(removal Removal, now time.Time) { e.historyOf(removal.Pool).shrank = now }

// RemovalFailed records that a removal from a pool was rejected.
func (e *Engine) RemovalFailed(pool *Pool, now time.Time) { e.historyOf(pool).removalFailed = now }

// ResizeFailed records that a pool's scale-up was rejected, so that the next decision turns to another.
func (e *Engine) ResizeFailed(pool *Pool, cause string, now time.Time) {
	e.historyOf(pool).backOff(cause, now)
}

func (h *history) backOff(blocker string, now time.Time) {
	h.blocker = blocker
	if now.Before(h.backoff.until) {
		return
	}
	if now.Sub(h.backoff.until) > longestPoolBackoff {
		h.backoff = backoff{}
	}
	h.backoff.start(now, firstPoolBackoff, longestPoolBackoff)
}

func (e *Engine) historyOf(pool *Pool) *history {
	if e.pools[pool.UID] == nil {
		e.pools[pool.UID] = &history{}
	}
	return e.pools[pool.UID]
}

func (e *Engine) forgetGone(p *plan) {
	present := map[types.UID]bool{}
	for _, pool := range p.pools {
		present[pool.UID] = true
	}
	for _, pod := range p.pending {
		present[pod.UID] = true
	}
	maps.DeleteFunc(e.pools, func(uid types.UID, _ *history) bool { return !present[uid] })
	maps.DeleteFunc(e.launches, func(key launchKey, _ *launches) bool { return !present[key.pod] || !present[key.pool] })
}
