package simulator

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
	"github.com/remuda-io/remuda/test/testenv"
)

// serving runs a simulator until the test ends, and returns its side door once that answers.
func serving(t *testing.T, serve func(ctx context.Context, address string) error) Client {
	client, ended := Client(fmt.Sprint("127.0.0.1:", testenv.FreePort(t))), make(chan error, 1)
	go func() { ended <- serve(t.Context(), string(client)) }()
	for {
		if _, err := client.PoweredOn(t.Context()); err == nil {
			t.Cleanup(func() { fc.WantError(t, <-ended, "") })
			return client
		}
		select {
		case err := <-ended:
			t.Fatalf("the simulator has ended: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestASimulatedInstanceHasAGuestWhileItRuns(t *testing.T) {
	dir := t.TempDir()
	client := serving(t, func(ctx context.Context, address string) error { return ServeSimulated(ctx, address, dir) })
	control := simulated.NewControl("http://"+string(client), "lab")
	planted, err := control.Plant(t.Context(), simulated.Instance{Name: "worker", Size: "gpu"}, []byte("its user data"))
	fc.WantError(t, err, "")
	for state, runs := range map[v1beta1.InstanceState]bool{v1beta1.InstanceRunning: true, v1beta1.InstanceUnknown: true, v1beta1.InstanceStopped: false} {
		fc.WantError(t, control.SetState(t.Context(), planted.ID, state), "")
		on, err := client.PoweredOn(t.Context())
		if fc.WantError(t, err, ""); (len(on) == 1) != runs {
			t.Fatalf("in the state %s, the simulated kubelets are %+v", state, on)
		}
		for _, instance := range on {
			userData, err := client.UserData(t.Context(), instance)
			gpus := instance.Capacity["nvidia.com/gpu"]
			if size := fmt.Sprint(instance.Capacity.Cpu(), instance.Capacity.Memory(), &gpus); err != nil || string(userData) != "its user data" || size != "8 32Gi 1" {
				t.Errorf("the simulated kubelet has the size %s, and the user data %q, %v", size, userData, err)
			}
		}
	}
}

func TestEachVMKeepsAnAddressOfItsOwn(t *testing.T) {
	options := vcsim.Options{Dir: t.TempDir()}
	vCenter := VCenter{serving(t, func(ctx context.Context, address string) error { return ServeVCenter(ctx, address, options) })}
	metadata := base64.StdEncoding.EncodeToString([]byte(`{"network": {"ethernets": {"id1": {"addresses": ["192.0.2.9/24"]}, "id0": {"addresses": ["192.0.2.5/24"]}}}}`))
	addresses := map[string]string{}
	for _, vm := range []vcsim.VM{{Name: "first"}, {Name: "static", ExtraConfig: map[string]string{"guestinfo.metadata": metadata}}, {Name: "second"}} {
		vm.PowerState, vm.CPUs, vm.MemoryMiB = "poweredOn", 2, 4096
		fc.WantError(t, vCenter.Create(t.Context(), vm), "")
		on, err := vCenter.PoweredOn(t.Context())
		fc.WantError(t, err, "")
		for _, instance := range on {
			addresses[instance.Name] = instance.Address
		}
	}
	if want := map[string]string{"first": "198.18.0.10", "static": "192.0.2.5", "second": "198.18.0.11"}; !maps.Equal(addresses, want) {
		t.Errorf("the addresses are %v, want %v", addresses, want)
	}

	fc.WantError(t, errors.Join(vCenter.PowerOff(t.Context(), "first"), vCenter.Destroy(t.Context(), "static")), "")
	on, err := vCenter.PoweredOn(t.Context())
	fc.WantError(t, err, "")
	report, err := vCenter.Report(t.Context())
	if fc.WantError(t, err, ""); len(on) != 1 || len(report.Instances) != 2 || len(report.Calls) > 0 {
		t.Errorf("the simulated kubelets are %+v, and the report, which counts no call by the side door, is %+v", on, report)
	}
	_, err = vCenter.UserData(t.Context(), guest.Instance{ID: "gone"})
	fc.WantError(t, err, "there is no VM with the UUID gone")
}
