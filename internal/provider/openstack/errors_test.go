package openstack

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// The body is that of openstack/neutron, neutron/api/api_common.py.
func TestNeutronsErrorsAreTypedByTheirCodeInAnyLanguage(t *testing.T) {
	for code, want := range map[string]cloud.Kind{
		"OverQuota":                            cloud.Quota,
		"IpAddressGenerationFailure":           cloud.NoCapacity,
		"IpAddressGenerationFailureAllSubnets": cloud.NoCapacity,
		"ExternalIpAddressExhausted":           cloud.NoCapacity,
		"InvalidIpForNetwork":                  cloud.InvalidConfig,
		"InvalidIpForSubnet":                   cloud.InvalidConfig,
		"PortInUse":                            cloud.Transient,
	} {
		body := fmt.Appendf(nil, `{"NeutronError": {"type": %q, "message": "Das geht nicht.", "detail": ""}}`, code)
		err := explainCreate("creating a port", gophercloud.ErrUnexpectedResponseCode{Actual: http.StatusConflict, Body: body})
		if cloud.KindOf(err) != want {
			t.Errorf("%v is %s, want %s", err, cloud.KindOf(err), want)
		}
	}
}
