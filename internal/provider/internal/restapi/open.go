package restapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Open returns the results of both NewClient and Endpoint.
func Open(account cloud.Account, standard string, explain func(body []byte) string) (client *http.Client, endpoint string, err error) {
	if endpoint, err = Endpoint(account, standard); err != nil {
		return nil, "", err
	}
	client, err = NewClient(account, explain)
	return client, endpoint, err
}

// Rejected reports whether the cloud rejected a call with one of the phrases, which are in lower case.
func Rejected(err error, phrases ...string) bool {
	rejection, ok := errors.AsType[*StatusError](err)
	return ok && ContainsAny(rejection.Message, phrases...)
}

// Creating is Classify for the error of a call that creates something, and says what in place of the URL.
func Creating(what string, err error, rules []Rule) error {
	if rejection, ok := errors.AsType[*StatusError](err); ok {
		err = &cloud.Error{Kind: cloud.KindOf(err), RetryAfter: cloud.RetryAfterOf(err), Err: fmt.Errorf("creating %s: %w", what, rejection)}
	}
	return Classify(err, rules)
}
