// Package restapi serves the providers whose clouds take a bearer token and explain errors in prose.
// Their SDKs quote response bodies in errors, or flatten errors to text, so errors are typed beneath them.
package restapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// StatusError is a response with an error status.
type StatusError struct {
	Status int
	// Message is the cloud's own explanation. It is empty if something else answered, such as a proxy.
	Message string
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Status, http.StatusText(e.Status), e.Message), ": ")
}

// NewStatusError returns a typed error for a status and the cloud's explanation of it.
func NewStatusError(status int, header http.Header, message string) error {
	return cloud.FromHTTP(status, header, &StatusError{status, Redact(message)})
}

// userDataField spares the names of objects, such as remuda-userdata-1.
var userDataField = regexp.MustCompile(`(?is)(user_?data)[^-].*`)

// Redact shortens a cloud's message, and ends it where it names user data, which it may continue to quote.
func Redact(message string) string {
	message = userDataField.ReplaceAllString(message, "$1 was not accepted")
	if runes := []rune(message); len(runes) > 400 {
		message = string(runes[:400]) + "..."
	}
	return message
}

// IsStatus reports whether the cloud itself rejected a call with this status.
func IsStatus(err error, status int) bool {
	rejection, ok := errors.AsType[*StatusError](err)
	return ok && rejection.Status == status && rejection.Message != ""
}

// NotFound reports whether the cloud itself says that there is no such thing.
func NotFound(err error) bool { return IsStatus(err, http.StatusNotFound) }

// IgnoreNotFound returns nil in place of a NotFound error.
func IgnoreNotFound(err error) error {
	if NotFound(err) {
		return nil
	}
	return err
}

// Rule gives a kind to the rejections that contain one of its phrases, which are in lower case.
type Rule struct {
	Kind    cloud.Kind
	Phrases []string
}

// ContainsAny reports whether a text contains one of the phrases, which are in lower case.
func ContainsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(text), phrase) })
}

// Classify types an error reply by the first rule that matches. A server error is left alone, whatever it
// says, since the call may have taken effect.
func Classify(err error, rules []Rule) error {
	rejection, ok := errors.AsType[*StatusError](err)
	if !ok || rejection.Status >= http.StatusInternalServerError || rejection.Status == http.StatusTooManyRequests {
		return err
	}
	for _, rule := range rules {
		if ContainsAny(rejection.Message, rule.Phrases...) {
			return &cloud.Error{Kind: rule.Kind, Err: err}
		}
	}
	return err
}

// Endpoint returns the account's endpoint, or else the cloud's default, without a slash at the end.
func Endpoint(account cloud.Account, standard string) (string, error) {
	if account.Endpoint == "" {
		return standard, nil
	}
	if parsed, err := url.Parse(account.Endpoint); err != nil || parsed.Host == "" {
		return "", cloud.Errorf(cloud.InvalidConfig, "the account's endpoint is not a URL")
	}
	return strings.TrimSuffix(account.Endpoint, "/"), nil
}

// NewClient returns the account's client with the Secret's key "token" on every request, and every
// error status turned into a StatusError. explain reads the message from an error's body, or returns "".
func NewClient(account cloud.Account, explain func(body []byte) string) (*http.Client, error) {
	if err := account.Require("token"); err != nil {
		return nil, err
	}
	client := *account.HTTP
	client.Transport = &transport{client.Transport, account.Credential("token"), explain}
	// The token would follow a redirect to any server.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return errors.New("the API answered with a redirect") }
	return &client, nil
}

type transport struct {
	next    http.RoundTripper
	token   string
	explain func([]byte) string
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+t.token)
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		// A body that cannot be read explains nothing, and the status still does.
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
		_ = response.Body.Close()
		response, err = nil, NewStatusError(response.StatusCode, response.Header, t.explain(body))
	}
	// Some SDKs take what is not JSON, such as a proxy's login page, for an empty List call.
	if err == nil && request.Method == http.MethodGet && response.StatusCode == http.StatusOK && !strings.Contains(response.Header.Get("Content-Type"), "json") {
		_ = response.Body.Close()
		response, err = nil, errors.New("the answer is not JSON; check the account's endpoint and proxy")
	}
	if last, ok := request.Context().Value(lastError{}).(*error); ok {
		*last = nil
		if err != nil {
			*last = fmt.Errorf("%s %s: %w", request.Method, request.URL.Path, err)
		}
	}
	return response, err
}

type lastError struct{}

// CaptureError is for an SDK that flattens errors to text. For calls made one at a time with the returned
// context, cause turns the SDK's error back into the transport's.
func CaptureError(ctx context.Context) (_ context.Context, cause func(error) error) {
	var last error
	return context.WithValue(ctx, lastError{}, &last), func(err error) error {
		if err != nil && last != nil {
			return last
		}
		return err
	}
}

// Present returns an error if a call has succeeded, and its reply lacks the object that it is about.
func Present[T any](object *T, err error) error {
	if err == nil && object == nil {
		return errors.New("the cloud's reply is incomplete")
	}
	return err
}
