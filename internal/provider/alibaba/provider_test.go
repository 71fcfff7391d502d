package alibaba

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/alibaba/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	basics = `
alibaba:
  instanceType: ecs.gn7i
  imageID: m-ubuntu`
	plain = basics + `
  vSwitch: {id: vsw-many}
  securityGroups: [{name: nodes}]`
	full = plain + `
  systemDisk: {size: 60Gi}
  dataDisks: [{size: 20Gi}]
  loadBalancers: [{id: lb-api}]`
)

func TestConformance(t *testing.T) {
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(),
		Start: func(t *testing.T) cloudtest.Backend {
			b := fake.New(t).Backend()
			b.Config, b.BadConfig = providertest.Config(t, full), providertest.Config(t, strings.Replace(full, "ubuntu", "missing", 1))
			return b
		},
		Shape:       cloud.Shape{CPUs: 8, MemoryBytes: 30<<30 + 512<<20, DiskBytes: 60 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "amd64"},
		CreateCalls: 8, ListCalls: 3,
		Lacks: map[string]string{"ExpiredLogin": "each request is signed with the key, so there is no login"},
	})
}

func start(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	return f, providertest.NewMachine(t, New(), f.Backend(), config)
}

// wantParameters checks the last RunInstances for words of the form NAME=VALUE. No value means absent.
func wantParameters(t *testing.T, f *fake.Fake, words string) {
	t.Helper()
	for word := range strings.FieldsSeq(words) {
		if name, want, _ := strings.Cut(word, "="); f.LastRun.Get(name) != want {
			t.Errorf("%s is %q, want %q", name, f.LastRun.Get(name), want)
		}
	}
}

func TestDefaultsGiveNoRoleAndNoPublicAddress(t *testing.T) {
	f, m := start(t, plain)
	m.Create()
	wantParameters(t, f, "InternetMaxBandwidthOut=0 RamRoleName= SpotStrategy= InstanceChargeType=PostPaid SystemDisk.Category=cloud_essd SystemDisk.Size= ZoneId=eu-central-1a")
	if got := fmt.Sprint(m.Listed().Addresses); got != "[{InternalIP 10.1.0.3} {ExternalIP 203.0.113.7}]" {
		t.Errorf("the addresses are %s", got)
	}
}

func TestEveryFieldReachesTheRequest(t *testing.T) {
	f, m := start(t, basics+`
  zone: eu-central-1a
  vpcID: vpc-1
  vSwitch: {tags: {role: nodes}}
  securityGroups: [{tags: {role: nodes}}, {name: nodes}, {id: sg-3}]
  bandwidth: {inboundMbps: 50, outboundMbps: 10}
  systemDisk: {size: 60Gi, performanceLevel: PL0, encrypted: true, kmsKeyID: k1}
  dataDisks: [{size: 20Gi, category: cloud_auto, encrypted: true, kmsKeyID: k2}, {snapshotID: s-1, performanceLevel: PL2, retain: true}]
  resourceGroup: {name: prod}
  ramRole: nodes
  keyPair: admin
  tenancy: host
  dedicatedHostID: dh-1
  tags: {cost: "a&b=c"}`)
	m.Ref.Machine = strings.Repeat("x", 253)
	m.Create()
	wantParameters(t, f, `InstanceType=ecs.gn7i HostName=worker-1 ZoneId=eu-central-1a VSwitchId=vsw-many
		SecurityGroupIds.1=sg-1 SecurityGroupIds.2=sg-2 SecurityGroupIds.3=sg-3 SecurityGroupIds.4=
		InternetMaxBandwidthIn=50 InternetMaxBandwidthOut=10 InternetChargeType=PayByTraffic
		SystemDisk.Size=60 SystemDisk.PerformanceLevel=PL0 SystemDisk.Encrypted=true SystemDisk.KMSKeyId=k1
		DataDisk.1.Size=20 DataDisk.1.Category=cloud_auto DataDisk.1.Encrypted=true DataDisk.1.KMSKeyId=k2
		DataDisk.2.Size= DataDisk.2.SnapshotId=s-1 DataDisk.2.PerformanceLevel=PL2
		ResourceGroupId=rg-1 RamRoleName=nodes KeyPairName=admin Tenancy=host DedicatedHostId=dh-1 Tag.1.Key=cost Tag.1.Value=a&b=c`)
	if m.Delete(); len(m.SideResources()) != 1 {
		t.Errorf("%v are left, want just the retained disk", m.SideResources())
	}
}

func TestSelectors(t *testing.T) {
	const groups = "\n  securityGroups: [{id: sg-1}]"
	for config, want := range map[string]string{
		basics + groups + "\n  vSwitch: {name: nodes}":     "VSwitchId=vsw-roomiest ZoneId=eu-central-1c",
		plain + "\n  resourceGroup: {name: Production}":    "ResourceGroupId=rg-1",
		plain + "\n  resourceGroup: {tags: {role: nodes}}": "ResourceGroupId=rg-1",
		plain + "\n  resourceGroup: {id: rg-9}":            "ResourceGroupId=rg-9",
		plain + "\n  resourceGroup: {name: pro}":           "",
		plain + "\n  zone: eu-central-1b":                  "",
		strings.Replace(plain, "nodes", "other", 1):        "",
	} {
		if f, m := start(t, config); want == "" {
			providertest.WantKind(t, m.TryCreate(), cloud.InvalidConfig)
		} else {
			m.Create()
			wantParameters(t, f, want)
		}
	}
}

