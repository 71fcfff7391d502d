package hetzner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/hetzner/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	plain      = "serverType: cx33, image: ubuntu-24.04"
	everything = `hetzner: {serverType: cax21, location: fsn1, networks: [private], firewalls: ["12"], placementGroupPrefix: workers,
  loadBalancers: [{name: api, usePrivateIP: true}], labels: {example.com/team: a}, `
)

func start(t *testing.T) (*fake.Fake, cloudtest.Backend) {
	f := fake.Start()
	backend := f.Backend(t, everything+"image: ubuntu-24.04}", everything+"image: missing}")
	return f, backend.JudgedBy(openAPI())
}

func newMachine(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f, backend := start(t)
	return f, providertest.NewMachine(t, New(), backend, config)
}

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Lacks: providertest.StaticToken, CreateCalls: 9, ListCalls: 3,
		Shape: cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, DiskBytes: 80e9, Architecture: "arm64", Price: 0.0104},
		Start: func(t *testing.T) cloudtest.Backend {
			_, backend := start(t)
			return backend
		},
	})
}

func TestEveryFieldReachesTheCloud(t *testing.T) {
	f, m := newMachine(t, everything+`image: "14", sshKeys: [admin], assignPublicIPv4: false}`)
	m.Ref.Machine = strings.Repeat("long.name-", 20)
	m.Create()
	if err := m.Balance(true); err != nil {
		t.Fatal(err)
	}
	instance := m.Listed()
	f.Do(func() {
		s := f.Server(m.Ref.ProviderID)
		providertest.WantJSON(t, s.Request, `{name: worker-1, server_type: cax21, location: fsn1, image: 14, networks: [11], firewalls: [{firewall: 12}],
  ssh_keys: [13], public_net: {enable_ipv4: false, enable_ipv6: true}, labels: {example.com/team: a, remuda-namespace: team-a}}`)
		if s.Request.PlacementGroup == 0 || !f.PrivateTargets[s.ID] {
			t.Errorf("the placement group is %d, and the private targets are %v", s.Request.PlacementGroup, f.PrivateTargets)
		}
		providertest.WantJSON(t, instance, fmt.Sprintf(`{Type: cax21, Region: fsn1, Addresses: [{type: InternalIP, address: %s}, {type: ExternalIP, address: "2001:db8:%d::1"}]}`,
			s.Address("10.0.0."), s.Number))
	})
}

func TestAPoolOfTwoHundredAtRestUsesUnderATenthOfTheAllowance(t *testing.T) {
	const machines, allowance = 200, 3600
	f, m := newMachine(t, "hetzner: {"+plain+"}")
	f.Do(func() {
		f.MaxPageSize = 50
		for i := range machines {
			f.Add(fake.Server{Power: fakecloud.On, Tags: []string{"remuda-installation=" + m.Ref.Installation, fmt.Sprint("remuda-key=key", i)}})
		}
	})
	traits := New().Traits()
	for range time.Hour / traits.ListInterval {
		f.Advance(traits.ListInterval)
		if listed, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation}); err != nil || len(listed) != machines {
			t.Fatalf("List shows %d machines: %v", len(listed), err)
		}
	}
	if calls := f.Calls(); calls >= allowance/10 {
		t.Errorf("an hour at rest took %d calls", calls)
	}
	if busiest := traits.Burst + 60*traits.RequestsPerMinute; busiest > allowance*2/3 {
		t.Errorf("the limiter allows %d calls in an hour, which leaves too few for the CSI driver", busiest)
	}
}

