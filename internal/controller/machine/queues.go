package machine

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
)

const workersPerAccount = 16

// accountQueues give each account a queue and workers of its own, so that one whose calls hang or wait for
// its rate limit slows no other. A queue lasts while Machines name its account.
type accountQueues struct {
	reconcile func(ctx context.Context, account string, name cache.ObjectName) (time.Duration, error)

	mu     sync.Mutex
	queues map[string]*accountQueue
	// start is set while the queues run.
	start func(*framework.Worker)
}

type accountQueue struct {
	*framework.Worker
	// users counts Machines and reconciles in progress. The latter keep a successor from working on
	// the same name at the same time.
	users int
}

func newAccountQueues(reconcile func(context.Context, string, cache.ObjectName) (time.Duration, error)) *accountQueues {
	return &accountQueues{reconcile: reconcile, queues: map[string]*accountQueue{}}
}

// retain keeps an account's queue until release has been called as often.
func (q *accountQueues) retain(account string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.queues[account]
	if queue == nil {
		queue = &accountQueue{}
		queue.Worker = framework.NewWorker("machine/"+account, workersPerAccount, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
			if !q.holdIfAlive(queue) {
				return 0, nil
			}
			defer q.release(account)
			return q.reconcile(ctx, account, name)
		})
		q.queues[account] = queue
		if q.start != nil {
			q.start(queue.Worker)
		}
	}
	queue.users++
}

func (q *accountQueues) holdIfAlive(queue *accountQueue) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if queue.users == 0 {
		return false
	}
	queue.users++
	return true
}

func (q *accountQueues) release(account string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.queues[account]
	if queue.users--; queue.users == 0 {
		queue.Stop()
		delete(q.queues, account)
	}
}

// add queues a Machine. Without a queue, it has gone, or the event of its creation is still to come.
func (q *accountQueues) add(account string, name cache.ObjectName) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if queue := q.queues[account]; queue != nil {
		queue.Add(name)
	}
}

func (q *accountQueues) run(ctx context.Context) {
	var running sync.WaitGroup
	q.mu.Lock()
	q.start = func(worker *framework.Worker) { running.Go(func() { worker.Run(ctx) }) }
	for _, queue := range q.queues {
		q.start(queue.Worker)
	}
	q.mu.Unlock()

	<-ctx.Done()
	q.mu.Lock()
	q.start = nil
	q.mu.Unlock()
	running.Wait()
}
