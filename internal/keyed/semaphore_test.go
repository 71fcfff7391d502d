package keyed

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachKeyHasItsOwnRoomWhileItIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore[string](3)
		acquire := func(key string, weight int64, want error) func() {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			release, err := s.Acquire(ctx, key, weight)
			if !errors.Is(err, want) {
				t.Fatalf("%d of %s: got %v, want %v", weight, key, err, want)
			}
			return release
		}
		first := acquire("a", 2, nil)
		acquire("a", 2, context.DeadlineExceeded)
		acquire("a", 1, nil)()
		acquire("b", 3, nil)()

		// One who has waited takes over the same line.
		time.AfterFunc(time.Second, first)
		second := acquire("a", 3, nil)
		acquire("a", 1, context.DeadlineExceeded)
		second()
		if len(s.lines) > 0 {
			t.Errorf("lines are left: %v", s.lines)
		}
	})
}
