package account

import (
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// schedule decides when an account is listed next. The zero value is due at once.
type schedule struct {
	lastEnd  time.Time
	lastTook time.Duration
	// busyUntil is how long work in flight needs fresh List calls, and wanted asks for just one.
	busyUntil time.Time
	wanted    bool

	failures int
	// retryAt is when to repeat a List call that has failed or been postponed.
	retryAt time.Time
}

func (s *schedule) next(traits cloud.Traits) time.Time {
	switch {
	case s.lastEnd.IsZero() || !s.retryAt.IsZero():
		return s.retryAt
	case s.wanted || s.busyUntil.After(s.lastEnd):
		// Resting twice as long as a List call takes leaves the cloud most of its time for the work itself.
		return s.lastEnd.Add(min(max(traits.BusyListInterval, 2*s.lastTook), traits.ListInterval))
	default:
		return s.lastEnd.Add(traits.ListInterval)
	}
}

func (s *schedule) finished(start, end time.Time, err error) {
	s.lastEnd, s.lastTook = end, end.Sub(start)
	if err == nil {
		s.failures, s.retryAt = 0, time.Time{}
		return
	}
	s.failures++
	delay := backoff(s.failures, time.Second, 30*time.Second)
	if cloud.KindOf(err) == cloud.Unauthorized {
		// vCenter locks an account after five bad logins in three minutes. A changed Secret is tried at once.
		delay = backoff(s.failures, time.Minute, 15*time.Minute)
	}
	s.retryAt = end.Add(max(delay, cloud.RetryAfterOf(err)))
}

func (s *schedule) postpone(until time.Time) { s.retryAt = until }

func (s *schedule) busy(until time.Time) {
	if until.After(s.busyUntil) {
		s.busyUntil = until
	}
}

// backoff doubles from first with each failure, up to limit.
func backoff(failures int, first, limit time.Duration) time.Duration {
	return min(first<<min(failures-1, 16), limit)
}
