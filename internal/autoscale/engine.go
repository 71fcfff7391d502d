// Package autoscale decides which pools grow and which machines are removed. It makes no API call and reads no
// clock: a snapshot goes in, and a decision comes out.
package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Engine makes decisions, and remembers between them what a snapshot cannot show. Apart from the back-offs, which
// the caller stores, losing that memory only restarts timers.
type Engine struct {
	random *rand.Rand
	pools  map[types.UID]*history
	// unneededSince is by the name of the Node.
	unneededSince map[string]time.Time
	// triggered contains the pending pods for which a pool has grown.
	triggered map[types.UID]bool
}

// NewEngine returns an Engine whose Random expander draws from seed.
func NewEngine(seed uint64) *Engine {
	return &Engine{random: rand.New(rand.NewPCG(seed, 0)), pools: map[types.UID]*history{}, triggered: map[types.UID]bool{}}
}

// Decide returns what should be done now. The caller reports what it then did, so that delays and back-offs start.
func (e *Engine) Decide(snapshot *Snapshot) Decision {
	p := newPlan(e, snapshot)
	e.forgetGone(p)
	// So many dead nodes point at the network or the control plane, and new machines would fare no better.
	if down, total := p.unready+p.nodeless, len(snapshot.Nodes)+p.nodeless; down > 3 && down*100 > total*45 {
		e.unneededSince = nil
		return Decision{Halted: fmt.Sprintf("%d of %d nodes are not ready; autoscaling resumes when at most 45%% are", down, total)}
	}
	p.raiseToMinimums()
	p.placePending()
	p.keepSpare()
	p.withdrawFailing()
	p.proposeResizes()
	p.scaleDown()
	return p.decision
}

// Resized records that a Resize was applied.
func (e *Engine) Resized(resize Resize, now time.Time) {
	h := e.historyOf(resize.Pool)
	if resize.Replicas > resize.Pool.Replicas {
		h.grew = now
	}
	for _, pod := range resize.Pods {
		e.triggered[pod.UID] = true
		if now.Sub(h.evicted[workloadOf(pod)]) < regretWithin {
			h.regret(now, "pods that were moved needed a new machine")
		}
	}
}

// Removed records that one of a decision's Removals was applied.
func (e *Engine) Removed(removal Removal, now time.Time) {
	h := e.historyOf(removal.Pool)
	h.shrank = now
	for _, pod := range removal.Pods {
		if Evicted(pod) {
			h.evicted[workloadOf(pod)] = now
		}
	}
}

// Consolidating records that a decision's Consolidation has begun.
func (e *Engine) Consolidating(pool *Pool, now time.Time) {
	h := e.historyOf(pool)
	h.began, h.firstBegan = now, cmp.Or(h.firstBegan, now)
}

// RemovalFailed records that a removal from a pool was rejected.
func (e *Engine) RemovalFailed(pool *Pool, now time.Time) { e.historyOf(pool).removalFailed = now }

// WithdrawalFailed records that a Withdrawal was not applied, and reports whether the decision counted on it. Later
// ones do not.
func (e *Engine) WithdrawalFailed(pool *Pool) (countedOn bool) {
	h := e.historyOf(pool)
	countedOn, h.withdrawalFailed = !h.withdrawalFailed, true
	return countedOn
}

// ResizeFailed records that a pool's scale-up was rejected, so that the next decision turns to another.
func (e *Engine) ResizeFailed(pool *Pool, cause string, now time.Time) {
	e.historyOf(pool).backOff(cause, now)
}

func (e *Engine) forgetGone(p *plan) {
	present := map[types.UID]bool{}
	for _, pod := range p.pending {
		present[pod.UID], present[workloadOf(pod.Pod)] = true, true
	}
	for _, pool := range p.pools {
		present[pool.UID] = true
		// A pause outlasts its pods, or a workload that replaces them would start again.
		maps.DeleteFunc(pool.history.workloads, func(uid types.UID, w *workload) bool { return !present[uid] && !p.Now.Before(w.until) })
		maps.DeleteFunc(pool.history.evicted, func(_ types.UID, at time.Time) bool { return p.Now.Sub(at) >= regretWithin })
	}
	maps.DeleteFunc(e.pools, func(uid types.UID, _ *history) bool { return !present[uid] })
	maps.DeleteFunc(e.triggered, func(uid types.UID, _ bool) bool { return !present[uid] })
}
