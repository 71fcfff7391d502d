package linode

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/linode/linodego"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/linode/fake"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	ubuntu   = "image: linode/ubuntu24.04"
	plain    = "region: de-fra-2, type: g6-standard-4, " + ubuntu
	balanced = "region: de-fra-2, type: g1-gpu-rtx6000-2, privateIP: true, nodeBalancers: [{id: 7, configID: 8, port: 6443}], "
)

func start(t *testing.T) (*fake.Fake, cloudtest.Backend) {
	f := fake.Start()
	backend := f.Backend(t, "linode: {"+balanced+ubuntu+"}", "linode: {"+balanced+"image: private/404}")
	return f, backend.JudgedBy(recordings())
}

func newMachine(t *testing.T, fields string) (*fake.Fake, *providertest.Machine) {
	f, backend := start(t)
	return f, providertest.NewMachine(t, New(), backend, "linode: {"+fields+"}")
}

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Lacks: providertest.StaticToken, CreateCalls: 6, ListCalls: 4,
		Shape: cloud.Shape{CPUs: 16, MemoryBytes: 64 << 30, DiskBytes: 1280 << 30, GPUs: 2, GPUResource: "nvidia.com/gpu", Architecture: "amd64", Price: 3.5},
		Start: func(t *testing.T) cloudtest.Backend {
			_, backend := start(t)
			return backend
		},
	})
}

func TestEveryFieldReachesTheCloud(t *testing.T) {
	f, m := newMachine(t, plain+`, authorizedKeys: [ssh-ed25519 AAAA], privateIP: true, firewallID: 3, placementGroupID: 4, diskEncryption: false, backups: true,
  interfaces: [{purpose: VPC, subnetID: 5, publicNAT: true}, {purpose: VLAN, label: storage, ipamAddress: 10.9.0.1/24}, {purpose: Public}], tags: [blue]`)
	m.Create()
	instance := m.Listed()
	f.Do(func() {
		s := f.Server(m.Ref.ProviderID)
		providertest.WantJSON(t, s.Request, `{label: worker-1, region: de-fra-2, type: g6-standard-4, image: linode/ubuntu24.04, authorized_keys: [ssh-ed25519 AAAA],
  private_ip: true, firewall_id: 3, placement_group: {id: 4}, disk_encryption: disabled, backups_enabled: true, swap_size: 0,
  interfaces: [{purpose: vpc, subnet_id: 5, ipv4: {nat_1_1: any}}, {purpose: vlan, label: storage, ipam_address: 10.9.0.1/24}, {purpose: public}],
  tags: [blue, "remuda-install:installation", "remuda-key:key0123456789abcdefg", "remuda-machine:worker-1", "remuda-namespace:team-a"]}`)
		providertest.WantJSON(t, instance, fmt.Sprintf(`{Type: g6-standard-4, Region: de-fra-2,
  Addresses: [{address: %s}, {type: InternalIP, address: %s}, {type: ExternalIP, address: %s}, {address: "%s"}]}`,
			s.Address("10.0.0."), s.Address("192.168.130."), s.Address("203.0.113."), s.Address("2001:db8::")))
	})
}

func TestAFirewallAloneWorksOnAnAccountWithTheNewerInterfaces(t *testing.T) {
	f, m := newMachine(t, plain+", firewallID: 3")
	m.Create()
	f.Do(func() {
		providertest.WantJSON(t, f.Server(m.Ref.ProviderID).Request, `{firewall_id: 3, interface_generation: legacy_config}`)
	})
}

func TestTheLongestNamesAndKeysSurvive(t *testing.T) {
	_, m := newMachine(t, plain)
	m.Ref.Installation, m.Ref.Key, m.Ref.Machine = strings.Repeat("i", 32), strings.Repeat("k", 32), strings.Repeat("m", 253)
	m.Ref.Name = "a--b---c----" + strings.Repeat("d", 51)
	m.Create()
	if got := m.Listed(); got.Name != m.Ref.Name || got.Key != m.Ref.Key {
		t.Errorf("List shows %+v", got)
	}
}

func TestAMachineThatCouldNeverJoinIsNotCreated(t *testing.T) {
	for fields, want := range map[string]string{
		"region: us-old, type: g6-standard-4, " + ubuntu:          "the region us-old has no Metadata service",
		"region: mars, type: g6-standard-4, " + ubuntu:            "there is no region mars",
		"region: de-fra-2, type: g6-standard-4, image: private/1": "the image private/1 is not marked as having cloud-init",
		"region: de-fra-2, type: g9, " + ubuntu:                   "creating the Linode: 400 Bad Request: [type] A valid plan type",
	} {
		_, m := newMachine(t, fields)
		m.WantRejection("InvalidConfig: " + want)
		m.WantEmpty()
	}
	_, m := newMachine(t, plain)
	m.Boot.Format = cloud.Ignition
	m.WantRejection("InvalidConfig: Linode's images read only cloud-init")
}

func TestAnEntryThatWasThereLeavesWithItsInstance(t *testing.T) {
	f, m := newMachine(t, balanced+ubuntu)
	m.Create()
	f.Do(func() {
		f.Nodes.Add("90", &linodego.NodeBalancerNode{ID: 90, Label: "by-hand", Address: f.Server(m.Ref.ProviderID).Address("192.168.130.") + ":6443"})
	})
	if err := m.Balance(true); err != nil || len(m.Members()) != 1 {
		t.Fatalf("the members are %q: %v", m.Members(), err)
	}
	m.Destroy(m.Ref.ProviderID)
	if m.Delete(); len(m.Members()) > 0 {
		t.Errorf("the NodeBalancer still sends traffic to %q", m.Members())
	}
}

func TestTheEnvironmentDoesNotRedirectTheToken(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the SDK followed LINODE_URL") }))
	defer elsewhere.Close()
	t.Setenv("LINODE_URL", elsewhere.URL)
	t.Setenv("LINODE_API_VERSION", "v9")
	_, m := newMachine(t, plain)
	m.Create()
}

func TestAPageThatIsNotTheAPIsIsNoEmptyListCall(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>Please log in</html>") }))
	defer proxy.Close()
	_, backend := start(t)
	backend.Account.Endpoint, backend.Judge = proxy.URL, nil
	m := providertest.NewMachine(t, New(), backend, "linode: {"+plain+"}")
	if _, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: "any"}); err == nil || !strings.Contains(err.Error(), "not JSON") {
		t.Errorf("List returned %v", err)
	}
}
