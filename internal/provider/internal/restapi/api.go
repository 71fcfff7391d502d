package restapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const maxReply = 256 << 20

// API calls a cloud that has no SDK, or one whose client cannot be kept from retrying or from changing
// process-wide settings.
type API struct {
	HTTP *http.Client
	// Base is the URL that paths follow, with no slash at its end.
	Base string
	// Header goes with every call.
	Header http.Header
	// Explain reads the cloud's own message from the body of an error reply, or returns "".
	Explain func(body []byte) string
	// Rules type the rejections of every call.
	Rules []Rule
}

// RequiredEndpoint is Endpoint for a cloud that has no default.
func RequiredEndpoint(account cloud.Account, example string) (string, error) {
	if account.Endpoint == "" {
		return "", cloud.Errorf(cloud.InvalidConfig, "the account needs an endpoint, such as %s", example)
	}
	return Endpoint(account, "")
}

// Do makes one call, and returns the reply's body and header.
func (a *API) Do(ctx context.Context, method, path string, header http.Header, body []byte) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.Base+path, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(request.Header, a.Header)
	maps.Copy(request.Header, header)
	reply, err := a.HTTP.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the reply: %w", err)
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		return nil, nil, Classify(NewStatusError(reply.StatusCode, reply.Header, a.Explain(content)), a.Rules)
	}
	return content, reply.Header, nil
}

// JSON makes a call with JSON bodies. Either may be nil. A PATCH is a merge patch.
func (a *API) JSON(ctx context.Context, method, path string, request, reply any) error {
	header := http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		header.Set("Content-Type", "application/merge-patch+json")
	}
	var body []byte
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	content, _, err := a.Do(ctx, method, path, header, body)
	if err != nil || reply == nil {
		return err
	}
	if err := json.Unmarshal(content, reply); err != nil {
		return fmt.Errorf("the reply is not the expected JSON: %w", err)
	}
	return nil
}

// Get reads one object, and returns nil if the cloud itself says that there is none.
func Get[T any](ctx context.Context, a *API, path string) (*T, error) {
	var object T
	if err := a.JSON(ctx, http.MethodGet, path, nil, &object); err != nil {
		return nil, IgnoreNotFound(err)
	}
	return &object, nil
}
