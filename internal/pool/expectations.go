package pool

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// expectationsTimeout is how long the cache may take to show a write before the Machines are read live.
const expectationsTimeout = 15 * time.Second

// expectations contains the creates and deletes of one set that the cache does not show yet. Laid over the
// cache, it lets a pool read its own writes however far the cache is behind. Nothing in it expires
// by time alone: only the cache or a live read settles an entry.
type expectations struct {
	// reconciling is held while a pool works on the set, which can change hands between two controllers.
	reconciling sync.Mutex
	// calmSince is that of the judge. reconciling guards it.
	calmSince time.Time

	mu      sync.Mutex
	created map[types.UID]*v1beta1.Machine
	// deleted keeps a Machine until it leaves the cache, which it may not even have entered yet.
	deleted map[types.UID]bool
	// behind is true if the last view differed from the cache.
	behind bool
	// since is when the cache was last level, or compared with a live read.
	since time.Time
	// sure is false until the first live read, and after a write whose outcome is unknown.
	sure bool

	// current is the set from which this one's pool last created Machines, and backoff why it could not, if they fail.
	current *v1beta1.MachineSet
	course  course
	backoff *framework.Blocker
}

func (e *expectations) recordReconcile(current *v1beta1.MachineSet, course course, backoff *framework.Blocker) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current, e.course, e.backoff = current, course, backoff
}

func (e *expectations) lastReconcile() (*v1beta1.MachineSet, course, *framework.Blocker) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current, e.course, e.backoff
}

func newExpectations() *expectations {
	return &expectations{created: map[types.UID]*v1beta1.Machine{}, deleted: map[types.UID]bool{}}
}

func (e *expectations) expectCreate(m *v1beta1.Machine) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.created[m.UID] = m
}

func (e *expectations) didDelete(uid types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.deleted[uid] = true
}

func (e *expectations) invalidate() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sure = false
}

// observeDelete records that the cache has shown a Machine, and no longer does.
func (e *expectations) observeDelete(uid types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.created, uid)
	delete(e.deleted, uid)
}

// view returns the set's Machines as they are after its own writes.
func (e *expectations) view(cache func() []*v1beta1.Machine, now time.Time) []*v1beta1.Machine {
	e.mu.Lock()
	defer e.mu.Unlock()
	machines := cache()
	for _, m := range machines {
		delete(e.created, m.UID)
	}
	for _, m := range e.created {
		machines = append(machines, m)
	}
	e.behind = len(e.created) > 0
	for i, m := range machines {
		if e.deleted[m.UID] && m.DeletionTimestamp == nil {
			e.behind = true
			deleting := *m
			deleting.DeletionTimestamp = &metav1.Time{Time: now}
			machines[i] = &deleting
		}
	}
	if !e.behind {
		e.since = now
	}
	return machines
}

// needsLiveRead reports whether the last view is too uncertain to act on, or has waited too long for the cache.
func (e *expectations) needsLiveRead(acting bool, now time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return (acting && !e.sure) || (e.behind && now.Sub(e.since) >= expectationsTimeout)
}

// unsettled reports whether the pool must look again even if no event comes.
func (e *expectations) unsettled() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.behind || len(e.created) > 0
}

// resync sets the expectations to the difference between a live read and the cache as it was before that read.
func (e *expectations) resync(cached, live []*v1beta1.Machine, now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for uid := range e.created {
		e.deleted[uid] = true
	}
	clear(e.created)
	for _, m := range live {
		e.created[m.UID] = m
	}
	for _, m := range cached {
		delete(e.created, m.UID)
		e.deleted[m.UID] = true
	}
	for _, m := range live {
		if m.DeletionTimestamp == nil {
			delete(e.deleted, m.UID)
		} else {
			e.deleted[m.UID] = true
		}
	}
	e.since, e.sure = now, true
}
