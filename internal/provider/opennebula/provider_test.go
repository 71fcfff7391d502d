package opennebula

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/internal/provider/opennebula/fake"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const everything = `
openNebula:
  vcpus: 4
  cpu: 1500m
  memory: 8Gi
  image: ubuntu
  datastore: ceph
  diskSize: 40Gi
  networks: [nodes, "7"]
  enableVNC: true
  templateAttributes: {SCHED_REQUIREMENTS: 'ID="1" & X</SCHED_REQUIREMENTS><RAW>\'}`

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Start: func(t *testing.T) cloudtest.Backend { return fake.New(t).Backend(t, everything).JudgedBy(xsd()) },
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, DiskBytes: 40 << 30, Architecture: "amd64"},
		CreateCalls: 8, ListCalls: 2,
		Lacks: map[string]string{"LoadBalancers": "OpenNebula has none", "ExpiredLogin": "the password goes with every call"},
	})
}

func newMachine(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	return f, providertest.NewMachine(t, New(), f.Backend(t, everything).JudgedBy(xsd()), config)
}

func TestEveryFieldReachesTheVMAsText(t *testing.T) {
	f, m := newMachine(t, everything)
	m.Create()
	providertest.WantJSON(t, f.VM(m.Ref.ProviderID).Attributes, `{
  NAME: worker-1, VCPU: "4", CPU: "1.5", MEMORY: "8192", DISK/IMAGE_ID: "2", DISK/SIZE: "40960", NIC/NETWORK_ID: "0,7",
  GRAPHICS/TYPE: VNC, GRAPHICS/RANDOM_PASSWD: "YES", CONTEXT/NETWORK: "YES", CONTEXT/SET_HOSTNAME: worker-1, REMUDA_NAMESPACE: team-a,
  SCHED_REQUIREMENTS: 'ID="1" & X</SCHED_REQUIREMENTS><RAW>\', RAW: null}`)
	if got := m.Listed().Addresses; len(got) != 2 {
		t.Errorf("got the addresses %v, want one of each adapter", got)
	}
}

func TestABadConfigNamesItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"datastore: ceph", "", `image: "ubuntu" is ambiguous`},
		{"ubuntu", "golden", `image: "golden" is persistent`},
		{"nodes", "other", `networks: nothing matches "other"`},
	} {
		_, m := newMachine(t, strings.Replace(everything, c[0], c[1], 1))
		m.WantRejection("InvalidConfig: provider.openNebula." + c[2])
	}
}

func TestAVMThatFailsToBootIsRemoved(t *testing.T) {
	f, m := newMachine(t, everything)
	f.Fault = "could not create domain"
	m.WantRejection("InstanceVanished: the cloud could not build the instance: could not create domain")
	m.WantEmpty()
}

func TestAYoungVMWaitsForTheScheduler(t *testing.T) {
	f, m := newMachine(t, everything)
	f.Age, f.Full = 0, true
	m.WantRejection("CloudError: it still asks to wait")
	m.SetFull(false)
	if m.Create(); m.Ref.ProviderID != "one://0" {
		t.Errorf("got %s, want the first VM", m.Ref.ProviderID)
	}
}

func TestQuotedUserDataIsDropped(t *testing.T) {
	f, m := newMachine(t, everything)
	f.Fault = "Error parsing:"
	if err := m.TryCreate(); err == nil || strings.Contains(err.Error(), base64.StdEncoding.EncodeToString(m.Boot.UserData)) {
		t.Errorf("got %v", err)
	}
}

func TestAdoptionTakesEitherSpellingAndKeepsAttributes(t *testing.T) {
	f, m := newMachine(t, everything)
	id := m.Plant("theirs")
	m.Ref.ProviderID = strings.Replace(id, "one", "opennebula", 1)
	progress, err := m.Cloud.(cloud.Adopter).Adopt(t.Context(), m.Ref)
	if err != nil || progress.Instance.ProviderID != id || (provider{}).NormalizeProviderID(m.Ref.ProviderID) != id || f.VM(id).Attributes["LABELS"] != "theirs" {
		t.Errorf("got %+v, %v, and the attributes %v", progress.Instance, err, f.VM(id).Attributes)
	}
}

func TestAVMOnALostHostIsUnknown(t *testing.T) {
	f, m := newMachine(t, everything)
	m.Create()
	f.VM(m.Ref.ProviderID).LCM = 16
	if got := m.Listed().State; got != v1beta1.InstanceUnknown {
		t.Errorf("got %s", got)
	}
}

func TestACreateDoesNotReadKnownVMsAgain(t *testing.T) {
	f, m := newMachine(t, everything)
	for range 250 {
		m.Plant("other")
	}
	before := f.Calls()
	if _, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: "a"}); err != nil || f.Calls()-before != 4 {
		t.Fatalf("List took %d calls, want 4: %v", f.Calls()-before, err)
	}
	if m.Create(); f.Extended != 250 {
		t.Errorf("%d VMs were read in full, want each of 250 once", f.Extended)
	}
}

func TestSpansCoverWhatIsWanted(t *testing.T) {
	var ids []int
	for id := range 400 {
		ids = append(ids, id*2)
	}
	got := spans(ids, func(id int) bool { return slices.Contains([]int{2, 200, 202, 798}, id) })
	if want := []span{{2, 200}, {202, 202}, {798, 798}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
