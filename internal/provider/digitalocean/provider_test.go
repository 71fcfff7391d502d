package digitalocean

import (
	"fmt"
	"slices"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/digitalocean/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	plain    = "size: s-4vcpu-8gb, image: ubuntu-24-04-x64"
	balanced = "digitalOcean: {region: fra1, size: s-4vcpu-8gb, loadBalancerIDs: [" + fake.BalancerID + "], "
)

func start(t *testing.T) (*fake.Fake, cloudtest.Backend) {
	f := fake.Start()
	backend := f.Backend(t, balanced+"image: ubuntu-24-04-x64}", balanced+"image: missing}")
	return f, backend.JudgedBy(openAPI())
}

func newMachine(t *testing.T, fields string) (*fake.Fake, *providertest.Machine) {
	f, backend := start(t)
	return f, providertest.NewMachine(t, New(), backend, "digitalOcean: {region: fra1, "+fields+"}")
}

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(), Lacks: providertest.StaticToken, CreateCalls: 8, ListCalls: 4,
		Shape: cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30, DiskBytes: 160 << 30, Architecture: "amd64", Price: 0.07143},
		Start: func(t *testing.T) cloudtest.Backend {
			_, backend := start(t)
			return backend
		},
	})
}

func TestEveryFieldReachesTheCloud(t *testing.T) {
	f, m := newMachine(t, `size: s-2vcpu-4gb, image: "7555", vpcID: vpc, sshKeys: ["1", "`+fake.Fingerprint+`"], volumeIDs: [data],
  ipv6: true, backups: true, monitoring: true, tags: [blue]`)
	m.Ref.Machine = "dotted.name"
	m.Create()
	instance := m.Listed()
	f.Do(func() {
		d := f.Server(m.Ref.ProviderID)
		providertest.WantJSON(t, d.Request, `{name: worker-1, region: fra1, size: s-2vcpu-4gb, image: 7555, vpc_uuid: vpc, ssh_keys: [1, "`+fake.Fingerprint+`"],
  volumes: [{ID: data}], ipv6: true, backups: true, monitoring: true,
  tags: [blue, "remuda-installation:installation", "remuda-key:key0123456789abcdefg", "remuda-machine:dotted_name", "remuda-namespace:team-a"]}`)
		providertest.WantJSON(t, instance, fmt.Sprintf(`{Type: s-2vcpu-4gb, Region: fra1, Addresses: [{type: InternalIP, address: %s}, {address: %s}, {address: "%s"}]}`,
			d.Address("10.114.0."), d.Address("203.0.113."), d.Address("2001:db8::")))
	})
}

func TestAGPUDropletIsListedMeasuredAndFoundAgain(t *testing.T) {
	_, m := newMachine(t, "size: gpu-mi300x1-192gb, image: ubuntu-24-04-x64")
	m.Create()
	m.Listed()
	if shape, err := m.Cloud.Shape(t.Context(), m.Ref.Config); err != nil || shape.GPUs != 1 || shape.GPUResource != "amd.com/gpu" {
		t.Errorf("Shape = %+v, %v", shape, err)
	}
	m.Ref.ProviderID = ""
	m.Delete()
	m.WantEmpty()
}

func TestDropletsWithoutKeysShareOneThatNobodyHas(t *testing.T) {
	f, m := newMachine(t, plain)
	m.Create()
	m.Ref.Key, m.Ref.ProviderID = "another", ""
	m.Create()
	f.Do(func() {
		if f.RootPasswordsMailed > 0 || len(f.Keys) != 4 {
			t.Errorf("%d root passwords were mailed, and the keys are %+v", f.RootPasswordsMailed, f.Keys)
		}
	})
}

func TestABuildThatFailsLateIsNoCapacity(t *testing.T) {
	f, m := newMachine(t, plain)
	f.Do(func() { f.FailBuilds = true })
	m.WantRejection("NoCapacity: DigitalOcean could not build the Droplet")
}

func TestRejectionsNameTheirCause(t *testing.T) {
	for fields, want := range map[string]string{
		plain + `, sshKeys: ["9"]`:            "These are invalid key identifiers",
		"size: huge, image: ubuntu-24-04-x64": "You specified an invalid size",
	} {
		_, m := newMachine(t, fields)
		m.WantRejection("InvalidConfig: creating the Droplet: 422 Unprocessable Entity: " + want)
	}
}

func TestBalancersThatTakeNoMembersHoldUpNoDeletion(t *testing.T) {
	for _, id := range []string{fake.TaggedBalancerID, "gone"} {
		_, m := newMachine(t, plain+", loadBalancerIDs: ["+id+"]")
		m.Create()
		if joining, leaving := m.Balance(true), m.Balance(false); joining == nil || leaving != nil {
			t.Errorf("%s: joining returned %v, and leaving %v", id, joining, leaving)
		}
	}
}

func TestATokenThatMayNotDeleteTagsStillDeletesDroplets(t *testing.T) {
	f, m := newMachine(t, plain)
	f.Do(func() { f.KeepsTags = true })
	m.Create()
	if m.Delete(); len(m.Instances()) > 0 {
		t.Error("the Droplet is left")
	}
}

func TestAdoptionByAnotherInstallationReplacesOnlyOurTags(t *testing.T) {
	f, m := newMachine(t, plain+", tags: [blue]")
	m.Create()
	m.Ref.Installation = "restored"
	m.Adopt(m.Ref.ProviderID)
	m.Listed()
	f.Do(func() {
		if got := f.Server(m.Ref.ProviderID).Tags; len(got) != 5 || !slices.Contains(got, "blue") {
			t.Errorf("the tags are %q", got)
		}
	})
}
