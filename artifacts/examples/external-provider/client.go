package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// server is an instance in Pasture's API.
type server struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Image    string            `json:"image"`
	CPUs     int64             `json:"cpus"`
	Tags     map[string]string `json:"tags"`
	UserData []byte            `json:"userData"`
	Status   string            `json:"status,omitempty"`
	Address  string            `json:"address,omitempty"`
}

var errNotFound = errors.New("no such server")

// kinds says what each of Pasture's error codes means for a Machine.
var kinds = map[string]cloud.Kind{"unknown_image": cloud.InvalidConfig, "sold_out": cloud.NoCapacity, "over_quota": cloud.Quota}

// call stands in for a cloud's SDK. It uses the account's client, and never retries.
func (c *connection) call(ctx context.Context, method, path string, body, result any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.account.Endpoint+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.account.Credential("token"))
	response, err := c.account.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return json.NewDecoder(response.Body).Decode(result)
	}

	// Only the code goes into the error. A raw body may quote the request, and so its secrets.
	var rejection struct{ Code string }
	_ = json.NewDecoder(response.Body).Decode(&rejection) // a proxy's page has no code
	if rejection.Code == "not_found" {
		return errNotFound
	}
	err = fmt.Errorf("%s %s: %d %s", method, path, response.StatusCode, rejection.Code)
	if kind, known := kinds[rejection.Code]; known {
		return &cloud.Error{Kind: kind, Err: err}
	}
	return cloud.FromHTTP(response.StatusCode, response.Header, err)
}
