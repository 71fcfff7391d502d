package controlplane

import (
	"testing"
	"time"
)

func TestADeletedSetsNameIsLeftToItsAuthorForAWhile(t *testing.T) {
	var v vacancy
	now := time.Now()
	for i, step := range []struct {
		after            time.Duration
		exists, reserved bool
	}{
		{0, false, false},
		{time.Second, true, false},
		{time.Hour, false, true},
		{reservation - time.Second, false, true},
		{time.Second, false, false},
	} {
		now = now.Add(step.after)
		if left := v.reservedFor(step.exists, now); (left > 0) != step.reserved {
			t.Errorf("at step %d, the name is reserved for %v", i, left)
		}
	}
}
