package chaos

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"sync/atomic"
	"time"
)

var errLost = errors.New("the reply was lost")

func newProxy(target *url.URL, transport http.RoundTripper, modify func(*http.Response) error) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:        func(request *httputil.ProxyRequest) { request.SetURL(target) },
		Transport:      transport,
		FlushInterval:  -1,
		ModifyResponse: modify,
		// The client sees what it would see of a broken network: a connection that ends.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
}

// clusterProxy stands between the controller-managers and the cluster.
type clusterProxy struct {
	holdWatches, loseReplies atomic.Bool
	// stallOnly names one resource whose watch is stalled.
	stallOnly atomic.Value
	writes    atomic.Int64
}

func (p *clusterProxy) modify(response *http.Response) error {
	request := response.Request
	if request.URL.Query().Get("watch") == "true" {
		resource := path.Base(request.URL.Path)
		response.Body = stalledBody{response.Body, func() bool { return p.holdWatches.Load() || p.stallOnly.Load() == resource }}
	}
	if request.Method != http.MethodGet && p.loseReplies.Load() && p.writes.Add(1)%2 == 0 {
		return errLost
	}
	return nil
}

// stalledBody delivers nothing while it is stalled, and then all that it has kept back.
type stalledBody struct {
	io.ReadCloser
	stalled func() bool
}

func (b stalledBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	for b.stalled() {
		time.Sleep(50 * time.Millisecond)
	}
	return n, err
}

// vCenterProxy stands between the controller-managers and the vCenter simulator.
type vCenterProxy struct {
	next                  http.Handler
	loseReplies, throttle atomic.Bool
	calls                 atomic.Int64
	// sessions records whether each cookie that has been seen is still good.
	sessions sync.Map
}

func (p *vCenterProxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if p.throttle.Load() {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if cookie := request.Header.Get("Cookie"); cookie != "" {
		if good, _ := p.sessions.LoadOrStore(cookie, true); !good.(bool) {
			request.Header.Del("Cookie")
		}
	}
	p.next.ServeHTTP(w, request)
}

func (p *vCenterProxy) modify(*http.Response) error {
	if p.loseReplies.Load() && p.calls.Add(1)%2 == 0 {
		return errLost
	}
	return nil
}

func (p *vCenterProxy) expireSessions() {
	for cookie := range p.sessions.Range {
		p.sessions.Store(cookie, false)
	}
}
