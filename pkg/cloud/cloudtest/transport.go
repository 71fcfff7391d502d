package cloudtest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// fault is a way for one call to go wrong.
type fault int

const (
	// reject answers 503 without passing the call on.
	reject fault = iota
	// loseReply passes the call on, and drops the connection.
	loseReply
	// crash passes the call on, answers 504, and lets nothing more through until the driver restarts.
	crash
	// holdBack is the account's own limiter turning the call down.
	holdBack
	// throttle answers 429 with Retry-After.
	throttle
	// unheardOf answers with a status that no cloud documents, and so again for each call with that method and path.
	unheardOf
)

const (
	askedDelay = 7 * time.Second
	// rawBody stands for a proxy's error page, which may quote the request and its credentials.
	rawBody = "raw-body-canary"
)

// injector counts a provider's calls, and breaks one of them.
type injector struct {
	mu sync.Mutex
	// calls counts those created while the injector is not paused.
	calls, breakAt  int
	fault           fault
	paused, crashed bool
	// broken describes the call that was broken, once it has been.
	broken string
	// target is its method and path.
	target string
}

// arm restarts the count, and breaks the nth call from now. Zero breaks none.
func (i *injector) arm(n int, f fault) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.calls, i.breakAt, i.fault, i.broken, i.target = 0, n, f, "", ""
}

// disarm breaks no further call, and keeps the count.
func (i *injector) disarm() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.breakAt, i.target = 0, ""
}

func (i *injector) pause(paused bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.paused = paused
}

// revive reports whether a crash was under way, and ends it.
func (i *injector) revive() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	crashed := i.crashed
	i.crashed = false
	return crashed
}

func (i *injector) result() (calls int, broken string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.calls, i.broken
}

func (i *injector) next(r *http.Request) (f fault, broken bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.crashed {
		return reject, true
	}
	if i.paused {
		return 0, false
	}
	target := r.Method + " " + r.URL.Path
	if i.calls++; i.calls != i.breakAt {
		return i.fault, i.fault == unheardOf && target == i.target
	}
	i.broken, i.target = fmt.Sprintf("call %d (%s)", i.calls, target), target
	i.crashed = i.fault == crash
	return i.fault, true
}

func (i *injector) wrap(base http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		f, broken := i.next(r)
		if !broken {
			return base.RoundTrip(r)
		}
		if f == loseReply || f == crash {
			reply, err := base.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			_, _ = io.Copy(io.Discard, reply.Body)
			_ = reply.Body.Close()
		} else if r.Body != nil {
			_ = r.Body.Close()
		}
		switch f {
		case loseReply:
			return nil, errors.New("the connection broke before the reply")
		case holdBack:
			return nil, &cloud.Error{Kind: cloud.Throttled, RetryAfter: askedDelay, Err: errors.New("the account is throttled")}
		case crash:
			return errorPage(r, http.StatusGatewayTimeout), nil
		case unheardOf:
			return errorPage(r, http.StatusTeapot), nil
		case throttle:
			page := errorPage(r, http.StatusTooManyRequests)
			page.Header.Set("Retry-After", strconv.Itoa(int(askedDelay.Seconds())))
			return page, nil
		default:
			return errorPage(r, http.StatusServiceUnavailable), nil
		}
	})
}

func errorPage(r *http.Request, status int) *http.Response {
	body := "<html><body>" + rawBody + "</body></html>"
	return &http.Response{
		StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: r,
		Header: http.Header{"Content-Type": {"text/html"}},
		Body:   io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}
}

// loopbackOnly keeps a provider that falls back to a default endpoint from reaching it.
func loopbackOnly(base http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if host := r.URL.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return nil, fmt.Errorf("the provider called %s, which is not the fake", host)
		}
		return base.RoundTrip(r)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
