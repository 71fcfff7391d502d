package clouddirector

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/clouddirector/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/fakecloud"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	least = `
cloudDirector:
  vdc: east
  vApp: "` + fake.VAppName + `"
  catalog: images
  template: ubuntu
  networks: [{name: nodes}, {name: storage, ipAllocationMode: Pool}]`
	everything = least + `
  cpus: 8
  coresPerSocket: 4
  memory: 16Gi
  sizingPolicy: large
  placementPolicy: rack
  diskSize: 40Gi
  diskBusType: Paravirtual
  diskIOPS: 500
  storageProfile: gold
  metadata: {team: "<a&b>"}`
)

func conformance(t *testing.T, bareRecords bool, createCalls, listCalls int) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Start: func(t *testing.T) cloudtest.Backend {
			f := fake.New(t)
			f.BareRecords = bareRecords
			return f.Backend(t, everything)
		},
		Shape:       cloud.Shape{CPUs: 8, MemoryBytes: 16 << 30, DiskBytes: 40 << 30, Architecture: "amd64"},
		CreateCalls: createCalls, ListCalls: listCalls,
		Lacks: map[string]string{"LoadBalancers": "the config names none"},
	})
}

func TestConformance(t *testing.T) { conformance(t, false, 36, 3) }

func TestConformanceWhereRecordsHaveNoDescription(t *testing.T) { conformance(t, true, 42, 4) }

func TestWhereRecordsHaveNoDescriptionAListingAtRestReadsOneVM(t *testing.T) {
	const foreign = 5
	f, m := newMachine(t, least)
	f.BareRecords = true
	m.Create()
	for i := range foreign {
		m.Plant(fmt.Sprint("theirs-", i))
	}
	m.Advance(time.Minute)
	// A new connection knows no VM.
	m.Cloud = providertest.NewMachine(t, New(), m.Backend, least).Cloud
	list := func() (instances, calls int) {
		before := f.Calls()
		listed, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation})
		if err != nil {
			t.Fatal(err)
		}
		return len(listed), f.Calls() - before
	}
	if instances, _ := list(); instances != 1 {
		t.Fatalf("the first listing has %d instances", instances)
	}
	if instances, calls := list(); instances != 1 || calls != fakecloud.Pages(foreign+1)+1 {
		t.Errorf("the second has %d, and took %d calls", instances, calls)
	}

	f.Describe(m.Ref.ProviderID, "taken over")
	for range foreign {
		list()
	}
	if instances, _ := list(); instances != 0 {
		t.Error("a VM is still listed after a turn without its mark")
	}

	f.Unreadable = true
	_, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation})
	providertest.WantKind(t, err, cloud.Unauthorized)
}

func newMachine(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	backend := f.Backend(t, everything)
	backend.Account.Secret = fakecloud.Secret("apiToken", fake.APIToken)
	return f, providertest.NewMachine(t, New(), backend, config)
}

func TestEveryFieldReachesTheVM(t *testing.T) {
	f, m := newMachine(t, everything)
	m.Create()
	vm := f.VM(m.Ref.ProviderID)
	providertest.WantJSON(t, vm.Hardware, `{NumCpus: "8", NumCoresPerSocket: "4", Configured: "16384", SizeMb: "40960", AdapterType: "5", Reservation: "500"}`)
	providertest.WantJSON(t, vm.Metadata, `{team: "<a&b>"}`)
	providertest.WantJSON(t, vm.BootedWith, `{hostname: worker-1, instance-id: `+m.Ref.Key+`}`)
	providertest.WantJSON(t, vm.Added, `
