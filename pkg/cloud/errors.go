package cloud

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Kind says what an error means for a Machine.
type Kind string

const (
	// Transient is the kind of every untyped error. The call may or may not have taken effect.
	Transient Kind = v1beta1.ReasonCloudError
	// InvalidConfig means that this config can never work. It fails the Machine, so use it only when sure.
	InvalidConfig Kind = v1beta1.ReasonInvalidConfig
	// NoCapacity means that the cloud has insufficient capacity for this size in this location. From Ensure it promises
	// that no instance is left, so an instance that broke for this reason is removed first.
	NoCapacity Kind = v1beta1.ReasonNoCapacity
	// Quota means that the account's allowance is used up. It makes the same promise as NoCapacity.
	Quota Kind = v1beta1.ReasonQuota
	// Throttled means that the cloud rejected a call for its rate.
	Throttled Kind = v1beta1.ReasonThrottled
	// Unauthorized means that the credential is wrong or lacks a permission, even after a new login.
	Unauthorized Kind = v1beta1.ReasonUnauthorized
	// Gone, from Ensure, means that the instance was created and has certainly been destroyed since.
	Gone Kind = v1beta1.ReasonInstanceVanished
)

// Error is an error with a Kind. Its text is shown in conditions and events, so it must contain no
// secret and no raw response body.
type Error struct {
	Kind Kind
	// RetryAfter is how long the cloud asked to be left alone, if it said.
	RetryAfter time.Duration
	// Operation is what the cloud has throttled, by its name in WithOperation. Empty means the whole account.
	Operation string
	Err       error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an error of the given kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

// KindOf returns the kind of a non-nil error.
func KindOf(err error) Kind {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.Kind
	}
	return Transient
}

// RetryAfterOf returns the delay that the cloud asked for with an error, or zero.
func RetryAfterOf(err error) time.Duration {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.RetryAfter
	}
	return 0
}

// FromHTTP types err by what an HTTP status means in every cloud. A provider looks at its cloud's own
// codes first. The header may be nil.
func FromHTTP(status int, header http.Header, err error) error {
	kind := Transient
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		kind = Unauthorized
	case http.StatusTooManyRequests:
		kind = Throttled
	}
	return &Error{Kind: kind, RetryAfter: ParseRetryAfter(header), Err: err}
}

// ParseRetryAfter reads a Retry-After header, in seconds or as a date. It returns zero if there is none.
func ParseRetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
