package cloudtest

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// many instances fill three pages.
const many = 7

func lifecycle(d *driver) {
	d.remove(d.newMachine())
	d.wantEmpty()

	m := d.running()
	d.wantInstances(m.ProviderID)
	if got := m.Observed; got.Name != m.Name || got.State != v1beta1.InstanceRunning {
		d.Fatalf("List shows %+v, want %s running", got, m.Name)
	}

	// The write that records the providerID can be lost, and Ensure then runs again.
	again := &machine{Ref: m.Ref}
	again.ProviderID = ""
	d.restart(again)
	if d.create(again).ProviderID != m.ProviderID {
		d.Fatalf("a second Ensure gave %s, and the first %s", again.ProviderID, m.ProviderID)
	}
	d.wantInstances(m.ProviderID)

	d.remove(m)
	d.wantEmpty()
	if left := d.list(); len(left) > 0 {
		d.Fatalf("List still shows %+v", left)
	}
	d.restart(m)
	d.remove(m)
}

func addresses(d *driver) {
	m := d.running()
	ips := 0
	for _, address := range m.Observed.Addresses {
		if address.Type != corev1.NodeInternalIP && address.Type != corev1.NodeExternalIP {
			continue
		}
		if ip, err := netip.ParseAddr(address.Address); err != nil || ip.IsUnspecified() {
			d.Fatalf("%q is not an address", address.Address)
		}
		ips++
	}
	if ips == 0 {
		d.Fatalf("List shows no IP address: %+v", m.Observed)
	}
	// An order that changes would cost a write of the Machine with each List call.
	for range 10 {
		if got := d.list()[0].Addresses; !slices.Equal(got, m.Observed.Addresses) {
			d.Fatalf("the addresses changed from %v to %v", m.Observed.Addresses, got)
		}
	}
}

func userData(d *driver) {
	d.needs(d.UserData != nil, "Backend.UserData")
	if got := d.UserData(d.running().ProviderID); !bytes.Equal(got, boot.UserData) {
		d.Fatalf("the guest reads %q, want %q", got, boot.UserData)
	}
}

func shape(d *driver) {
	d.list()
	got, err := d.conn.Shape(d.Context(), d.Config)
	if d.checkRedacted(err) != nil || got != d.suite.Shape || got.CPUs == 0 {
		d.Fatalf("Shape = %+v, %v; want %+v", got, err, d.suite.Shape)
	}
}

// catalogue asks nothing of a cloud without fixed sizes.
func catalogue(d *driver) {
	listing, fixed := d.conn.(cloud.Catalogue)
	if !fixed {
		return
	}
	sizes, err := listing.Sizes(d.Context())
	if d.checkRedacted(err) != nil {
		d.Fatalf("Sizes: %v", err)
	}
	for name, got := range sizes {
		own := d.Config.Summary().InstanceType
		if (own == "" || strings.EqualFold(name, own)) && got.CPUs == d.suite.Shape.CPUs && got.MemoryBytes == d.suite.Shape.MemoryBytes {
			return
		}
	}
	d.Fatalf("Sizes = %+v, which lacks the size of the config", sizes)
}

func invalidConfig(d *driver) {
	d.needs(d.BadConfig != nil, "Backend.BadConfig")
	bad := d.newMachine()
	bad.Config = d.BadConfig
	d.wantKind("Ensure", d.tryCreate(bad, nil), cloud.InvalidConfig)
	d.remove(bad)
	d.wantEmpty()

	// To Delete, this looks like an image that was removed after the instance was created.
	m := d.running()
	m.Config = d.BadConfig
	d.restart(m)
	d.remove(m)
	d.wantEmpty()
}

func createBudget(d *driver) {
	d.create(d.newMachine())
	d.faults.arm(0, reject)
	d.create(d.newMachine())
	d.wantCalls("a create", d.suite.CreateCalls)
}

func listBudget(d *driver) {
	d.createTogether(many)
	d.faults.arm(0, reject)
	if _, err := d.tryList(); err != nil {
		d.Fatalf("List: %v", err)
	}
	d.wantCalls("a List call", d.suite.ListCalls)
}

func (d *driver) wantCalls(what string, budget int) {
	d.Helper()
	calls, _ := d.faults.result()
	d.Logf("%s took %d calls", what, calls)
	if calls == 0 || calls > budget {
		d.Fatalf("%s took %d calls through the account's client, want 1 to %d", what, calls, budget)
	}
}

