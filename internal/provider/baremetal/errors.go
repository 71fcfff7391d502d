package baremetal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/stmcginnis/gofish/common"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// typedErrors turns an error reply into an error before gofish can, whose errors drop the headers and
// quote the body. A body may repeat the secret URL of the user data, so only its message IDs are kept.
type typedErrors struct{ next http.RoundTripper }

func (t typedErrors) RoundTrip(request *http.Request) (*http.Response, error) {
	// gofish sends a resource's ETag with its actions too. It is not theirs, and iDRAC answers 412.
	if request.Method == http.MethodPost {
		request = request.Clone(request.Context())
		request.Header.Del("If-Match")
	}
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	var body struct{ Error common.Error }
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&body) // the status alone will do
	text := response.Status
	for _, info := range body.Error.ExtendedInfos {
		text += " " + info.MessageID
	}
	return nil, cloud.FromHTTP(response.StatusCode, response.Header, &statusError{response.StatusCode, text})
}

type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

// cause takes one failure out of gofish's error for a collection, which hides their kinds.
func cause(err error) error {
	if collection, ok := errors.AsType[*common.CollectionError](err); ok {
		for _, failure := range collection.Failures {
			return failure
		}
	}
	return err
}

func hostError(host *v1beta1.Host, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Host %s: %w", host.Name, cause(err))
}
