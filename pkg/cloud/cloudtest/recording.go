package cloudtest

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync"
)

// recording keeps a cloud's replies, to give them again without the cloud.
type recording struct {
	mu        sync.Mutex
	exchanges []Exchange
}

func (r *recording) record(next http.RoundTripper) http.RoundTripper {
	return observe(next, func(e Exchange) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exchanges = append(r.exchanges, e)
	})
}

// replay gives each recorded reply once, and one of them with another body.
func (r *recording) replay(index int, body []byte) func(http.RoundTripper) http.RoundTripper {
	left := &recording{exchanges: slices.Clone(r.exchanges)}
	left.exchanges[index].Reply = body
	return func(http.RoundTripper) http.RoundTripper { return roundTripper(left.take) }
}

func (r *recording) take(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.exchanges, func(e Exchange) bool { return e.Method == request.Method && e.URL.Path == request.URL.Path })
	if i < 0 {
		return errorPage(request, http.StatusTeapot), nil
	}
	reply := r.exchanges[i]
	r.exchanges = slices.Delete(r.exchanges, i, i+1)
	response := errorPage(request, reply.Status)
	response.Header, response.Body, response.ContentLength = reply.ReplyHeader.Clone(), io.NopCloser(bytes.NewReader(reply.Reply)), int64(len(reply.Reply))
	return response, nil
}
