package machine

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const (
	workersPerAccount = 16
	// handoverDelay is how often a Machine that has changed queues looks whether the other has finished with it.
	handoverDelay = time.Second
)

type reconcileMachine func(context.Context, *v1beta1.Machine) (time.Duration, error)

// accountQueues give each CloudAccount a queue and workers of its own, so that one whose calls hang or wait for
// its rate limit slows no other. Machines whose account is missing call no cloud, and share one queue, since
// a tenant can make up any number of names.
type accountQueues struct {
	machines  listers.MachineLister
	accounts  listers.CloudAccountLister
	reconcile reconcileMachine
	missing   *framework.Worker
	// busy contains the UIDs of the Machines that a worker has. A Machine changes queues when its account comes or goes.
	busy sync.Map

	mu     sync.Mutex
	queues map[string]*framework.Worker
	// start is set while the queues run.
	start func(*framework.Worker)
}

func newAccountQueues(machines listers.MachineLister, accounts listers.CloudAccountLister, reconcile reconcileMachine) *accountQueues {
	q := &accountQueues{machines: machines, accounts: accounts, reconcile: reconcile, queues: map[string]*framework.Worker{}}
	q.missing = q.newQueue("machine")
	return q
}

func (q *accountQueues) newQueue(name string) (queue *framework.Worker) {
	queue = framework.NewWorker(name, workersPerAccount, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		m, err := q.machines.Machines(name.Namespace).Get(name.Name)
		if err != nil || q.of(m.Spec.Account) != queue {
			return 0, nil // the event that moved it adds it to its new queue
		}
		if _, taken := q.busy.LoadOrStore(m.UID, true); taken {
			return handoverDelay, nil
		}
		defer q.busy.Delete(m.UID)
		return q.reconcile(ctx, m)
	})
	return queue
}

// of returns the queue for an account's Machines.
func (q *accountQueues) of(account string) *framework.Worker {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, err := q.accounts.Get(account); err != nil {
		return q.missing
	}
	queue := q.queues[account]
	if queue == nil {
		queue = q.newQueue("machine/" + account)
		q.queues[account] = queue
		if q.start != nil {
			q.start(queue)
		}
	}
	return queue
}

// remove ends the queue of an account that has been deleted. The caller adds its Machines again.
func (q *accountQueues) remove(account string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if queue := q.queues[account]; queue != nil {
		queue.Stop()
		delete(q.queues, account)
	}
}

func (q *accountQueues) run(ctx context.Context) {
	var running sync.WaitGroup
	q.mu.Lock()
	q.start = func(worker *framework.Worker) { running.Go(func() { worker.Run(ctx) }) }
	q.start(q.missing)
	for _, queue := range q.queues {
		q.start(queue)
	}
	q.mu.Unlock()

	<-ctx.Done()
	q.mu.Lock()
	q.start = nil
	q.mu.Unlock()
	running.Wait()
}
