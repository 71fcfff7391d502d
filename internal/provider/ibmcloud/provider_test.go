package ibmcloud

import (
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/ibmcloud/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/ibm"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	plain = `
ibmCloud:
  profile: gx3-16x80x1l4
  vpc: prod
  subnet: nodes
  image: ubuntu`
	full = plain + `
  bootVolume: {size: 120Gi}
  tags: ["env:prod"]
  loadBalancers: [{name: api, pool: control, port: 6443}]`
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(),
		Start: func(t *testing.T) cloudtest.Backend {
			b := fake.New(t).Backend()
			b.Config, b.BadConfig = providertest.Config(t, full), providertest.Config(t, full)
			b.BadConfig.IBMCloud.Image = strings.ReplaceAll(fake.Image, "1", "9")
			return b
		},
		Shape:       cloud.Shape{CPUs: 16, MemoryBytes: 80 << 30, DiskBytes: 120 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "amd64"},
		CreateCalls: 10, ListCalls: 3,
	})
}

func start(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	return f, providertest.NewMachine(t, New(), f.Backend(), config)
}

func TestEveryFieldReachesTheRequest(t *testing.T) {
	f, m := start(t, plain+`
  zone: us-south-1
  resourceGroup: Nodes
  networkResourceGroup: network
  securityGroups: [nodes, sg-2]
  bootVolume: {size: 120Gi, profile: sdp, iops: 5000, bandwidthMbps: 2000, encryptionKey: "crn:v1:key"}
  dedicatedHost: ours
  sshKeys: [admin]
  tags: ["env:prod"]`)
	m.Ref.Installation, m.Ref.Key = strings.Repeat("1", 32), strings.Repeat("2", 32)
	m.Create()
	providertest.WantJSON(t, f.LastCreate, `
profile: {name: gx3-16x80x1l4}
image: {id: `+fake.Image+`}
vpc: {id: vpc-1}
zone: {name: us-south-1}
resource_group: {id: "`+fake.Group+`"}
placement_target: {id: host-1, name: null}
keys: [{id: key-1, name: null}]
primary_network_interface: {subnet: {id: subnet-1}, security_groups: [{id: sg-1}, {id: sg-2}]}
boot_volume_attachment:
  volume: {capacity: 120, profile: {name: sdp}, iops: 5000, bandwidth: 2000, encryption_key: {crn: "crn:v1:key"}, user_tags: ["env:prod"]}`)
	if got := m.Listed(); got.Key != m.Ref.Key || got.Type != "gx3-16x80x1l4" || got.Region != "us-south" || got.Zone != "us-south-1" {
		t.Errorf("listed as %+v", got)
	}
}

func TestAConfigThatCannotWorkSaysWhy(t *testing.T) {
	for config, want := range map[string]string{
		plain + "\n  zone: us-south-2":                   "is in us-south-1",
		plain + "\n  networkResourceGroup: other":        "is in the resource group network",
		plain + "\n  resourceGroup: Other":               `nothing matches "Other"`,
		plain + "\n  securityGroups: [sg-0]":             `nothing matches "sg-0"`,
		strings.Replace(plain, "ubuntu", "twice", 1):     "ambiguous",
		strings.Replace(plain, "  image: ubuntu", "", 1): "no image",
	} {
		_, m := start(t, config)
		err := m.TryCreate()
		if providertest.WantKind(t, err, cloud.InvalidConfig); !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
}

func TestAnInstanceIsCompleteOnlyWithItsTagsAndOwnedWithout(t *testing.T) {
	f, m := start(t, full)
	f.RejectsTags = true
	providertest.WantKind(t, m.TryCreate(), cloud.Transient)
	m.Ref.ProviderID = m.Instances()[0]
	m.Listed()

	f.Do(func() { f.RejectsTags = false })
	if m.Create(); !slices.Equal(f.Find(m.Ref.ProviderID).Tags, []string{"env:prod"}) || len(m.Instances()) != 1 {
		t.Errorf("%v have the tags %v", m.Instances(), f.Find(m.Ref.ProviderID).Tags)
	}
}

func TestAnAddressJoinsTheDefaultPoolOfEachListener(t *testing.T) {
	_, m := start(t, plain)
	for _, wanted := range []bool{true, false} {
		_, err := m.Drive(func(cloud.Ref) (cloud.Progress, error) {
			return ibm.SetMembership(t.Context(), m.Cloud.(*region).vpc, []ibm.Pool{{Balancer: "api"}}, "192.0.2.1", wanted)
		})
		if err != nil || slices.Equal(m.Members(), []string{"192.0.2.1"}) != wanted {
			t.Errorf("wanted %t: the members are %v, %v", wanted, m.Members(), err)
		}
	}
}

func TestALoadBalancerThatIsGoneDoesNotHoldUpADeletion(t *testing.T) {
	for _, missing := range []string{"name: api", "pool: control"} {
		_, m := start(t, strings.Replace(full, missing, missing+"-gone", 1))
		m.Create()
		if _, err := m.Cloud.(cloud.LoadBalancer).JoinLoadBalancers(t.Context(), m.Ref); err == nil || !strings.Contains(err.Error(), "-gone") {
			t.Errorf("joining gave %v, want an error that names it", err)
		}
		m.Delete()
		m.WantEmpty()
	}
}

func TestNormalizeProviderID(t *testing.T) {
	normalize := provider{}.NormalizeProviderID
	for other, same := range map[string]bool{
		"ibm://acc0unt///another-cluster/0717_ab": true, "ibm://acc0unt////0717_ab": true,
		"ibm://other///prod/0717_ab": false, "ibm://acc0unt///prod/0717_abc": false, "aws:///prod/0717_ab": false,
	} {
		if got := normalize(other) == normalize(fake.Prefix+"0717_ab"); got != same {
			t.Errorf("%s: the same is %t", other, got)
		}
	}
}
