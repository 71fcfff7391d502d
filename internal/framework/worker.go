package framework

import (
	"context"
	"sync"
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
	name      string
	workers   int
	reconcile Reconcile
	queue     workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

// NewWorker returns a Loop whose metrics and log lines carry name.
func NewWorker(name string, workers int, reconcile Reconcile) *Worker {
	fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[cache.ObjectName]{Name: name, Queue: &FairQueue{}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[cache.ObjectName]{Name: name, Queue: fair})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](50*time.Millisecond, 15*time.Second)
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{DelayingQueue: delaying})
	return &Worker{name: name, workers: workers, reconcile: reconcile, queue: queue}
}

// Add queues a name.
func (l *Worker) Add(name cache.ObjectName) { l.queue.Add(name) }

// AddAfter queues a name later.
func (l *Worker) AddAfter(name cache.ObjectName, delay time.Duration) { l.queue.AddAfter(name, delay) }

// Enqueue queues an object.
func (l *Worker) Enqueue(object metav1.Object) { l.Add(cache.MetaObjectToName(object)) }

// Run works until the context ends, and returns when the workers have.
func (l *Worker) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.LoggerWithName(klog.FromContext(ctx), l.name))
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for l.work(ctx) {
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	workers.Wait()
}

func (l *Worker) work(ctx context.Context) bool {
	name, shutdown := l.queue.Get()
	if shutdown {
		return false
	}
	defer l.queue.Done(name)
	if ctx.Err() != nil {
		return false
	}

	requeueIn, err := l.reconcile(ctx, name)
	switch {
	case err == nil:
		l.queue.Forget(name)
		if requeueIn > 0 {
			l.queue.AddAfter(name, requeueIn)
		}
		return true
	case ctx.Err() != nil:
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		klog.FromContext(ctx).V(4).Info("The cache was behind; retrying", "object", name, "cause", err)
	default:
		klog.FromContext(ctx).Error(err, "Reconciling failed; retrying", "object", name)
	}
	l.queue.AddRateLimited(name)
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
