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
// its rate limit slows no other.
type accountQueues struct {
	reconcile func(ctx context.Context, account string, name cache.ObjectName) (time.Duration, error)

	mu    sync.Mutex
	loops map[string]*framework.Worker
	// start is set while the lanes run.
	start func(*framework.Worker)
}

func newAccountQueues(reconcile func(context.Context, string, cache.ObjectName) (time.Duration, error)) *accountQueues {
	return &accountQueues{reconcile: reconcile, loops: map[string]*framework.Worker{}}
}

func (l *accountQueues) of(account string) *framework.Worker {
	l.mu.Lock()
	defer l.mu.Unlock()
	loop := l.loops[account]
	if loop == nil {
		loop = framework.NewWorker("machine/"+account, workersPerAccount, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
			return l.reconcile(ctx, account, name)
		})
		l.loops[account] = loop
		if l.start != nil {
			l.start(loop)
		}
	}
	return loop
}

func (l *accountQueues) run(ctx context.Context) {
	var running sync.WaitGroup
	l.mu.Lock()
	l.start = func(loop *framework.Worker) { running.Go(func() { loop.Run(ctx) }) }
	for _, loop := range l.loops {
		l.start(loop)
	}
	l.mu.Unlock()

	<-ctx.Done()
	l.mu.Lock()
	l.start = nil
	l.mu.Unlock()
	running.Wait()
}
