package framework

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/cache"
)

func TestOneNamespaceDoesNotWaitBehindAnothersBacklog(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var order []string
	loop := NewWorker("fair", 1, func(_ context.Context, name cache.ObjectName) (time.Duration, error) {
		if order = append(order, name.String()); len(order) == 3 {
			cancel()
		}
		return 0, nil
	})
	for i := range 1000 {
		loop.Add(cache.ObjectName{Namespace: "greedy", Name: strconv.Itoa(i)})
	}
	loop.Add(cache.ObjectName{Namespace: "modest", Name: "one"})
	loop.Run(ctx)
	if want := []string{"greedy/0", "modest/one", "greedy/1"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestLoopRetriesErrorsAndComesBackWhenAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		var at []time.Duration
		loop := NewWorker("retry", 1, func(context.Context, cache.ObjectName) (time.Duration, error) {
			switch at = append(at, time.Since(start)); len(at) {
			case 1:
				return 0, errors.New("try again")
			case 2:
				return time.Minute, nil
			}
			return 0, nil
		})
		loop.Add(cache.ObjectName{Name: "one"})
		loop.Run(ctx)
		if want := []time.Duration{0, 50 * time.Millisecond, time.Minute + 50*time.Millisecond}; !slices.Equal(at, want) {
			t.Errorf("reconciled at %v, want %v", at, want)
		}
	})
}
