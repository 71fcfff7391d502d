package account

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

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
