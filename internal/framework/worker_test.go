package framework

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

func TestOneNamespaceDoesNotWaitBehindAnothersBacklog(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var order []string
	worker := NewWorker("fair", 1, func(_ context.Context, name cache.ObjectName) (time.Duration, error) {
		if order = append(order, name.String()); len(order) == 3 {
			cancel()
		}
		return 0, nil
	})
	for i := range 1000 {
		worker.Add(cache.ObjectName{Namespace: "greedy", Name: strconv.Itoa(i)})
	}
	worker.Add(cache.ObjectName{Namespace: "modest", Name: "one"})
	worker.Run(ctx)
	if want := []string{"greedy/0", "modest/one", "greedy/1"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestWorkerRetriesErrorsAndComesBackWhenAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		start := time.Now()
		var at []time.Duration
		worker := NewWorker("retry", 1, func(context.Context, cache.ObjectName) (time.Duration, error) {
			switch at = append(at, time.Since(start)); len(at) {
			case 1:
				return 0, errors.New("try again")
			case 2:
				return time.Minute, nil
			}
			return 0, nil
		})
		worker.Add(cache.ObjectName{Name: "one"})
		worker.Run(ctx)
		if want := []time.Duration{0, 50 * time.Millisecond, time.Minute + 50*time.Millisecond}; !slices.Equal(at, want) {
			t.Errorf("reconciled at %v, want %v", at, want)
		}
	})
}

func TestEachResultIsCountedAndAllButSuccessAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(WithTuning(t.Context(), Tuning{Timeout: time.Minute}), time.Hour)
		defer cancel()
		reconciles.Reset()
		outcomes := []func(context.Context) error{
			func(context.Context) error { panic("a bug") },
			func(ctx context.Context) error {
				failed := make(chan error)
				go func() { failed <- Guard(ctx, func() error { panic("a bug in a goroutine") }) }()
				return <-failed
			},
			func(ctx context.Context) error {
				start := time.Now()
				if <-ctx.Done(); time.Since(start) != time.Minute || Lifetime(ctx).Err() != nil {
					t.Errorf("it timed out after %v, and its worker has ended: %v", time.Since(start), Lifetime(ctx).Err())
				}
				return nil
			},
			func(context.Context) error { return apierrors.NewConflict(schema.GroupResource{}, "one", nil) },
			func(context.Context) error { return errors.New("refused") },
			func(context.Context) error { return nil },
		}
		worker := NewWorker("results/part", 1, func(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
			outcome := outcomes[0]
			outcomes = outcomes[1:]
			return 0, outcome(ctx)
		})
		worker.Add(cache.ObjectName{Name: "one"})
		worker.Run(ctx)
		wantResults(t, "results", map[string]float64{"panic": 2, "timeout": 1, "stale": 1, "error": 1, "success": 1})
	})
}

func wantResults(t *testing.T, controller string, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for result := range want {
		var metric dto.Metric
		if err := reconciles.WithLabelValues(controller, result).Write(&metric); err != nil {
			t.Fatal(err)
		}
		got[result] = metric.GetCounter().GetValue()
	}
	if !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func TestANotFoundThatLastsIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		reconciles.Reset()
		worker := NewWorker("missing", 1, func(context.Context, cache.ObjectName) (time.Duration, error) {
			return 0, apierrors.NewNotFound(schema.GroupResource{}, "one")
		})
		worker.Add(cache.ObjectName{Name: "one"})
		worker.Run(ctx)
		wantResults(t, "missing", map[string]float64{"stale": staleRetries, "error": 1})
	})
}

func TestTuningSetsTheWorkersUnlessThereIsJustOne(t *testing.T) {
	for _, test := range []struct{ built, tuned, want int }{{4, 0, 4}, {4, 9, 9}, {4, 1, 1}, {1, 9, 1}} {
		synctest.Test(t, func(t *testing.T) {
			var busy atomic.Int32
			worker := NewWorker("tuned", test.built, func(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
				busy.Add(1)
				<-ctx.Done()
				return 0, nil
			})
			for i := range 20 {
				worker.Add(cache.ObjectName{Name: strconv.Itoa(i)})
			}
			go worker.Run(WithTuning(t.Context(), Tuning{Workers: test.tuned}))
			if synctest.Wait(); int(busy.Load()) != test.want {
				t.Errorf("%+v: %d reconciles at once", test, busy.Load())
			}
		})
	}
}
