package baremetal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// seed is the disk image with a machine's user data, on the account's web server.
type seed struct {
	account cloud.Account
	// url is where the host's controller reads it, and uploadURL where Remuda writes it.
	url, uploadURL string
}

// seedOf derives the name from the Host's UID, which tenants cannot read, since whoever knows the name can read the token.
func (c *connection) seedOf(host *v1beta1.Host, ref cloud.Ref, server server) seed {
	name := "/" + ref.UUID("seed/"+string(host.UID))
	// Controllers go by the extension.
	if isOptical(server.seedDrive) {
		name += ".iso"
	} else {
		name += ".img"
	}
	public := cmp.Or(c.account.ServiceEndpoints["media"], c.account.Endpoint)
	return seed{c.account, strings.TrimRight(public, "/") + name, strings.TrimRight(c.account.Endpoint, "/") + name}
}

func (s seed) upload(ctx context.Context, image []byte) error {
	return s.call(ctx, http.MethodPut, image)
}
func (s seed) remove(ctx context.Context) error { return s.call(ctx, http.MethodDelete, nil) }

func (s seed) call(ctx context.Context, method string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, s.uploadURL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the account's endpoint is not a URL")
	}
	if user := s.account.Credential("mediaUsername"); user != "" {
		request.SetBasicAuth(user, s.account.Credential("mediaPassword"))
	}
	response, err := s.account.HTTP.Do(request)
	if err != nil {
		return fmt.Errorf("%s of the user data at the account's endpoint: %w", method, errors.Unwrap(err)) // without the URL
	}
	_ = response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices || (method == http.MethodDelete && response.StatusCode == http.StatusNotFound) {
		return nil
	}
	return cloud.FromHTTP(response.StatusCode, response.Header, fmt.Errorf("%s of the user data at the account's endpoint: %s", method, response.Status))
}

// WithdrawUserData leaves the image in its drive, since a host may be running from it.
func (c *connection) WithdrawUserData(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	host, err := c.claims.Find(ctx, ref)
	if host == nil || host.Spec.Redfish == nil {
		return cloud.Progress{Done: err == nil}, err
	}
	server, err := c.server(ctx, host)
	if err != nil {
		return cloud.Progress{}, hostError(host, err)
	}
	seed := c.seedOf(host, ref, server)
	if holds(server.seedDrive, seed.url) {
		return cloud.Wait(pollInterval, ""), hostError(host, eject(server.seedDrive))
	}
	err = seed.remove(ctx)
	return cloud.Progress{Done: err == nil}, err
}