func TestServersShareGroupsOfTenAndOneKeyThatNobodyHas(t *testing.T) {
	f, m := newMachine(t, "hetzner: {"+plain+", placementGroupPrefix: workers}")
	var refs []cloud.Ref
	for i := range 11 {
		m.Ref.Key, m.Ref.Name, m.Ref.ProviderID = fmt.Sprint("key", i), fmt.Sprint("worker-", i), ""
		m.Create()
		refs = append(refs, m.Ref)
	}
	f.Do(func() {
		if f.RootPasswordsMailed > 0 || len(f.Keys) != 2 {
			t.Errorf("%d root passwords were mailed, and the keys are %+v", f.RootPasswordsMailed, f.Keys)
		}
	})
	for i := len(refs) - 1; i >= 0; i-- {
		if groups := f.SideResources(); len(groups) != 1+i/10 {
			t.Fatalf("%d servers have the groups %q", i+1, groups)
		}
		m.Ref = refs[i]
		m.Delete()
	}
	m.WantEmpty()
}

func TestAGroupThatStillListsDeletedServersIsNotLeftBehind(t *testing.T) {
	for _, refuses := range []bool{false, true} {
		f, m := newMachine(t, "hetzner: {"+plain+", placementGroupPrefix: workers}")
		f.Do(func() { f.StaleGroups, f.StaleGroupsInUse = true, refuses })
		m.Create()
		last := m.Ref
		m.Ref.Key, m.Ref.Name, m.Ref.ProviderID = "other", "worker-2", ""
		m.Create()
		m.Delete()
		if groups := f.SideResources(); len(groups) != 1 {
			t.Fatalf("one server has the groups %q", groups)
		}
		m.Ref = last
		if refuses {
			_, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return m.Cloud.Delete(t.Context(), ref) })
			if err == nil || cloud.KindOf(err) != cloud.Transient || !strings.Contains(err.Error(), "deleting the placement group workers-") {
				t.Fatalf("got %v, want the deletion to wait for the group", err)
			}
			f.Do(func() { f.StaleGroups = false })
		}
		m.Delete()
		m.WantEmpty()
	}
}

func TestABuildThatFailsLateIsNoCapacity(t *testing.T) {
	f, m := newMachine(t, "hetzner: {"+plain+"}")
	f.Do(func() { f.FailBuilds = true })
	m.WantRejection("NoCapacity: Hetzner could not build the server: action_failed")
	f.Do(func() { f.FailBuilds = false })
	m.Create()
}

func TestRejectionsNameTheirCause(t *testing.T) {
	for config, want := range map[string]string{
		plain + ", networks: [lost]":            "InvalidConfig: the project has no network lost",
		plain + `, firewalls: ["99"]`:           "InvalidConfig: the project has no firewall 99",
		plain + ", sshKeys: [admin, lost]":      "InvalidConfig: the project has no SSH key lost",
		"serverType: cx99, image: ubuntu-24.04": "InvalidConfig: creating the server: 422 Unprocessable Entity: invalid_input: invalid input in field 'server_type'; server_type: unknown server type",
	} {
		_, m := newMachine(t, "hetzner: {"+config+"}")
		m.WantRejection(want)
	}
	_, m := newMachine(t, "hetzner: {"+plain+"}")
	m.Plant(m.Ref.Name)
	m.WantRejection("InvalidConfig: the name worker-1 is taken by hcloud://")
}

func TestALoadBalancerThatIsGoneCannotBeJoinedButCanBeLeft(t *testing.T) {
	_, m := newMachine(t, "hetzner: {"+plain+", loadBalancers: [{name: lost}]}")
	m.Create()
	providertest.WantKind(t, m.Balance(true), cloud.InvalidConfig)
	if err := m.Balance(false); err != nil {
		t.Error(err)
	}
}

func TestAdoptionKeepsOtherLabels(t *testing.T) {
	f, m := newMachine(t, "hetzner: {"+plain+"}")
	id := m.Plant("old")
	f.Do(func() { f.Server(id).Tags = []string{"machine-uid=1234"} })
	m.Adopt(id)
	if m.Listed(); fakecloud.Read(f.Cloud, func() int { return f.Carriers("machine-uid=1234") }) != 1 {
		t.Error("the server lost its label")
	}
}