"@name": ["`+fake.VAppName+`"]
Description: [theirs]
SourcedItem/StorageProfile/@href: [`+fake.PublicURL+`/vdcStorageProfile/east]
SourcedItem/ComputePolicy/VmSizingPolicy/@id: [urn:policy:large]
SourcedItem/ComputePolicy/VmPlacementPolicy/@id: [urn:policy:rack]
SourcedItem/InstantiationParams/GuestCustomizationSection/Enabled: ["true"]
SourcedItem/InstantiationParams/NetworkConnectionSection/NetworkConnection/@network: [nodes, storage]
SourcedItem/InstantiationParams/NetworkConnectionSection/NetworkConnection/IpAddressAllocationMode: [DHCP, POOL]`)
}

func TestTheTemplateFillsWhatTheConfigLeavesOut(t *testing.T) {
	f, m := newMachine(t, least+"\n  cpus: 3\n  diskSize: 1Gi")
	m.Boot.Format, m.Boot.Gzipped = cloud.Ignition, true
	m.Create()
	vm := f.VM(m.Ref.ProviderID)
	providertest.WantJSON(t, vm.Hardware, `{NumCpus: "3", NumCoresPerSocket: "1", Configured: "1024", SizeMb: "10240", AdapterType: "3"}`)
	providertest.WantJSON(t, vm.BootedWith, `{user-data: null, guestinfo.ignition.config.data.encoding: gzip+base64,
  guestinfo.ignition.config.data: "`+base64.StdEncoding.EncodeToString(m.Boot.UserData)+`"}`)

	shape, err := m.Cloud.Shape(t.Context(), providertest.Config(t, least+"\n  sizingPolicy: large"))
	if err != nil || shape.CPUs != 6 || shape.MemoryBytes != 1<<30 {
		t.Errorf("got %+v, %v; want the policy's CPUs and the template's memory", shape, err)
	}
}

func TestABadConfigNamesItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"east", "East", `vApp, in the datacenter "East": nothing matches`},
		{"images", "other", `template, among the VMs of the catalog "other": nothing matches "ubuntu"`},
		{"gold", "lead", `storageProfile, in the datacenter "east": nothing matches "lead"`},
		{"large", "huge", `sizingPolicy: nothing matches "huge"`},
		{"nodes", "other", `networks: the vApp has no network "other"`},
	} {
		_, m := newMachine(t, strings.Replace(everything, c[0], c[1], 1))
		m.WantRejection("InvalidConfig: provider.cloudDirector." + c[2])
	}
}

func TestAChangeWithNoEffectIsNotRepeatedForEver(t *testing.T) {
	f, m := newMachine(t, everything)
	f.FixedSize = true
	m.WantRejection("InstanceVanished: the cloud could not build the instance: resizing the VM had no effect")
	m.WantEmpty()
}

func TestNamedDisksAreDetachedBeforeTheVMIsDeleted(t *testing.T) {
	f, m := newMachine(t, least)
	m.Create()
	f.VM(m.Ref.ProviderID).NamedDisk = fake.PublicURL + "/disk/1"
	m.Delete()
	m.WantEmpty()
}

func TestAMissingRightIsNoMissingVM(t *testing.T) {
	f, m := newMachine(t, least)
	m.Create()
	f.Unreadable = true
	_, err := m.Cloud.Delete(t.Context(), m.Ref)
	providertest.WantKind(t, err, cloud.Unauthorized)
}

func TestAFailedTaskIsNamedAndTriedAgain(t *testing.T) {
	f, m := newMachine(t, least)
	m.Ref.ProviderID = m.Plant("theirs")
	for _, step := range []func(context.Context, cloud.Ref) (cloud.Progress, error){m.Cloud.(cloud.Adopter).Adopt, m.Cloud.Delete} {
		f.VM(m.Ref.ProviderID).Task = &fake.Task{Status: "error", Message: "the host is not responding"}
		if _, err := step(t.Context(), m.Ref); err == nil || !strings.HasSuffix(err.Error(), "BAD_REQUEST: the host is not responding") {
			t.Errorf("got %v, want the task's message", err)
		}
		m.Advance(time.Minute)
	}
	m.Delete()
	m.WantEmpty()
}
