package cli

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestARecordGoesByItsMachineNodePoolAndProviderID(t *testing.T) {
	record := &v1beta1.MachineRecordSpec{Machine: "web-1", Node: "ip-1", Pool: "MachineDeployment/web", ProviderID: "aws:///a/i-1"}
	for name, want := range map[string]bool{
		"": true, "web-1": true, "ip-1": true, "web": true, "aws:///a/i-1": true, "machine/web-1": true, "node/ip-1": true, "md/web": true,
		"we": false, "machine/web": false, "node/web-1": false, "machineset/web": false, "aws:///a/i-2": false,
	} {
		if goesBy(record, name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}
