package framework

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// Reconcile brings one object a step closer to its spec. It returns when to look again, or zero to
// wait for an event. An error is retried with back-off.
type Reconcile func(context.Context, cache.ObjectName) (time.Duration, error)

// Worker is a work queue with its workers. Namespaces take turns, so a long backlog in one does not
// delay another.
type Worker struct {
	// controller is the name without the part that tells a controller's queues apart.
	name, controller string
	workers          int
	reconcile        Reconcile
	queue            workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

// NewWorker returns a Worker whose metrics and log lines carry name. A controller with several queues
// names them "controller/queue".
func NewWorker(name string, workers int, reconcile Reconcile) *Worker {
	fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[cache.ObjectName]{Name: name, Queue: &FairQueue{}, MetricsProvider: queueMetrics{}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[cache.ObjectName]{Name: name, Queue: fair, MetricsProvider: queueMetrics{}})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](50*time.Millisecond, 15*time.Second)
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{DelayingQueue: delaying})
	controller, _, _ := strings.Cut(name, "/")
	return &Worker{name: name, controller: controller, workers: workers, reconcile: reconcile, queue: queue}
}

// Add queues a name.
func (w *Worker) Add(name cache.ObjectName) { w.queue.Add(name) }

// AddAfter queues a name later.
func (w *Worker) AddAfter(name cache.ObjectName, delay time.Duration) { w.queue.AddAfter(name, delay) }

// Enqueue queues an object.
func (w *Worker) Enqueue(object metav1.Object) { w.Add(cache.MetaObjectToName(object)) }

// Stop ends the queue for good, and drops its metrics. Reconciles in progress finish.
func (w *Worker) Stop() {
	w.queue.ShutDown()
	forgetQueueMetrics(w.name)
}

// Run works until the context ends or Stop is called, and returns when the workers have.
func (w *Worker) Run(ctx context.Context) {
	tuning, _ := ctx.Value(tuningKey{}).(Tuning)
	count := w.workers
	if count > 1 {
		count = cmp.Or(tuning.Workers, count)
	}
	ctx = klog.NewContext(ctx, klog.LoggerWithName(klog.FromContext(ctx), w.name))
	defer context.AfterFunc(ctx, w.queue.ShutDown)()
	ctx = context.WithValue(ctx, lifetimeKey{}, ctx)
	// The first panic shows as an increase only in a series that was there before.
	reconciles.WithLabelValues(w.controller, "panic")

	var workers sync.WaitGroup
	for range count {
		w.start(ctx, &workers, cmp.Or(tuning.Timeout, DefaultReconcileTimeout))
	}
	workers.Wait()
}

// start adds a worker. One that has been relieved ends with its reconcile.
func (w *Worker) start(ctx context.Context, workers *sync.WaitGroup, timeout time.Duration) {
	var relieved atomic.Bool
	own := context.WithValue(ctx, reliefKey{}, func() {
		if !relieved.Swap(true) {
			w.start(ctx, workers, timeout)
		}
	})
	workers.Go(func() {
		for !relieved.Load() && w.work(own, timeout) {
		}
	})
}

type reliefKey struct{}

// reliefDelay is how long a call in MayWait keeps a worker from the queue.
const reliefDelay = 100 * time.Millisecond

// MayWait makes a call for a reconcile, and has another worker take this one's place if the call is slow.
// The caller must bound how many such calls can wait at once.
func MayWait(ctx context.Context, call func()) {
	if relieve, ok := ctx.Value(reliefKey{}).(func()); ok {
		started := make(chan struct{})
		timer := time.AfterFunc(reliefDelay, func() {
			relieve()
			close(started)
		})
		defer func() {
			// Run must count the new worker before this one can end.
			if !timer.Stop() {
				<-started
			}
		}()
	}
	call()
}

// staleRetries is how often in a row a cache that is behind can explain a failure: for about 13 seconds.
const staleRetries = 8

func (w *Worker) work(ctx context.Context, timeout time.Duration) bool {
	name, shutdown := w.queue.Get()
	if shutdown {
		return false
	}
	defer w.queue.Done(name)
	if ctx.Err() != nil {
		w.queue.ShutDown()
		return false
	}

	logger := klog.FromContext(ctx).WithValues("object", name)
	bounded, cancel := context.WithTimeout(klog.NewContext(ctx, logger), timeout)
	defer cancel()
	var requeueIn time.Duration
	err := Guard(bounded, func() (err error) {
		requeueIn, err = w.reconcile(bounded, name)
		return err
	})

	result := "error"
	switch {
	case errors.Is(err, errPanicked):
		result = "panic"
	case ctx.Err() != nil:
		return true
	case bounded.Err() != nil:
		// Even without an error, a step that was cut short may have left work undone.
		result = "timeout"
		logger.Error(err, "Reconciling timed out; retrying", "timeout", timeout)
	case err == nil:
		reconciles.WithLabelValues(w.controller, "success").Inc()
		w.queue.Forget(name)
		if requeueIn > 0 {
			w.queue.AddAfter(name, requeueIn)
		}
		return true
	case apierrors.IsConflict(err), apierrors.IsNotFound(err) && w.queue.NumRequeues(name) < staleRetries:
		result = "stale"
		logger.V(4).Info("The cache was behind; retrying", "cause", err)
	default:
		logger.Error(err, "Reconciling failed; retrying")
	}
	reconciles.WithLabelValues(w.controller, result).Inc()
	w.queue.AddRateLimited(name)
	return true
}

// MinRequeue returns the shortest of the positive delays, or zero if there is none.
func MinRequeue(delays ...time.Duration) time.Duration {
	var soonest time.Duration
	for _, delay := range delays {
		if delay > 0 && (soonest == 0 || delay < soonest) {
			soonest = delay
		}
	}
	return soonest
}

// BatchDelay is how long events are collected before a reconcile of so many Machines. A reconcile reads them all,
// so the delay grows with them, which keeps a pool's share of the CPU, and its status writes, constant.
func BatchDelay(machines int32) time.Duration {
	return 150*time.Millisecond + time.Duration(min(machines, 20_000))*250*time.Microsecond
}
