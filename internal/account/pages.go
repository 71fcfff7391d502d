package account

import (
	"context"
	"net/http"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	pageAttempts = 3
	pageRetry    = 250 * time.Millisecond
)

type listingKey struct{}

// retryPages repeats a failed GET of a List call, so that one bad page does not cost all the others. A
// page that is asked for with a POST may move a cursor on, and a repeat would then skip instances: such
// a List call fails, and starts again from its first page.
type retryPages struct{ next http.RoundTripper }

func withPageRetries(ctx context.Context) context.Context {
	return context.WithValue(ctx, listingKey{}, true)
}

func (r retryPages) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Value(listingKey{}) == nil || request.Method != http.MethodGet || (request.Body != nil && request.Body != http.NoBody) {
		return r.next.RoundTrip(request)
	}
	for attempt := 1; ; attempt++ {
		response, err := r.next.RoundTrip(request)
		if attempt == pageAttempts || !worthRepeating(response, err) {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(backoff(attempt, pageRetry, time.Second)):
		}
	}
}

func worthRepeating(response *http.Response, err error) bool {
	if err != nil {
		return cloud.KindOf(err) == cloud.Transient
	}
	return response.StatusCode >= http.StatusInternalServerError && cloud.ParseRetryAfter(response.Header) == 0
}
