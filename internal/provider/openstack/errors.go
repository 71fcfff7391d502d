package openstack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// capacityRules cannot go by status: Nova reports a quota with 403, Neutron with 409 and Cinder with 413. Only Neutron has
// codes, which messageOf puts in brackets. They are the classes in openstack/neutron-lib, neutron_lib/exceptions/__init__.py.
var capacityRules = []restapi.Rule{
	{Kind: cloud.Quota, Phrases: []string{
		"(overquota)",
		"quota exceeded", "maximum number of", // openstack/nova, nova/exception.py
		"exceeds allowed", // openstack/cinder, cinder/exception.py
	}},
	{Kind: cloud.NoCapacity, Phrases: []string{
		"(ipaddressgenerationfailure", "(externalipaddressexhausted)",
		// Nova says this of a zone whose hosts are all disabled, as it does of one that does not exist.
		"availability zone is not available", // openstack/nova, nova/compute/api.py
	}},
}

// mistakes are the errors of a create that no retry can fix.
var mistakes = []restapi.Rule{{Kind: cloud.InvalidConfig, Phrases: []string{
	"(invalidipfornetwork)", "(invalidipforsubnet)",
	"invalid key_name",                                                                   // openstack/nova, nova/api/openstack/compute/servers.py
	"invalid input for field",                                                            // openstack/nova, nova/api/validation/validators.py
	"is too small for requested image", "is smaller than", "is not supported by the api", // openstack/nova, nova/exception.py
	"volume type with name", // openstack/cinder, cinder/exception.py
}}}

// explain types an error of the SDK, and replaces its text, which quotes the whole response.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if relogin, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return explain("logging in again", relogin.ErrReauth)
	}
	if response, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		err = restapi.NewStatusError(response.Actual, response.ResponseHeader, messageOf(response.Body))
		if response.Actual == http.StatusRequestEntityTooLarge && cloud.RetryAfterOf(err) > 0 {
			// Rate-limiting middleware answers 413 where others answer 429.
			err = &cloud.Error{Kind: cloud.Throttled, RetryAfter: cloud.RetryAfterOf(err), Err: err}
		}
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// explainCreate is explain for a call that creates something while there is no server.
func explainCreate(doing string, err error) error {
	return restapi.Classify(explain(doing, err), slices.Concat(capacityRules, mistakes))
}

// messageOf reads Octavia's faultstring, or the message inside the envelope that the other services name after the error.
func messageOf(body []byte) string {
	var envelope map[string]json.RawMessage
	if json.Unmarshal(body, &envelope) != nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(envelope)) {
		var text string
		if key == "faultstring" && json.Unmarshal(envelope[key], &text) == nil {
			return text
		}
		var inner struct{ Type, Message string }
		if json.Unmarshal(envelope[key], &inner) != nil || inner.Message == "" {
			continue
		}
		if key == "NeutronError" && inner.Type != "" {
			return inner.Message + " (" + inner.Type + ")"
		}
		return inner.Message
	}
	return ""
}

// faultOf explains a server that Nova could not build. Any cause but a quota counts as a lack of capacity,
// so that the server is removed and tried again, elsewhere if the pool has other zones.
func faultOf(s servers.Server) error {
	kind := cloud.NoCapacity
	if restapi.ContainsAny(s.Fault.Message, "quota") { // openstack/nova, nova/exception.py
		kind = cloud.Quota
	}
	return cloud.Errorf(kind, "the server went to ERROR, and was removed: %.400s", cmp.Or(s.Fault.Message, "Nova gave no reason"))
}