func paging(d *driver) {
	d.createTogether(many)
	for n := 1; ; n++ {
		d.faults.arm(n, reject)
		instances, err := d.tryList()
		if got := providerIDs(instances); err == nil && !sameSet(got, d.Instances()) {
			d.Fatalf("List returned %q and no error, but the cloud has %q", got, d.Instances())
		}
		if calls, broken := d.faults.result(); broken == "" {
			if err != nil {
				d.Fatalf("List: %v", err)
			}
			d.needs(calls > 1, "a fake that lists at most three instances to a page")
			return
		}
	}
}

// createTogether creates instances with calls that overlap, as they do in a scale-up.
func (d *driver) createTogether(count int) {
	d.Helper()
	d.list()
	var machines []*machine
	for range count {
		machines = append(machines, d.newMachine())
	}
	pending := slices.Clone(machines)
	for round := 0; len(pending) > 0; round++ {
		progress, errs := make([]cloud.Progress, len(pending)), make([]error, len(pending))
		var group sync.WaitGroup
		for i, m := range pending {
			group.Go(func() { progress[i], errs[i] = d.call(m, ensure) })
		}
		group.Wait()
		wait := time.Second
		for i, m := range pending {
			if round == maxSteps {
				d.Fatalf("Ensure is not done after %d steps: %v", round, errs[i])
			}
			if progress[i].Done {
				d.record(m, progress[i])
			} else if m.unresolved {
				wait = max(wait, d.traits.ListLag)
			}
			wait = max(wait, progress[i].RetryAfter)
		}
		pending = slices.DeleteFunc(pending, func(m *machine) bool { return m.ProviderID != "" })
		d.advance(wait)
		d.observe(pending...)
	}
	d.settle()
	var want []string
	for _, m := range machines {
		want = append(want, m.ProviderID)
	}
	d.wantInstances(want...)
}

func reboot(d *driver) {
	m := d.running()
	rebooter, ok := d.conn.(cloud.Rebooter)
	d.needs(ok && d.Reboots != nil && d.Stop != nil, "a cloud.Rebooter, Backend.Reboots and Backend.Stop")
	restart := func() {
		if err := d.checkRedacted(rebooter.Reboot(d.Context(), m.Ref)); err != nil {
			d.Fatalf("Reboot: %v", err)
		}
		d.wantState(m, v1beta1.InstanceRunning)
	}
	before := d.Reboots(m.ProviderID)
	restart()
	if got := d.Reboots(m.ProviderID) - before; got != 1 {
		d.Fatalf("the instance restarted %d times, want 1", got)
	}
	d.Stop(m.ProviderID)
	d.wantState(m, v1beta1.InstanceStopped)
	restart()

	d.Stop(m.ProviderID)
	d.wantState(m, v1beta1.InstanceStopped)
	d.remove(m)
	d.wantEmpty()
}

func (d *driver) wantState(m *machine, want v1beta1.InstanceState) {
	d.Helper()
	if d.settle(m); m.Observed == nil || m.Observed.State != want {
		d.Fatalf("List shows %+v, want it %s", m.Observed, want)
	}
}

func loadBalancers(d *driver) {
	stays, m := d.running(), d.running()
	_, ok := d.conn.(cloud.LoadBalancer)
	d.needs(ok && d.Members != nil, "a cloud.LoadBalancer and Backend.Members")
	if !d.Config.NamesLoadBalancers() {
		d.Fatalf("a worker would not join its load balancer, since the API's types do not know that this config names one")
	}
	join := func(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
		return c.(cloud.LoadBalancer).JoinLoadBalancers(ctx, ref)
	}
	leave := func(c cloud.Cloud, ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
		return c.(cloud.LoadBalancer).LeaveLoadBalancers(ctx, ref)
	}
	wantMembers := func(want ...string) {
		d.Helper()
		if got := d.Members(); !sameSet(got, want) {
			d.Fatalf("the load balancer has %q, want %q", got, want)
		}
	}
	d.must("JoinLoadBalancers", stays, join)
	for n, more := 1, true; more; n++ {
		more = d.breaking(n, loseReply, func() {
			d.must("JoinLoadBalancers", m, join)
			wantMembers(stays.ProviderID, m.ProviderID)
		})
		more = d.breaking(n, loseReply, func() {
			d.must("LeaveLoadBalancers", m, leave)
			wantMembers(stays.ProviderID)
		}) || more
	}
	d.must("LeaveLoadBalancers", m, leave)
	d.must("JoinLoadBalancers", m, join)
	d.must("JoinLoadBalancers", m, join)
	wantMembers(stays.ProviderID, m.ProviderID)
	d.remove(m)
	wantMembers(stays.ProviderID)
	d.remove(stays)
	d.wantEmpty()
}
