package account

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"syscall"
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

var errNotLeading = errors.New("this controller-manager no longer has the leader's lease")

// throttle is what every request to one account passes through.
type throttle struct {
	account string
	clock   clock.Clock
	leading func() bool
	limiter *rate.Limiter

	mu          sync.Mutex
	pausedUntil time.Time
}

func (t *throttle) setLimit(traits cloud.Traits) {
	t.limiter.SetLimit(rate.Limit(traits.RequestsPerMinute) / 60)
	t.limiter.SetBurst(traits.Burst)
}

// pause stops all requests for as long as the cloud asked.
func (t *throttle) pause(delay time.Duration) {
	throttles.WithLabelValues(t.account).Inc()
	until := t.clock.Now().Add(min(max(delay, defaultPause), longestPause))
	t.mu.Lock()
	defer t.mu.Unlock()
	if until.After(t.pausedUntil) {
		t.pausedUntil = until
	}
}

// closed returns why no request may be sent now, or nil.
func (t *throttle) closed() error {
	if !t.leading() {
		return errNotLeading
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if left := t.pausedUntil.Sub(t.clock.Now()); left > 0 {
		return &cloud.Error{Kind: cloud.Throttled, RetryAfter: left, Err: errors.New("the cloud asked for fewer calls; lower the account's spec.limits if this lasts")}
	}
	return nil
}

func (t *throttle) enter(ctx context.Context) error {
	if err := t.limiter.Wait(ctx); err != nil {
		return fmt.Errorf("waiting for the account's rate limit: %w", err)
	}
	return t.closed()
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
	if response.StatusCode == http.StatusTooManyRequests || (response.StatusCode == http.StatusServiceUnavailable && delay > 0) {
		t.throttle.pause(delay)
	}
	return response, nil
}

// newTransport takes no proxy from the environment, and never dials a metadata service.
func newTransport(config *tls.Config, proxyURL string, login *url.Userinfo) (*http.Transport, error) {
	dialer := &net.Dialer{Timeout: 15 * time.Second, KeepAlive: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		return rejectMetadataAddress(address)
	}}
	transport := &http.Transport{
		DialContext:         dialer.DialContext,
		TLSClientConfig:     config.Clone(),
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     90 * time.Second,
	}
	if proxyURL != "" {
		proxy, err := url.Parse(proxyURL)
		if err != nil {
			return nil, cloud.Errorf(cloud.InvalidConfig, "spec.proxyURL is not a URL")
		}
		proxy.User = login
		transport.Proxy = http.ProxyURL(proxy)
	}
	return transport, nil
}

// The metadata services of AWS over IPv6 and of Alibaba Cloud are not link-local.
var metadataAddresses = map[netip.Addr]bool{netip.MustParseAddr("fd00:ec2::254"): true, netip.MustParseAddr("100.100.100.200"): true}

func rejectMetadataAddress(address string) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if ip := target.Addr().Unmap(); ip.IsLinkLocalUnicast() || metadataAddresses[ip] {
		return fmt.Errorf("%s is a link-local or metadata address, which Remuda never calls", ip)
	}
	return nil
}

// rejectForeignRedirect keeps credentials in custom headers from following a redirect to another server.
func rejectForeignRedirect(request *http.Request, via []*http.Request) error {
	if first := via[0].URL; request.URL.Host != first.Host || request.URL.Scheme != first.Scheme {
		return fmt.Errorf("rejecting a redirect from %s to %s://%s", first.Host, request.URL.Scheme, request.URL.Host)
	}
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	return nil
}
