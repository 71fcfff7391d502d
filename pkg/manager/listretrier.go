package manager

import (
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/framework"
)

const outageRetry = time.Second

// listRetrier repeats an informer's request every second until the API serves it. An informer that saw
// the failures would back off for up to a minute, which a shared informer has no setting for.
type listRetrier struct {
	next http.RoundTripper
	log  *rate.Sometimes
}

func newListRetrier(next http.RoundTripper) http.RoundTripper {
	return listRetrier{next, &rate.Sometimes{Interval: 30 * time.Second}}
}

func (p listRetrier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if !framework.IsInformer(ctx) {
		return p.next.RoundTrip(request)
	}
	for {
		response, err := p.next.RoundTrip(request)
		if ctx.Err() != nil || (err == nil && !outage(response.StatusCode)) {
			return response, err
		}
		cause := causeOf(response, err)
		p.log.Do(func() { klog.FromContext(ctx).Info("Waiting for the API", "path", request.URL.Path, "cause", cause) })
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(outageRetry):
		}
	}
}

// outage leaves out 429, whose delay is the server's to set, and the statuses that make an informer ask
// in another way. A server that is starting rejects everyone until it has read its CA and the roles.
func outage(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusBadGateway, http.StatusServiceUnavailable:
		return true
	}
	return false
}

// causeOf describes a failed attempt, and closes its response.
func causeOf(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // the status says enough without it
	_ = response.Body.Close()
	return response.Status + ": " + string(body)
}
