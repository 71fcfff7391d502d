package manager

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// emptyCluster answers in memory, so that a whole manager can run on a test's own clock. It contains
// nothing but the lease.
type emptyCluster struct {
	mu sync.Mutex
	// outage, if set, answers for Remuda's API.
	outage func() (*http.Response, error)
	// watches has a way to end each open watch of Remuda's API, by resource.
	watches map[string]context.CancelFunc

	lease     []byte
	leaseType string
	// leading is true from the first write to the lease.
	leading bool
}

var outages = map[string]func() (*http.Response, error){
	"no APIService":             func() (*http.Response, error) { return reply(http.StatusNotFound, "404 page not found"), nil },
	"an unavailable APIService": func() (*http.Response, error) { return reply(http.StatusServiceUnavailable, "unavailable"), nil },
	"no roles yet":              func() (*http.Response, error) { return reply(http.StatusForbidden, "forbidden"), nil },
	"no connection":             func() (*http.Response, error) { return nil, syscall.ECONNREFUSED },
}

func reply(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

func (c *emptyCluster) setOutage(outage func() (*http.Response, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = outage
	for _, end := range c.watches {
		end()
	}
	clear(c.watches)
}

func (c *emptyCluster) state() (watches int, leading bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.watches), c.leading
}

func (c *emptyCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	remuda, query := strings.Contains(request.URL.Path, v1beta1.GroupName), request.URL.Query()
	switch {
	case strings.Contains(request.URL.Path, "/leases"):
		return c.serveLease(request)
	case remuda && c.outage != nil:
		return c.outage()
	case request.Method != http.MethodGet:
		return reply(http.StatusOK, "{}"), nil
	case query.Has("sendInitialEvents"):
		return reply(http.StatusBadRequest, "list first"), nil
	case !query.Has("watch"):
		return reply(http.StatusOK, `{"metadata": {"resourceVersion": "1"}}`), nil
	}
	ctx, end := context.WithCancel(request.Context())
	events, sender := io.Pipe()
	context.AfterFunc(ctx, func() { _ = sender.Close(); end() })
	if remuda {
		c.watches[path.Base(request.URL.Path)] = end
	}
	response := reply(http.StatusOK, "")
	response.Body = events
	return response, nil
}

func (c *emptyCluster) serveLease(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		c.lease, c.leaseType = body, request.Header.Get("Content-Type")
		c.leading = true
	}
	if c.lease == nil {
		return reply(http.StatusNotFound, "no lease"), nil
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {c.leaseType}}, Body: io.NopCloser(bytes.NewReader(c.lease))}, nil
}
