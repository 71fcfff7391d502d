package machine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/remuda-io/remuda/internal/framework"
)

// An admission webhook can keep an eviction for half a minute, and the API server counts that against all our
// requests. One namespace's webhook must leave room for the others.
const (
	evictionsInFlight             = 48
	evictionsInFlightPerNamespace = 8
	evictionTimeout               = time.Minute
)

// evictor sends evictions beside the workers, so that none of them waits for one.
type evictor struct {
	env      *framework.Env
	send     func(context.Context, *policyv1.Eviction) error
	inFlight chan struct{}

	mu          sync.Mutex
	byNamespace map[string]*evictionLine
}

type evictionLine struct {
	waiting []*evictionRequest
	senders int
}

type evictionRequest struct {
	// ctx outlasts the reconcile that made the request.
	ctx      context.Context
	eviction *policyv1.Eviction
	// wanted is read when the request's turn comes.
	wanted *atomic.Bool
	answer atomic.Pointer[evictionAnswer]
}

type evictionAnswer struct {
	err error
	at  time.Time
}

var errNotSent = errors.New("the eviction was no longer wanted")

func newEvictor(env *framework.Env) *evictor {
	return &evictor{
		env: env, inFlight: make(chan struct{}, evictionsInFlight), byNamespace: map[string]*evictionLine{},
		send: func(ctx context.Context, eviction *policyv1.Eviction) error {
			// Without retries, the client does not sleep on a Retry-After.
			return env.Kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
				SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
		},
	}
}

func (e *evictor) start(request *evictionRequest) {
	namespace := request.eviction.Namespace
	e.mu.Lock()
	defer e.mu.Unlock()
	line := e.byNamespace[namespace]
	if line == nil {
		line = &evictionLine{}
		e.byNamespace[namespace] = line
	}
	line.waiting = append(line.waiting, request)
	if line.senders < evictionsInFlightPerNamespace {
		line.senders++
		go func() {
			for next := e.next(namespace); next != nil; next = e.next(namespace) {
				err := framework.Guard(next.ctx, func() error { return e.sendInTurn(next) })
				next.answer.Store(&evictionAnswer{err, e.env.Clock.Now()})
			}
		}()
	}
}

// next returns a sender's next request, or nil, which ends the sender.
func (e *evictor) next(namespace string) *evictionRequest {
	e.mu.Lock()
	defer e.mu.Unlock()
	line := e.byNamespace[namespace]
	if len(line.waiting) == 0 {
		if line.senders--; line.senders == 0 {
			delete(e.byNamespace, namespace)
		}
		return nil
	}
	request := line.waiting[0]
	line.waiting = line.waiting[1:]
	return request
}

func (e *evictor) sendInTurn(request *evictionRequest) error {
	e.inFlight <- struct{}{}
	defer func() { <-e.inFlight }()
	if !request.wanted.Load() || request.ctx.Err() != nil {
		return errNotSent
	}
	ctx, cancel := context.WithTimeout(request.ctx, evictionTimeout)
	defer cancel()
	return e.send(ctx, request.eviction)
}
