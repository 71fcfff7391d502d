package vultr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/vultr/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	balanced = "plan: vc2-4c-8gb, loadBalancerIDs: [" + fake.BalancerID + "]"
	physical = "plan: vbm-4c-32gb, physicalMachine: true"
)

func start(t *testing.T, fields string) (*fake.Fake, cloudtest.Backend) {
	f, config := fake.Start(), "vultr: {region: fra, "+fields
	return f, f.Backend(t, config+`, image: "2284"}`, strings.Replace(config, "plan: ", "plan: no-", 1)+`, image: "2284"}`)
}

func newMachine(t *testing.T, fields string) (*fake.Fake, *providertest.Machine) {
	f, backend := start(t, balanced)
	return f, providertest.NewMachine(t, New(), backend, "vultr: {region: fra, "+fields+"}")
}

func conform(t *testing.T, fields string, suite cloudtest.Suite) {
	suite.Provider, suite.ListCalls = New(), 4
	suite.Start = func(t *testing.T) cloudtest.Backend {
		_, backend := start(t, fields)
		return backend
	}
	cloudtest.Run(t, suite)
}

func TestConformance(t *testing.T) {
	conform(t, balanced, cloudtest.Suite{
		Lacks: providertest.StaticToken, CreateCalls: 6, Shape: cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, DiskBytes: 160e9, Architecture: "amd64", Price: 0.0625},
	})
}

func TestConformanceOfBareMetal(t *testing.T) {
	conform(t, physical, cloudtest.Suite{
		Lacks:       map[string]string{"ExpiredLogin": providertest.StaticToken["ExpiredLogin"], "LoadBalancers": "load balancers take only instances", "Catalogue": "it lists only the virtual plans"},
		CreateCalls: 8, Shape: cloud.Shape{CPUs: 8, MemoryBytes: 32 << 30, DiskBytes: 240e9, Architecture: "amd64"},
	})
}

func TestEveryFieldReachesTheCloud(t *testing.T) {
	const (
		fields = ", sshKeyIDs: [admin], enableIPv6: true, reservedIPv4: reserved, tags: [blue]"
		sent   = `, label: worker-1, hostname: worker-1, region: fra, sshkey_id: [admin], enable_ipv6: true, reserved_ipv4: reserved, activation_email: false,
  tags: [blue, "remuda-installation:installation", "remuda-key:key0123456789abcdefg", "remuda-machine:worker-1", "remuda-namespace:team-a"]}`
	)
	for given, want := range map[string]string{
		`plan: vc2-1c-1gb, image: "2284", enableVPC: true, firewallGroupID: nodes`: "{plan: vc2-1c-1gb, os_id: 2284, enable_vpc: true, firewall_group_id: nodes",
		"plan: vc2-1c-1gb, image: docker, vpcIDs: [private]":                       "{image_id: docker, os_id: null, attach_vpc: [private], enable_vpc: null",
		physical + ", image: " + fake.SnapshotID:                                   "{plan: vbm-4c-32gb, snapshot_id: " + fake.SnapshotID,
	} {
		f, m := newMachine(t, given+fields)
		m.Create()
		f.Do(func() { providertest.WantJSON(t, f.Server(m.Ref.ProviderID).Request, want+sent) })
	}
}

func TestAListCallShowsVPCAddresses(t *testing.T) {
	f, m := newMachine(t, `plan: vc2-1c-1gb, image: "2284", vpcIDs: [private], enableIPv6: true`)
	m.Create()
	instance := m.Listed()
	f.Do(func() {
		s := f.Server(m.Ref.ProviderID)
		providertest.WantJSON(t, instance, fmt.Sprintf(`{Type: vc2-1c-1gb, Region: fra, Addresses: [{type: InternalIP, address: %s}, {address: %s}, {address: "%s"}]}`,
			s.Address("10.1.96."), s.Address("203.0.113."), s.Address("2001:db8::")))
	})
}

func TestTheLastMemberLeavesALoadBalancer(t *testing.T) {
	_, m := newMachine(t, balanced+`, image: "2284"`)
	m.Create()
	for _, want := range []int{1, 0} {
		if err := m.Balance(want == 1); err != nil || len(m.Members()) != want {
			t.Fatalf("the members are %q, want %d: %v", m.Members(), want, err)
		}
	}
}

func TestABareMetalServerIsAdopted(t *testing.T) {
	f, m := newMachine(t, physical)
	id := m.Plant("old")
	f.Do(func() { f.Server(id).Request.Plan = "vbm-4c-32gb" })
	m.Adopt(id)
	m.Listed()
	m.Delete()
	m.WantEmpty()
}

func TestGPUsAreCountedInWholeCards(t *testing.T) {
	for plan, want := range map[string]int64{"vc2-1c-1gb": 0, "vcg-a16-2c-8g-2vram": 1, "vcg-a16-12c-128g-32vram": 2} {
		_, m := newMachine(t, "plan: "+plan)
		if shape, err := m.Cloud.Shape(t.Context(), m.Ref.Config); err != nil || shape.GPUs != want {
			t.Errorf("%s: Shape = %+v, %v; want %d GPUs", plan, shape, err, want)
		}
	}
}
