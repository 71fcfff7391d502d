package machine

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// machineState is what is remembered of a Machine between passes, only to save calls. Losing it loses nothing.
type machineState struct {
	// written is the result of our last write, until the cache has caught up with it.
	written *v1beta1.Machine
	// boot is the rendered user data, until the instance is complete.
	boot *cloud.Boot
	// since records when each bounded wait began.
	since map[string]time.Time
	// rebootAt is when to try again a reboot that the cloud did not take, or zero.
	rebootAt time.Time

	// minted is true once this process may have created a bootstrap token, and revoked while it knows that there is none.
	minted, revoked bool
	// byHand is whether a person has to run the join command, once that has been read.
	byHand *bool
	// cloudPrice is the cloud's own, once that has been read.
	cloudPrice *float64
	// shownError is the error that a condition has shown since shownErrorAt.
	shownError   error
	shownErrorAt time.Time

	// drainConfirmed is true once this process has made the checks that come before a drain.
	drainConfirmed bool
	evictions      evictions
	// daemons contains the DaemonSets' pods that were there when their turn came, with when each was first asked to stop.
	daemons     map[types.UID]time.Time
	lastAttempt *destroyAttempt
	// destroyed is true once the instance has gone.
	destroyed bool
	// finished is true once our finalizer is off.
	finished bool
}

// newest returns the cached Machine, or the result of our last write if that is later.
func (m *machineState) newest(cached *v1beta1.Machine) *v1beta1.Machine {
	if m.written != nil {
		if order, err := resourceversion.CompareResourceVersion(m.written.ResourceVersion, cached.ResourceVersion); err == nil && order > 0 {
			return m.written
		}
		m.written = nil
	}
	return cached
}

// stateCache contains a machineState for each Machine. Only the worker that has the Machine uses its state.
type stateCache struct{ byUID sync.Map }

func (c *stateCache) of(uid types.UID) *machineState {
	stored, _ := c.byUID.LoadOrStore(uid, &machineState{})
	return stored.(*machineState)
}

func (c *stateCache) forget(uid types.UID) {
	if stored, known := c.byUID.LoadAndDelete(uid); known {
		stored.(*machineState).evictions.wanted.Store(false)
	}
}
