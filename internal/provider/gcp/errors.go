package gcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// apiError is an error reply, or the error of an operation. The first has reasons such as quotaExceeded,
// and the second codes such as QUOTA_EXCEEDED.
type apiError struct {
	status          int
	reason, message string
}

func (e *apiError) Error() string { return e.reason + ": " + e.message }

func (e *apiError) typed(header http.Header) error {
	var kind cloud.Kind
	switch reason := strings.ToLower(strings.ReplaceAll(e.reason, "_", "")); {
	case strings.Contains(reason, "ratelimitexceeded"), reason == "resourceoperationrateexceeded":
		kind = cloud.Throttled
	case strings.Contains(reason, "poolexhausted"), strings.HasPrefix(reason, "ipspaceexhausted"):
		kind = cloud.NoCapacity
	case reason == "quotaexceeded":
		kind = cloud.Quota
	case reason == "serviceaccountaccessdenied":
		kind = cloud.Unauthorized
	default:
		return cloud.FromHTTP(e.status, header, e)
	}
	return &cloud.Error{Kind: kind, RetryAfter: cloud.ParseRetryAfter(header), Err: e}
}

// do makes a call, and types its error.
func do[T any](call interface {
	Do(...googleapi.CallOption) (*T, error)
}) (*T, error) {
	result, err := call.Do()
	return result, typed(err)
}

func typed(err error) error {
	rejected, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	// The SDK's own text quotes the body of a reply that it does not understand.
	answer := &apiError{rejected.Code, fmt.Sprint("HTTP ", rejected.Code), cmp.Or(rejected.Message, "the reply is not one of Google's errors")}
	if len(rejected.Errors) > 0 {
		answer.reason = rejected.Errors[0].Reason
	}
	return answer.typed(rejected.Header)
}

// errorOf returns why a finished operation failed, or nil.
func errorOf(operation *compute.Operation) error {
	if operation.Error == nil || len(operation.Error.Errors) == 0 {
		return nil
	}
	first := operation.Error.Errors[0]
	return (&apiError{int(operation.HttpErrorStatusCode), first.Code, first.Message}).typed(nil)
}

func hasReason(err error, reasons ...string) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(reasons, answer.reason)
}

func isAbsent(err error) bool { return hasReason(err, "notFound", "RESOURCE_NOT_FOUND") }

// isBusy is true if the resource has an operation under way.
func isBusy(err error) bool { return hasReason(err, "resourceNotReady", "RESOURCE_NOT_READY") }

// isUnknownZone goes by the words in inspec/inspec-gcp#301, since the reason serves every wrong field.
func isUnknownZone(err error) bool {
	return hasReason(err, "invalid") && strings.Contains(err.Error(), "Unknown zone")
}

// rejection types the error of a request that was built from a Machine's config.
func rejection(err error) error {
	answer, ok := errors.AsType[*apiError](err)
	if ok && cloud.KindOf(err) == cloud.Transient && !isBusy(err) && (answer.status == http.StatusBadRequest || isAbsent(err)) {
		return &cloud.Error{Kind: cloud.InvalidConfig, Err: err}
	}
	return err
}
