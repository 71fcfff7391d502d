package autoscaler

import (
	"testing"
	"time"
)

func TestASlowDecisionDelaysTheNextWithinALimit(t *testing.T) {
	for _, tc := range []struct{ took, delay, want time.Duration }{
		{time.Millisecond, time.Second, time.Second},
		{200 * time.Millisecond, time.Second, 4 * time.Second},
		{time.Minute, time.Second, 10 * time.Second},
		{time.Minute, time.Hour, time.Hour},
		{time.Minute, 0, 0},
	} {
		var b batcher
		b.decisionTook(tc.took)
		if got := b.paced(tc.delay); got != tc.want {
			t.Errorf("after a decision of %s, a delay of %s becomes %s, want %s", tc.took, tc.delay, got, tc.want)
		}
	}
}
