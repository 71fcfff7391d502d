// Package metered passes calls that are not HTTP through an account's meter, which takes only HTTP requests,
// so that they are limited and counted like any cloud's, and stop when leadership is lost.
package metered

import (
	"context"
	"errors"
	"net/http"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Call runs call if the meter lets it through. The meter is Account.Meter.
func Call(ctx context.Context, meter func(http.RoundTripper) http.RoundTripper, name string, call func() error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "", nil)
	if err != nil {
		return err
	}
	request.URL.Path = name
	response, err := meter(transport(call)).RoundTrip(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return cloud.FromHTTP(response.StatusCode, response.Header, errors.New(response.Status))
	}
	return nil
}

type transport func() error

func (call transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := call(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
}
