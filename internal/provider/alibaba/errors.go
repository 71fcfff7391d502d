package alibaba

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// kinds maps the beginnings of codes, and the first match counts. Statuses tell little: a wrong key is
// a 404, and insufficient capacity or a busy instance a 403.
var kinds = []struct {
	kind  cloud.Kind
	codes []string
}{
	{cloud.Throttled, []string{"Throttling"}},
	{cloud.NoCapacity, []string{
		"OperationDenied.NoStock", "Zone.NotOnSale", "Zone.NotOpen", "InvalidInstanceType.ZoneNotSupported", "OperationDenied.ZoneNotAllowed",
		"InvalidResourceType.NotSupported",
		"InvalidVSwitchId.IpNotEnough", "QuotaExceeded.PrivateIpAddress", "InvalidSpotPriceLimit.LowerThanPublicPrice", "LackResource",
	}},
	{cloud.Quota, []string{"QuotaExceed", "SecurityGroupInstanceLimitExceed", "InvalidAccountStatus.NotEnoughBalance", "Account.Arrearage"}},
	{cloud.Unauthorized, []string{
		"InvalidAccessKey", "InvalidSecurityToken", "InvalidTimeStamp", "SignatureDoesNotMatch", "IncompleteSignature",
		"Forbidden", "NoPermission", "InvalidUser.PassRoleForbidden",
	}},
}

type apiError struct {
	status        int
	Code, Message string
}

func (e *apiError) Error() string { return e.Code + ": " + e.Message }

func (e *apiError) hasCode(beginnings ...string) bool {
	return slices.ContainsFunc(beginnings, func(beginning string) bool { return strings.HasPrefix(e.Code, beginning) })
}

func errorOf(response *http.Response) error {
	answer := &apiError{status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer) != nil || answer.Code == "" {
		return cloud.FromHTTP(response.StatusCode, response.Header, fmt.Errorf("HTTP %d: the reply is not one of Alibaba Cloud's errors", response.StatusCode))
	}
	if strings.Contains(answer.Code, "Signature") {
		// Its message quotes the whole request.
		answer.Message = "the signature was rejected; check " + keySecret
	}
	typed := &cloud.Error{Kind: cloud.Transient, RetryAfter: cloud.ParseRetryAfter(response.Header), Err: answer}
	for _, rule := range kinds {
		if answer.hasCode(rule.codes...) {
			typed.Kind = rule.kind
			break
		}
	}
	return typed
}

func hasCode(err error, beginnings ...string) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && answer.hasCode(beginnings...)
}

// rejection types the error of a request that was built from a Machine's config.
func rejection(err error) error {
	answer, ok := errors.AsType[*apiError](err)
	if !ok || cloud.KindOf(err) != cloud.Transient || answer.status >= http.StatusInternalServerError {
		return err
	}
	// Some codes that begin so are about a state that passes, or about the account.
	passing := strings.Contains(answer.Code, "Status") || answer.hasCode("InvalidOperation.Conflict", "InvalidAccount", "InvalidPayMethod")
	if !passing && answer.hasCode("Invalid", "Missing", "ImageNot", "InstanceDiskCategory") {
		return &cloud.Error{Kind: cloud.InvalidConfig, Err: err}
	}
	return err
}
