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

// hold keeps an account's queue until release has been called as often.
func (l *accountQueues) hold(account string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[account]
	if queue == nil {
		queue = &accountQueue{}
		queue.Worker = framework.NewWorker("machine/"+account, workersPerAccount, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
			if !l.holdIfAlive(queue) {
				return 0, nil
			}
			defer l.release(account)
			return l.reconcile(ctx, account, name)
		})
		l.queues[account] = queue
		if l.start != nil {
			l.start(queue.Worker)
		}
	}
	queue.users++
}

func (l *accountQueues) holdIfAlive(queue *accountQueue) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if queue.users == 0 {
		return false
	}
	queue.users++
	return true
}

func (l *accountQueues) release(account string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[account]
	if queue.users--; queue.users == 0 {
		queue.Stop()
		delete(l.queues, account)
	}
}

// add queues a Machine. Without a queue, it has gone, or the event of its creation is still to come.
func (l *accountQueues) add(account string, name cache.ObjectName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if queue := l.queues[account]; queue != nil {
		queue.Add(name)
	}
}

func (l *accountQueues) run(ctx context.Context) {
	var running sync.WaitGroup
	l.mu.Lock()
	l.start = func(worker *framework.Worker) { running.Go(func() { worker.Run(ctx) }) }
	for _, queue := range l.queues {
		l.start(queue.Worker)
	}
	l.mu.Unlock()

	<-ctx.Done()
	l.mu.Lock()
	l.start = nil
	l.mu.Unlock()
	running.Wait()
}
