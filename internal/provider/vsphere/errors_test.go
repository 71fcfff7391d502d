package vsphere

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestAFaultOfDRSIsALackOfCapacityIfAHostIsFull(t *testing.T) {
	for want, second := range map[cloud.Kind]types.BaseMethodFault{cloud.NoCapacity: &types.InsufficientMemoryResourcesFault{}, cloud.Transient: &types.InvalidState{}} {
		drs := &types.GenericDrsFault{HostFaults: []types.LocalizedMethodFault{{Fault: &types.HostNotConnected{}}, {Fault: second}}}
		if got := cloud.KindOf(classify(soap.WrapVimFault(drs))); got != want {
			t.Errorf("with %T: got %s, want %s", second, got, want)
		}
	}
}

func TestARejectionByTheRESTAPIGivesItsReason(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"type": "com.vmware.vapi.std.errors.unauthorized", "value": {"messages": [{"default_message": "needs InventoryService.Tagging.AttachTag"}]}}`, http.StatusForbidden)
	}))
	defer server.Close()
	response, err := (&http.Client{Transport: statusErrors{server.Client().Transport}}).Get(server.URL)
	if err == nil {
		check(t, response.Body.Close())
	}
	wantKind(t, err, cloud.Unauthorized, "Tagging.AttachTag")
}
