package cloudtest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"testing"
)

// Exchange is a request and the cloud's reply.
type Exchange struct {
	Method string
	URL    *url.URL
	// Request and Reply are the bodies.
	Request, Reply []byte
	Status         int
	ReplyHeader    http.Header
}

// Judge returns an error for an exchange that the cloud's published description does not allow. A fake that was
// written beside its provider shares that provider's mistakes, and a Judge does not.
type Judge func(Exchange) error

// JudgedBy returns the Backend with a Judge, which may be nil.
func (b Backend) JudgedBy(judge Judge) Backend {
	b.Judge = judge
	return b
}

// RoundTripper returns the way to the fake. The test fails for each exchange on it that the Judge rejects.
func (b Backend) RoundTripper(t testing.TB) http.RoundTripper {
	base := b.Transport
	if base == nil {
		network := &http.Transport{TLSClientConfig: b.Account.TLS}
		t.Cleanup(network.CloseIdleConnections)
		base = loopbackOnly(network)
	}
	if b.Judge == nil {
		return base
	}
	var reported sync.Map
	return observe(base, func(e Exchange) {
		if err := b.Judge(e); err != nil {
			if _, repeated := reported.LoadOrStore(err.Error(), true); !repeated {
				t.Errorf("the judge rejects %s %s: %v", e.Method, e.URL.RequestURI(), err)
			}
		}
	})
}

func observe(next http.RoundTripper, see func(Exchange)) http.RoundTripper {
	return roundTripper(func(request *http.Request) (_ *http.Response, err error) {
		e := Exchange{Method: request.Method, URL: request.URL}
		request = request.Clone(request.Context())
		if e.Request, err = copyBody(&request.Body); err != nil {
			return nil, err
		}
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if e.Reply, err = copyBody(&response.Body); err != nil {
			return nil, err
		}
		e.Status, e.ReplyHeader = response.StatusCode, response.Header.Clone()
		see(e)
		return response, nil
	})
}

func copyBody(body *io.ReadCloser) ([]byte, error) {
	if *body == nil || *body == http.NoBody {
		return nil, nil
	}
	content, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(content))
	return content, err
}