func TestSpot(t *testing.T) {
	for options, want := range map[string]string{
		"{}": "SpotStrategy=SpotAsPriceGo SpotPriceLimit=", `{maxPrice: "0.123"}`: "SpotStrategy=SpotWithPriceLimit SpotPriceLimit=0.123",
	} {
		f, m := start(t, plain+"\n  market: Spot\n  spot: "+options)
		m.Create()
		wantParameters(t, f, want)
		for lock, interrupted := range map[string]bool{"": false, "financial": false, "Recycling": true} {
			f.Do(func() { f.Find(m.Ref.ProviderID).Lock = lock })
			if m.Listed().Interrupted != interrupted {
				t.Errorf("with the lock %q, want Interrupted to be %t", lock, interrupted)
			}
		}
	}
}

func TestCodesDecideTheKindAndStatusesDoNot(t *testing.T) {
	for answer, want := range map[fake.Rejection]cloud.Kind{
		{Status: http.StatusNotFound, Code: "InvalidAccessKeyId.NotFound"}:                  cloud.Unauthorized,
		{Status: http.StatusForbidden, Code: "Forbidden.RAM"}:                               cloud.Unauthorized,
		{Status: http.StatusBadRequest, Code: "Throttling.User"}:                            cloud.Throttled,
		{Status: http.StatusBadRequest, Code: "QuotaExceeded.PrivateIpAddress"}:             cloud.NoCapacity,
		{Status: http.StatusBadRequest, Code: "InvalidSpotPriceLimit.LowerThanPublicPrice"}: cloud.NoCapacity,
		{Status: http.StatusForbidden, Code: "InvalidAccountStatus.NotEnoughBalance"}:       cloud.Quota,
		{Status: http.StatusForbidden, Code: "IncorrectVSwitchStatus"}:                      cloud.Transient,
		{Status: http.StatusForbidden, Code: "InvalidOperation.Conflict"}:                   cloud.Transient,
		{Status: http.StatusInternalServerError, Code: "InternalError"}:                     cloud.Transient,
		{Status: http.StatusBadRequest, Code: "InvalidKeyPairName.NotFound"}:                cloud.InvalidConfig,
	} {
		f, m := start(t, plain)
		f.RejectRun = &answer
		providertest.WantKind(t, m.TryCreate(), want)
	}
}

func TestARetryWithOtherUserDataCreatesNoSecondInstance(t *testing.T) {
	f, m := start(t, plain)
	_, first := m.Cloud.Ensure(t.Context(), m.Ref, m.Boot)
	m.Boot.UserData = []byte("#cloud-config\n# a new token\n")
	providertest.WantKind(t, m.TryCreate(), cloud.Transient)
	f.Advance(time.Minute)
	if m.Create(); first != nil || len(m.Instances()) != 1 {
		t.Errorf("the cloud has %v, after %v", m.Instances(), first)
	}
}

func TestAListCallIsCompleteBeyondTheLimitOfASearchByTag(t *testing.T) {
	f, m := start(t, plain)
	f.Wide = true
	f.Add("another's", nil)
	for range 1001 {
		f.Add("ours", m.Ref.Tags())
	}
	f.Advance(time.Hour)
	if got, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation}); len(got) != 1001 {
		t.Errorf("List shows %d of 1001 instances: %v", len(got), err)
	}
}

func TestOnlyItsOwnMachineTakesAnInstanceOutOfALoadBalancer(t *testing.T) {
	_, m := start(t, full)
	m.Create()
	m.Join()
	other := *m
	other.Ref.Key = "another"
	if other.Delete(); len(m.Members()) != 1 {
		t.Fatalf("the members are %v", m.Members())
	}
	m.Destroy(m.Ref.ProviderID)
	m.Ref.Config.Alibaba.LoadBalancers = providertest.Config(t, "alibaba: {loadBalancers: [{id: lb-gone}, {id: lb-api}]}").Alibaba.LoadBalancers
	if m.Delete(); len(m.Members()) != 0 {
		t.Errorf("the members are %v", m.Members())
	}
}

func TestAProviderIDMayHaveASchemeButNotAnotherRegion(t *testing.T) {
	f, m := start(t, plain)
	planted := m.Plant("old")
	f.Advance(time.Hour)
	m.Ref.ProviderID = strings.Replace(planted, fake.Region, "cn-beijing", 1)
	_, err := m.Cloud.(cloud.Adopter).Adopt(t.Context(), m.Ref)
	providertest.WantKind(t, err, cloud.InvalidConfig)

	m.Ref.ProviderID = "alicloud://" + planted
	if progress, err := m.Cloud.(cloud.Adopter).Adopt(t.Context(), m.Ref); err != nil || progress.Instance.ProviderID != planted {
		t.Fatalf("Adopt = %+v, %v", progress, err)
	}
	m.Delete()
	m.WantEmpty()
}
