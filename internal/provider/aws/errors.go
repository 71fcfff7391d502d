package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/remuda-io/remuda/pkg/cloud"
)

var (
	// staleCodes are the answers to a session that has ended early.
	staleCodes = []string{"AuthFailure", "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "RequestExpired"}

	codesByKind = map[cloud.Kind][]string{
		cloud.Unauthorized: append([]string{
			"AccessDenied", "AccessDeniedException", "AuthFailure.ServiceLinkedRoleCreationNotPermitted", "Blocked", "IDPRejectedClaim", "InvalidIdentityToken",
			"OptInRequired", "PendingVerification", "SignatureDoesNotMatch", "UnauthorizedOperation",
		}, staleCodes...),
		cloud.Throttled: {"RequestLimitExceeded", "RequestResourceCountExceeded", "RequestThrottled", "Throttling", "ThrottlingException"},
		cloud.NoCapacity: {
			"InsufficientCapacity", "InsufficientCapacityOnHost", "InsufficientFreeAddressesInSubnet", "InsufficientHostCapacity",
			"InsufficientInstanceCapacity", "InsufficientReservedInstanceCapacity", "InsufficientVolumeCapacity",
			"ReservationCapacityExceeded", "SpotMaxPriceTooLow", "UnfulfillableCapacity",
		},
		cloud.Quota: {
			"InstanceLimitExceeded", "MaxIOPSLimitExceeded", "MaxSpotInstanceCountExceeded",
			"NetworkInterfaceLimitExceeded", "VcpuLimitExceeded", "VolumeLimitExceeded",
		},
	}
)

// apiError is what AWS answered, without the parts that are no use in a condition.
type apiError struct{ code, message string }

func (e *apiError) Error() string { return e.code + ": " + e.message }

func kindOfCode(code string) cloud.Kind {
	for kind, codes := range codesByKind {
		if slices.Contains(codes, code) {
			return kind
		}
	}
	return cloud.Transient
}

// typeErrors gives every call's error its kind, after trying once more with a new session where that may help.
func typeErrors(signer aws.CredentialsProvider) func(*middleware.Stack) error {
	step := middleware.InitializeMiddlewareFunc("TypeErrors", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		// AWS has a bucket for each action.
		ctx = cloud.WithOperation(ctx, middleware.GetServiceID(ctx)+" "+middleware.GetOperationName(ctx))
		out, metadata, err := next.HandleInitialize(ctx, in)
		if session, ok := signer.(*aws.CredentialsCache); ok && hasCode(typed(ctx, err), staleCodes...) {
			session.Invalidate()
			out, metadata, err = next.HandleInitialize(ctx, in)
		}
		return out, metadata, typed(ctx, err)
	})
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(step, middleware.Before) }
}

func typed(ctx context.Context, err error) error {
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || response.HTTPStatusCode() < 400 {
		return err
	}
	answer := &apiError{code: fmt.Sprint("HTTP ", response.HTTPStatusCode()), message: "the reply is not one of AWS's errors"}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		// After its first line, a signature error quotes the request, session token included.
		message, _, _ := strings.Cut(api.ErrorMessage(), "\n")
		message, _, _ = strings.Cut(message, " Encoded authorization failure message")
		answer = &apiError{api.ErrorCode(), message}
	}
	kind := kindOfCode(answer.code)
	if kind == cloud.Transient {
		kind = cloud.KindOf(cloud.FromHTTP(response.HTTPStatusCode(), nil, answer))
	}
	return &cloud.Error{Kind: kind, RetryAfter: cloud.ParseRetryAfter(response.Response.Header), Operation: cloud.OperationOf(ctx), Err: answer}
}

func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, answer.code)
}

// rejection types the error of a call that was built from a Machine's config. Only there does a bad
// parameter mean a bad config.
func rejection(err error) error {
	answer, ok := errors.AsType[*apiError](err)
	switch {
	case !ok || cloud.KindOf(err) != cloud.Transient:
		return err
	case strings.Contains(answer.message, "iamInstanceProfile"):
		// A new profile takes a while to reach EC2: aws/aws-sdk-js-v3#5253.
		return err
	case answer.code == "Unsupported" && strings.Contains(answer.message, "Availability Zone"): // runs-on/runs-on#5, chef/knife-ec2#51
		return &cloud.Error{Kind: cloud.NoCapacity, Err: err}
	case strings.HasPrefix(answer.code, "Invalid"), strings.HasPrefix(answer.code, "Unsupported"),
		hasCode(err, "MissingParameter", "VPCIdNotSpecified", "SecurityGroupsPerInterfaceLimitExceeded"):
		return &cloud.Error{Kind: cloud.InvalidConfig, Err: err}
	}
	return err
}
