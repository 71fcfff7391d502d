package cloudquery

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/keyed"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// callsPerLine keeps a namespace from filling the line at an account's rate limit, which others share.
const callsPerLine = 4

// calls put queries to their clouds, so that no worker waits for one. A query waits only for those of its own
// namespace to the same account. The API server limits how fast a namespace asks, and so how many calls it has.
type calls struct {
	// ask fills in a query's status.
	ask func(context.Context, *v1beta1.CloudQuery) error
	// done is told of each query whose answer is ready.
	done    func(*v1beta1.CloudQuery)
	running sync.WaitGroup
	lines   *keyed.Semaphore[lineKey]

	mu     sync.Mutex
	byName map[string]*call
}

type call struct {
	uid    types.UID
	cancel context.CancelFunc
	answer atomic.Pointer[v1beta1.CloudQueryStatus]
}

type lineKey struct{ namespace, account string }

// answerTo returns a query's answer, or nil until there is one. The first time, it starts the call, which ends with ctx.
func (c *calls) answerTo(ctx context.Context, query *v1beta1.CloudQuery) *v1beta1.CloudQueryStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byName[query.Name]; known != nil {
		if known.uid == query.UID {
			return known.answer.Load()
		}
		known.cancel()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	started := &call{uid: query.UID, cancel: cancel}
	c.byName[query.Name] = started
	c.running.Go(func() {
		defer cancel()
		answered := query.DeepCopy()
		if err := framework.Guard(ctx, func() error { return c.askInTurn(ctx, answered) }); err != nil {
			answered.Status.Error = err.Error()
		}
		started.answer.Store(&answered.Status)
		c.done(query)
	})
	return nil
}

// forget drops a query's answer, or ends its call.
func (c *calls) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.byName[name]; known != nil {
		known.cancel()
		delete(c.byName, name)
	}
}

func (c *calls) askInTurn(ctx context.Context, query *v1beta1.CloudQuery) error {
	key := lineKey{query.Labels[v1beta1.NamespaceLabel], query.Spec.Account}
	release, err := c.lines.Acquire(ctx, key, 1)
	if err != nil {
		return fmt.Errorf("the CloudAccount %s has not answered the namespace's earlier questions yet; try again later", key.account)
	}
	defer release()
	return c.ask(ctx, query)
}
