package pool

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
}

func newLedger() *expectations {
	return &expectations{created: map[types.UID]*v1beta1.Machine{}, deleted: map[types.UID]bool{}}
}

func (l *expectations) expectCreate(m *v1beta1.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.created[m.UID] = m
}

func (l *expectations) didDelete(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deleted[uid] = true
}

func (l *expectations) invalidate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sure = false
}

// observeDelete records that the cache has shown a Machine, and no longer does.
func (l *expectations) observeDelete(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.created, uid)
	delete(l.deleted, uid)
}

// view returns the set's Machines as they are after its own writes.
func (l *expectations) view(cache func() []*v1beta1.Machine, now time.Time) []*v1beta1.Machine {
	l.mu.Lock()
	defer l.mu.Unlock()
	machines := cache()
	for _, m := range machines {
		delete(l.created, m.UID)
	}
	for _, m := range l.created {
		machines = append(machines, m)
	}
	l.behind = len(l.created) > 0
	for i, m := range machines {
		if l.deleted[m.UID] && m.DeletionTimestamp == nil {
			l.behind = true
			deleting := *m
			deleting.DeletionTimestamp = &metav1.Time{Time: now}
			machines[i] = &deleting
		}
	}
	if !l.behind {
		l.since = now
	}
	return machines
}

// needsLiveRead reports whether the last view is too uncertain to act on, or has waited too long for the cache.
func (l *expectations) needsLiveRead(acting bool, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return (acting && !l.sure) || (l.behind && now.Sub(l.since) >= expectationsTimeout)
}

// unsettled reports whether the pool must look again even if no event comes.
func (l *expectations) unsettled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.behind || len(l.created) > 0
}

// resync sets the expectations to the difference between a live read and the cache as it was before that read.
func (l *expectations) resync(cached, live []*v1beta1.Machine, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid := range l.created {
		l.deleted[uid] = true
	}
	clear(l.created)
	for _, m := range live {
		l.created[m.UID] = m
	}
	for _, m := range cached {
		delete(l.created, m.UID)
		l.deleted[m.UID] = true
	}
	for _, m := range live {
		if m.DeletionTimestamp == nil {
			delete(l.deleted, m.UID)
		} else {
			l.deleted[m.UID] = true
		}
	}
	l.since, l.sure = now, true
}
