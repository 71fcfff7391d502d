package autoscale

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	firstPoolBackoff, longestPoolBackoff     = time.Minute, 30 * time.Minute
	firstLaunchBackoff, longestLaunchBackoff = time.Hour, 24 * time.Hour
	longestDrainBackoff                      = 6 * time.Hour
	// regretWithin is how long after a drain a scale-up for its pods counts against it.
	regretWithin = 3 * time.Minute
	// maxStoredWorkloads bounds a MachineAutoscaler's status.
	maxStoredWorkloads = 100
)

// history is what has lately happened to a pool.
type history struct {
	grew, shrank, removalFailed time.Time
	// growth pauses scale-ups, and drains what moves pods. firstDrainPause follows the pool's unneededTime.
	growth, drains  backoff
	firstDrainPause time.Duration
	// failing names the machines that were not coming up at the last decision.
	failing   []string
	workloads map[types.UID]*workload
	// withdrawalFailed is true from then until the pool has nothing to withdraw. Meanwhile the limits count its failing
	// machines, and no pod waits for them.
	withdrawalFailed bool
	// evicted says when a drain last began to move each workload's pods.
	evicted map[types.UID]time.Time
	// extras are those of the last Node of each size and fallback.
	extras   map[v1beta1.Placement]fit.Extras
	restored bool

	// worthSince is from when consolidation has had something to do, and load the most that the pods have asked for since.
	worthSince time.Time
	load       float64
	// began is when the latest consolidation did, and firstBegan the first since worthSince.
	began, firstBegan time.Time
	// lowest is the least that the pool has cost at about the load lowestAt. abandoned counts consolidations given up since.
	lowest, lowestAt float64
	abandoned        int
	// searched is true once the pool has had its turn in this round, and offset is where the next search starts.
	searched bool
	offset   int
	// fruitless counts the machines that searches have looked at since one found a move.
	fruitless int
}

// workload is a controller, or a pod without one, whose pods stay pending beside empty machines.
type workload struct {
	backoff
	// useless names those machines, which scale-down may since have removed.
	useless []string
}

func workloadOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.UID != "" {
		return owner.UID
	}
	return pod.UID
}

// backoff is a pause that doubles each time.
type backoff struct {
	until time.Time
	pause time.Duration
	cause string
}

// start does nothing during a pause. After a calm as long as the longest pause, it begins again with the first.
func (b *backoff) start(now time.Time, first, longest time.Duration) {
	if now.Before(b.until) {
		return
	}
	if now.Sub(b.until) > longest {
		b.pause = 0
	}
	b.pause = min(max(2*b.pause, first), longest)
	b.until = now.Add(b.pause)
}

func (h *history) backOff(cause string, now time.Time) {
	h.growth.cause = cause
	h.growth.start(now, firstPoolBackoff, longestPoolBackoff)
}

// regret keeps a wrong guess about the scheduler from moving pods again and again.
func (h *history) regret(now time.Time, cause string) {
	h.drains.cause = cause
	h.drains.start(now, h.firstDrainPause, longestDrainBackoff)
	clear(h.evicted)
}

// noteCost forgives the abandoned consolidations once the pool costs less than ever at this load.
func (h *history) noteCost(cost, load float64) {
	if cost < h.lowest || math.Abs(load-h.lowestAt) > loadDip*h.lowestAt {
		h.lowest, h.lowestAt, h.abandoned = cost, load, 0
	}
}

func (e *Engine) historyOf(pool *Pool) *history {
	h := e.pools[pool.UID]
	if h == nil {
		h = &history{workloads: map[types.UID]*workload{}, evicted: map[types.UID]time.Time{}, extras: map[v1beta1.Placement]fit.Extras{}}
		e.pools[pool.UID] = h
	}
	if pool.Autoscaled && !h.restored {
		h.restore(pool.Backoffs)
	}
	return h
}

func (h *history) restore(stored []v1beta1.ScalingBackoff) {
	h.restored = true
	for _, s := range stored {
		b := backoff{until: ptr.Deref(s.Until, metav1.Time{}).Time, pause: time.Duration(s.Seconds) * time.Second, cause: s.Message}
		switch s.Of {
		case v1beta1.BackoffScaleUp:
			h.growth = b
		case v1beta1.BackoffDrain:
			h.drains = b
		case v1beta1.BackoffWorkload:
			h.workloads[s.Workload] = &workload{b, slices.Clone(s.Useless)}
		}
	}
}

// Backoffs returns what a later process must be given as a Pool's. It is false if the engine has not read the last ones.
func (e *Engine) Backoffs(pool types.UID) (all []v1beta1.ScalingBackoff, known bool) {
	h := e.pools[pool]
	if h == nil || !h.restored {
		return nil, false
	}
	add := func(s v1beta1.ScalingBackoff, b backoff) {
		if !b.until.IsZero() {
			s.Until, s.Seconds, s.Message = new(metav1.NewTime(b.until).Rfc3339Copy()), int32(b.pause.Seconds()), b.cause
		}
		if s.Until != nil || len(s.Useless) > 0 {
			all = append(all, s)
		}
	}
	add(v1beta1.ScalingBackoff{Of: v1beta1.BackoffScaleUp}, h.growth)
	add(v1beta1.ScalingBackoff{Of: v1beta1.BackoffDrain}, h.drains)
	workloads := slices.SortedFunc(maps.Keys(h.workloads), func(a, b types.UID) int {
		return cmp.Or(h.workloads[b].until.Compare(h.workloads[a].until), cmp.Compare(a, b))
	})
	for _, uid := range workloads[:min(len(workloads), maxStoredWorkloads)] {
		add(v1beta1.ScalingBackoff{Of: v1beta1.BackoffWorkload, Workload: uid, Useless: slices.Clone(h.workloads[uid].useless)}, h.workloads[uid].backoff)
	}
	return all, true
}
