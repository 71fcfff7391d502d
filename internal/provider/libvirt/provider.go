// Package libvirt creates machines on hypervisors that run libvirt and QEMU.
//
// A domain is defined before its volumes are created, and undefined after they are deleted, so whatever a
// crash leaves shows in a List call. Volumes have no metadata, and carry the installation and key in their names.
package libvirt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

type provider struct{}

// New returns the provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		// A domain's UUID follows from the key. The lag is for a definition that the daemon is still working on.
		IdempotentCreate: true, ListLag: 10 * time.Second,
		RequestsPerMinute: 6000, Burst: 500, MaxCreatesInFlight: 10,
		ListInterval: 15 * time.Second, BusyListInterval: 3 * time.Second,
	}
}

// Connect checks the settings. Each hypervisor is dialled when it is first needed.
func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	if account.Endpoint == "" {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the account needs an endpoint, such as qemu+tls://kvm.example.com/system")
	}
	endpoints := map[string]string{"": account.Endpoint}
	maps.Copy(endpoints, account.ServiceEndpoints)
	c := &connection{}
	for _, name := range slices.Sorted(maps.Keys(endpoints)) {
		h := &hypervisor{name: name}
		target, err := newTarget(account, endpoints[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", h, err)
		}
		h.session = target.Driver == "qemu:///session"
		h.client, h.guests = newClient(h.String(), target, account.Meter), newClient(h.String(), target, account.Meter)
		c.hypervisors = append(c.hypervisors, h)
	}
	return c, nil
}

type connection struct {
	// hypervisors start with the one at the account's endpoint.
	hypervisors []*hypervisor
}

// hypervisor is one libvirt daemon of an account.
type hypervisor struct {
	// name is empty for the one at the account's endpoint.
	name string
	// session is true if the daemon is a user's own, and not the system's.
	session bool
	client  *client
	// guests carries the calls that a guest has to answer. The daemon serves only five calls of a connection
	// at once, so on client a few hung guests would stop all work.
	guests *client

	// creating is locked from the check for capacity to the start of the domain that takes it.
	creating sync.Mutex
	// reading is locked while logPool exists.
	reading sync.Mutex
	// probing is locked while guests are asked for their addresses.
	probing sync.Mutex
	// probePanic waits for the next List call to report it.
	probePanic atomic.Pointer[error]
	cache      cache
}

func (h *hypervisor) String() string {
	if h.name == "" {
		return "the hypervisor at the account's endpoint"
	}
	return "the hypervisor " + h.name
}

func (c *connection) named(name string) (*hypervisor, error) {
	if i := slices.IndexFunc(c.hypervisors, func(h *hypervisor) bool { return h.name == name }); i >= 0 {
		return c.hypervisors[i], nil
	}
	return nil, cloud.Errorf(cloud.InvalidConfig, "the account's serviceEndpoints have no hypervisor %q", name)
}

// locate returns where a Ref's domain is. After a migration that is not where its config says.
func (c *connection) locate(ref cloud.Ref) (*hypervisor, error) {
	if ref.Observed != nil {
		_, name, _ := strings.Cut(ref.Observed.ID, "@")
		return c.named(name)
	}
	return c.named(ref.Config.Libvirt.Host)
}

func (c *connection) Close(context.Context) error {
	for _, h := range c.hypervisors {
		h.client.close()
		h.guests.close()
	}
	return nil
}
