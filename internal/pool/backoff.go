package pool

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	firstRetry = 15 * time.Second
	lastRetry  = 10 * time.Minute
	// exhaustedFor is how long a placement without capacity is skipped.
	exhaustedFor = 5 * time.Minute
)

// nextBackoff counts failures in rounds: however many Machines fail together, only one that was created
// after the last failure adds to the count. One that was created after it and works ends the back-off.
func nextBackoff(last *v1beta1.PoolBackoff, members []*member, replicas int, specHash string, now time.Time) *v1beta1.PoolBackoff {
	if last != nil && last.SpecHash != specHash {
		return nil
	}
	var failed *member
	for _, m := range members {
		if failure(m) != "" && (failed == nil || byAge(failed, m) < 0) {
			failed = m
		}
	}
	if last != nil && provenSince(members, last.LastFailureAt.Time, last.Reason) {
		last = nil
	}
	if failed != nil && provenSince(members, failed.created, failure(failed)) {
		failed = nil
	}
	if failed == nil && count(members, func(m *member) bool { return m.available && !m.outdated }) >= replicas {
		return nil
	}
	if failed == nil || (last != nil && !failed.created.After(last.LastFailureAt.Time)) {
		return last
	}

	next := &v1beta1.PoolBackoff{
		Failures: 1, LastFailureAt: metav1.NewTime(now).Rfc3339Copy(), Reason: failure(failed), Zone: failed.Zone, SpecHash: specHash,
		Message: fmt.Sprintf("Machine %s failed: %s", failed.name, failed.machine.Status.FailureMessage),
	}
	switch next.Reason {
	case v1beta1.ReasonNeverJoined:
		next.Message = fmt.Sprintf("Machine %s never joined the cluster", failed.name)
	case v1beta1.ReasonNeverUsable:
		next.Message = fmt.Sprintf("Machine %s has never been usable: %s", failed.name, disruption.Usable(failed.machine).Message)
	}
	if last != nil {
		next.Failures = last.Failures + 1
	}
	// Only a bad config is sure to fail again; anything else may have been bad luck, once.
	if next.Failures > 1 || next.Reason == v1beta1.ReasonInvalidConfig {
		next.RetryAt = &metav1.Time{Time: next.LastFailureAt.Add(min(lastRetry, firstRetry<<min(next.Failures-1, 10)))}
	}
	return next
}

// failure returns why a Machine of the current template never became usable, or "".
func failure(m *member) string {
	switch {
	case m.failedBeforeJoin && !m.deleting:
		return m.machine.Status.FailureReason
	case m.deleting && !m.joined && !m.outdated && m.machine.Annotations[v1beta1.RemediatedAnnotation] != "":
		return v1beta1.ReasonNeverJoined
	case m.outdated:
		return ""
	case !m.deleting && !m.lost && disruption.NeverUsable(m.machine),
		m.deleting && m.machine.Annotations[v1beta1.RemediatedAnnotation] != "" && !disruption.WasUsable(m.machine):
		return v1beta1.ReasonNeverUsable
	default:
		return ""
	}
}

// provenSince reports whether a Machine created after a moment has got past the step at which another failed.
func provenSince(members []*member, moment time.Time, reason string) bool {
	return slices.ContainsFunc(members, func(m *member) bool {
		provisioned := m.machine.Status.ProvisionedAt != nil && !m.lost
		return m.created.After(moment) && (disruption.WasUsable(m.machine) || ((m.joined || provisioned) && reason == v1beta1.ReasonInvalidConfig))
	})
}

// restrain allows one Machine at a time, once the retry is due.
func restrain(backoff *v1beta1.PoolBackoff, members []*member, now time.Time) *backoffLimit {
	if backoff == nil || backoff.RetryAt == nil {
		return nil
	}
	probing := slices.ContainsFunc(members, func(m *member) bool {
		return !m.deleting && !m.lost && m.created.After(backoff.LastFailureAt.Time)
	})
	return &backoffLimit{probe: !probing && !now.Before(backoff.RetryAt.Time), avoid: backoff.Zone}
}

// nextExhausted forgets the placements whose time is up, and adds those in which a Machine finds no capacity.
func nextExhausted(last []v1beta1.ExhaustedPlacement, members []*member, now time.Time) ([]v1beta1.ExhaustedPlacement, map[placement]bool) {
	var next []v1beta1.ExhaustedPlacement
	exhausted := map[placement]bool{}
	for _, entry := range last {
		if entry.Until.After(now) {
			next = append(next, entry)
			exhausted[entry.Placement()] = true
		}
	}
	for _, m := range members {
		if m.noCapacity && !m.deleting && !m.outdated && !exhausted[m.placement] {
			until := metav1.NewTime(now.Add(exhaustedFor)).Rfc3339Copy()
			next = append(next, v1beta1.ExhaustedPlacement{Zone: m.Zone, Size: m.Size, Fallback: m.Fallback, Until: until})
			exhausted[m.placement] = true
		}
	}
	return next, exhausted
}
