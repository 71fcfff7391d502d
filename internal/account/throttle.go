package account

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	defaultPause = time.Second
	// longestPause keeps one absurd Retry-After from stopping an account for days.
	longestPause = time.Hour
)

var (
	errNotLeading = errors.New("this controller-manager no longer has the leader's lease")
	errPaused     = errors.New("the cloud asked for fewer calls; lower the account's spec.limits if this lasts")
)

// allOperations stands for the whole account, where the name of an operation is expected.
const allOperations = ""

// throttle is what every request to one account passes through.
type throttle struct {
	account string
	clock   clock.Clock
	leading func() bool
	// limiter makes a request wait. creates only gives out turns, so that no worker waits for one.
	limiter, creates *rate.Limiter

	mu sync.Mutex
	// pausedUntil is keyed by operation.
	pausedUntil map[string]time.Time
}

func newThrottle(account string, options Options, traits cloud.Traits) *throttle {
	return &throttle{
		account: account, clock: options.Clock, leading: options.Leading, pausedUntil: map[string]time.Time{},
		limiter: rate.NewLimiter(perMinute(traits.RequestsPerMinute), traits.Burst),
		creates: rate.NewLimiter(perMinute(traits.CreatesPerMinute), traits.CreateBurst),
	}
}

func perMinute(n int) rate.Limit {
	if n == 0 {
		return rate.Inf
	}
	return rate.Limit(n) / 60
}

func (t *throttle) setLimit(traits cloud.Traits) {
	t.limiter.SetLimit(perMinute(traits.RequestsPerMinute))
	t.limiter.SetBurst(traits.Burst)
	t.creates.SetLimitAt(t.clock.Now(), perMinute(traits.CreatesPerMinute))
}

// nextCreate reserves a turn to create, and returns when that is.
func (t *throttle) nextCreate() time.Time {
	now := t.clock.Now()
	return now.Add(t.creates.ReserveN(now, 1).DelayFrom(now))
}

// pause stops an operation's requests for as long as the cloud asked.
func (t *throttle) pause(operation string, delay time.Duration) {
	throttles.WithLabelValues(t.account).Inc()
	until := t.clock.Now().Add(min(max(delay, defaultPause), longestPause))
	t.mu.Lock()
	defer t.mu.Unlock()
	if until.After(t.pausedUntil[operation]) {
		t.pausedUntil[operation] = until
	}
}

// obey pauses what an error says is throttled, unless that is paused already.
func (t *throttle) obey(err error) {
	typed, ok := errors.AsType[*cloud.Error](err)
	if ok && typed.Kind == cloud.Throttled && !errors.Is(err, errPaused) && t.closed(typed.Operation) == nil {
		t.pause(typed.Operation, typed.RetryAfter)
	}
}

// closed returns why no request of an operation may be sent now, or nil.
func (t *throttle) closed(operation string) error {
	if !t.leading() {
		return errNotLeading
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	if left := max(t.pausedUntil[allOperations].Sub(now), t.pausedUntil[operation].Sub(now)); left > 0 {
		return &cloud.Error{Kind: cloud.Throttled, RetryAfter: left, Err: errPaused}
	}
	return nil
}

func (t *throttle) enter(ctx context.Context) error {
	if err := t.limiter.Wait(ctx); err != nil {
		return fmt.Errorf("waiting for the account's rate limit: %w", err)
	}
	return t.closed(cloud.OperationOf(ctx))
}

// meter wraps a transport so that its requests pass the throttle, each repeat included.
func (t *throttle) meter(next http.RoundTripper) http.RoundTripper {
	return retryPages{meteredTransport{t, next}}
}

type meteredTransport struct {
	throttle *throttle
	next     http.RoundTripper
}

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.throttle.enter(request.Context()); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	start := time.Now()
	response, err := t.next.RoundTrip(request)
	requestSeconds.WithLabelValues(t.throttle.account).Observe(time.Since(start).Seconds())
	if err != nil {
		requests.WithLabelValues(t.throttle.account, "error").Inc()
		return nil, err
	}
	requests.WithLabelValues(t.throttle.account, strconv.Itoa(response.StatusCode)).Inc()

	// On other statuses Retry-After is about one operation, not about the account.
	delay := cloud.ParseRetryAfter(response.Header)
	throttled := response.StatusCode == http.StatusTooManyRequests || (response.StatusCode == http.StatusServiceUnavailable && delay > 0)
	if throttled && cloud.OperationOf(request.Context()) == allOperations {
		t.throttle.pause(allOperations, delay)
	}
	return response, nil
}
