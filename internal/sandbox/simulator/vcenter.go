package simulator

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
)

// VCenter is the side door of the vCenter simulator.
type VCenter struct{ Client }

// Login is how to reach the simulator as a vCenter.
type Login struct{ URL, CABundle, Username, Password string }

// Report is the simulator's own record. It is the output of `remuda-sandbox cloud`.
type Report struct {
	Instances []ReportedVM   `json:"instances"`
	Calls     map[string]int `json:"calls"`
}

// ReportedVM is a VM that is not a template.
type ReportedVM struct {
	Name       string `json:"name"`
	PowerState string `json:"powerState"`
}

// Login returns the endpoint and its credential.
func (v VCenter) Login(ctx context.Context) (Login, error) {
	return call[Login](ctx, v.Client, "login", none{})
}

// Report returns the VMs, and the count of calls since the simulator started.
func (v VCenter) Report(ctx context.Context) (Report, error) {
	return call[Report](ctx, v.Client, "report", none{})
}

// VMs returns the VMs with their settings.
func (v VCenter) VMs(ctx context.Context) ([]vcsim.VM, error) {
	return call[[]vcsim.VM](ctx, v.Client, "vms", none{})
}

// Create creates a VM as some other tool would.
func (v VCenter) Create(ctx context.Context, vm vcsim.VM) error {
	_, err := call[none](ctx, v.Client, "create", vm)
	return err
}

// PowerOff cuts a VM's power.
func (v VCenter) PowerOff(ctx context.Context, name string) error {
	_, err := call[none](ctx, v.Client, "powerOff", name)
	return err
}

// Destroy removes a VM.
func (v VCenter) Destroy(ctx context.Context, name string) error {
	_, err := call[none](ctx, v.Client, "destroy", name)
	return err
}

// ServeVCenter runs the vCenter simulator, with its side door on an address of its own, until the context ends.
func ServeVCenter(ctx context.Context, sideDoor string, options vcsim.Options) error {
	server, err := vcsim.Start(ctx, options)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	handle(mux, "login", func(context.Context, none) (Login, error) {
		return Login{URL: server.URL, CABundle: server.CABundle, Username: server.Username, Password: server.Password}, nil
	})
	handle(mux, "report", func(context.Context, none) (Report, error) {
		report := Report{Instances: []ReportedVM{}, Calls: server.Calls()}
		for _, vm := range server.VMs() {
			report.Instances = append(report.Instances, ReportedVM{Name: vm.Name, PowerState: string(vm.PowerState)})
		}
		return report, nil
	})
	handle(mux, "vms", func(context.Context, none) ([]vcsim.VM, error) { return server.VMs(), nil })
	handle(mux, "create", func(ctx context.Context, vm vcsim.VM) (none, error) { return none{}, server.Create(ctx, vm) })
	handle(mux, "powerOff", func(ctx context.Context, name string) (none, error) { return none{}, server.PowerOff(ctx, name) })
	handle(mux, "destroy", func(ctx context.Context, name string) (none, error) { return none{}, server.Destroy(ctx, name) })
	handle(mux, "poweredOn", (&vmGuests{server: server}).poweredOn)
	handle(mux, "userData", func(_ context.Context, instance guest.Instance) ([]byte, error) {
		for _, vm := range server.VMs() {
			if vm.UUID == instance.ID {
				return vm.UserData()
			}
		}
		return nil, fmt.Errorf("there is no VM with the UUID %s", instance.ID)
	})
	return errors.Join(serve(ctx, sideDoor, mux), server.Close())
}

// vmGuests also plays the DHCP server and the guest tools, without which a VM shows no address.
type vmGuests struct {
	server *vcsim.Server
	mu     sync.Mutex
}

// firstAddress begins a range that is reserved for benchmarks, and is routed nowhere.
var firstAddress = netip.MustParseAddr("198.18.0.10")

// staticAddresses returns those that cloud-init would configure.
func staticAddresses(vm vcsim.VM) (addresses []string) {
	var metadata struct {
		Network struct {
			Ethernets map[string]struct{ Addresses []netip.Prefix }
		}
	}
	// A guest whose metadata is missing or garbled falls back to DHCP.
	_ = json.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(vm.ExtraConfig["guestinfo.metadata"]))).Decode(&metadata)
	for _, name := range slices.Sorted(maps.Keys(metadata.Network.Ethernets)) {
		for _, prefix := range metadata.Network.Ethernets[name].Addresses {
			addresses = append(addresses, prefix.Addr().String())
		}
	}
	return addresses
}

func (g *vmGuests) poweredOn(context.Context, none) ([]guest.Instance, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	vms, leased := g.server.VMs(), map[string]bool{}
	for _, vm := range vms {
		for _, address := range vm.Addresses {
			leased[address] = true
		}
	}
	var on []guest.Instance
	next := firstAddress
	for _, vm := range vms {
		if !vm.PoweredOn() {
			continue
		}
		if len(vm.Addresses) == 0 {
			if vm.Addresses = staticAddresses(vm); len(vm.Addresses) == 0 {
				for leased[next.String()] {
					next = next.Next()
				}
				vm.Addresses, leased[next.String()] = []string{next.String()}, true
			}
			if g.server.SetAddresses(vm.Name, vm.Addresses...) != nil {
				continue // it has just been destroyed
			}
		}
		on = append(on, guest.Instance{
			ID: vm.UUID, Name: vm.Name, BootID: strconv.FormatInt(vm.BootTime, 10), Address: vm.Addresses[0],
			Capacity: capacity(int64(vm.CPUs), int64(vm.MemoryMiB)<<20),
		})
	}
	return on, nil
}
