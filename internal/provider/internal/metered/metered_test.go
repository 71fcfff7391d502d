package metered

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

type meterFunc func(*http.Request) (*http.Response, error)

func (f meterFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestACallRunsOnlyIfTheMeterLetsItThrough(t *testing.T) {
	failed, notLeading := errors.New("the call failed"), errors.New("not leading")
	open := func(next http.RoundTripper) http.RoundTripper { return next }
	answering := func(response *http.Response, err error) func(http.RoundTripper) http.RoundTripper {
		return func(http.RoundTripper) http.RoundTripper {
			return meterFunc(func(*http.Request) (*http.Response, error) { return response, err })
		}
	}
	var calls int
	call := func(meter func(http.RoundTripper) http.RoundTripper, result error) error {
		return Call(t.Context(), meter, "list", func() error { calls++; return result })
	}
	if good, bad := call(open, nil), call(open, failed); good != nil || !errors.Is(bad, failed) || calls != 2 {
		t.Errorf("%d calls returned %v and %v", calls, good, bad)
	}
	if err := call(answering(nil, notLeading), nil); !errors.Is(err, notLeading) || calls != 2 {
		t.Errorf("after a rejected call, %d calls returned %v", calls, err)
	}
	err := call(answering(&http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3"}}, Body: http.NoBody}, nil), nil)
	if cloud.KindOf(err) != cloud.Throttled || cloud.RetryAfterOf(err) != 3*time.Second || calls != 2 {
		t.Errorf("past the limit, %d calls returned %v", calls, err)
	}
}
