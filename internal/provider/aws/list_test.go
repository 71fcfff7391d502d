package aws

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// The cloud-controller-manager lists every private address of every interface.
func TestSecondaryAddressesFollowThePrimaryOne(t *testing.T) {
	primary := new("10.0.0.9")
	got := addresses(types.Instance{PrivateIpAddress: primary, NetworkInterfaces: []types.InstanceNetworkInterface{{
		PrivateIpAddress:   primary,
		PrivateIpAddresses: []types.InstancePrivateIpAddress{{PrivateIpAddress: new("10.0.0.7")}, {PrivateIpAddress: primary}, {PrivateIpAddress: new("10.0.0.3")}},
	}}})
	if want := "[{InternalIP 10.0.0.9} {InternalIP 10.0.0.3} {InternalIP 10.0.0.7}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
