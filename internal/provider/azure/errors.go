package azure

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

var (
	capacityCodes = []string{
		"AllocationFailed", "ZonalAllocationFailed", "OverconstrainedAllocationRequest", "OverconstrainedZonalAllocationRequest",
		"SkuNotAvailable", "SubnetIsFull", "FabricVmPlacementErrorInsufficientResources",
	}
	// configCodes mean a bad config when they answer a request that was built from one.
	configCodes = []string{
		"BadRequest", "InvalidParameter", "InvalidRequestFormat", "InvalidResourceReference", "LinkedInvalidPropertyId",
		"NotFound", "ResourceNotFound", "ResourceGroupNotFound", "ImageNotFound", "PlatformImageNotFound", "GalleryImageNotFound",
		"AvailabilityZoneNotSupported", "VMMarketplaceInvalidInput", "NotSupported", "VMSizeIsNotPermittedToEnableAcceleratedNetworking",
	}
	// busyCodes reject a change because another is under way.
	busyCodes = []string{"AnotherOperationInProgress", "RetryableError", "NicInUse", "NicReservedForAnotherVm", "PreconditionFailed", "ReferencedResourceNotProvisioned"}
)

// apiError is an error of Resource Manager, or the reason that a VM gives for having failed.
type apiError struct {
	status        int
	Code, Message string
}

func (e *apiError) Error() string { return e.Code + ": " + e.Message }

func (e *apiError) hasCode(codes ...string) bool {
	return slices.ContainsFunc(codes, func(code string) bool { return strings.EqualFold(code, e.Code) })
}

// capacityKind returns NoCapacity, Quota, or else Transient.
func (e *apiError) capacityKind() cloud.Kind {
	message := strings.ToLower(e.Message)
	switch {
	case e.hasCode(capacityCodes...), e.hasCode("OperationNotAllowed") && strings.Contains(message, "spot price"): // redhat-developer/mapt#548
		return cloud.NoCapacity
	case e.hasCode("QuotaExceeded", "ResourceQuotaExceeded"), strings.HasSuffix(e.Code, "CountLimitReached"),
		e.hasCode("OperationNotAllowed") && strings.Contains(message, "quota"): // Azure/karpenter-provider-azure#192
		return cloud.Quota
	}
	return cloud.Transient
}

func errorOf(response *http.Response, operation string) error {
	reply := struct{ Error apiError }{apiError{response.StatusCode, fmt.Sprint("HTTP ", response.StatusCode), "the reply is not one of Azure's errors"}}
	// A body that does not decode leaves the words above.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply)
	answer := &reply.Error
	if kind := answer.capacityKind(); kind != cloud.Transient && response.StatusCode != http.StatusTooManyRequests {
		return &cloud.Error{Kind: kind, Err: answer}
	}
	kind := cloud.KindOf(cloud.FromHTTP(response.StatusCode, nil, answer))
	if answer.hasCode("RetryableError") {
		// The network provider says 429 for a resource that is busy, which is no reason to slow the others.
		kind = cloud.Transient
	}
	return &cloud.Error{Kind: kind, RetryAfter: cloud.ParseRetryAfter(response.Header), Operation: operation, Err: answer}
}

// isAbsent is true only for Azure's own word, and not for a proxy's 404 or an unknown subscription.
func isAbsent(err error) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && answer.status == http.StatusNotFound && answer.hasCode("ResourceNotFound", "ResourceGroupNotFound", "NotFound")
}

func isBusy(err error) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && answer.hasCode(busyCodes...)
}

// rejection types the error of a request that was built from a Machine's config.
func rejection(err error) error {
	answer, ok := errors.AsType[*apiError](err)
	if !ok || !answer.hasCode(configCodes...) {
		return err
	}
	// Another Machine's deletion can take an empty availability set away between two calls. That is a 404
	// (cloudfoundry/bosh-azure-cpi-release#528), which may name the resource's type with a space or without.
	if answer.status == http.StatusNotFound && strings.Contains(strings.ToLower(strings.ReplaceAll(answer.Message, " ", "")), "availabilityset") {
		return err
	}
	return &cloud.Error{Kind: cloud.InvalidConfig, Err: err}
}
