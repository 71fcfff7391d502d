package gcp

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/provider/gcp/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	plain = `
gcp:
  zone: europe-west1-b
  machineType: g2-standard-4
  image: node`
	full = plain + `
  bootDisk: {size: 50Gi}
  dataDisks: [{size: 10Gi}]
  networkInterfaces: [{subnetwork: nodes, publicIP: true}]
  deletionProtection: true
  targetPools: [api]
  instanceGroups: [{name: control, backendService: internal}]`
)

func TestConformance(t *testing.T) {
	ambient := filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(ambient, fake.KeyFile(fake.Keys()[0])[keyServiceAccount], 0o600); err != nil {
		t.Fatal(err)
	}
	cloudtest.Run(t, cloudtest.Suite{
		Provider: New(),
		Start: func(t *testing.T) cloudtest.Backend {
			b := fake.New(t).Backend().JudgedBy(discovery())
			b.Environment = map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": ambient}
			b.Config, b.BadConfig = providertest.Config(t, full), providertest.Config(t, full)
			b.BadConfig.GCP.Image = "missing"
			return b
		},
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 16 << 30, DiskBytes: 50 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "amd64"},
		CreateCalls: 4, ListCalls: 3,
	})
}

func start(t *testing.T, config string) (*fake.Fake, *providertest.Machine) {
	f := fake.New(t)
	return f, providertest.NewMachine(t, New(), f.Backend().JudgedBy(discovery()), config)
}

func TestDefaultsGiveNoIdentityAndNoPublicAddress(t *testing.T) {
	f, m := start(t, plain)
	m.Create()
	providertest.WantJSON(t, f.LastInsert, `
serviceAccounts: null
networkInterfaces: [{network: projects/proj/global/networks/default, accessConfigs: null}]
disks: [{boot: true, autoDelete: true, initializeParams: {sourceImage: projects/proj/global/images/node}}]`)
}

func TestEveryFieldReachesTheRequest(t *testing.T) {
	f, m := start(t, `
gcp:
  zone: europe-west1-b
  machineType: n1-standard-4
  image: projects/p/global/images/family/f
  bootDisk: {size: 50Gi, type: pd-ssd, labels: {disk: boot}, kmsKey: key, kmsKeyServiceAccount: kms@p}
  guestOSFeatures: [GVNIC]
  dataDisks: [{image: data, retain: true}]
  networkInterfaces: [{network: vpc, subnetwork: nodes, project: host, publicIP: true}]
  networkTags: [node]
  canIPForward: true
  serviceAccount: {email: nodes@p}
  shieldedInstance: {secureBoot: true, vTPM: false}
  confidentialCompute: SEV
  gpus: {type: nvidia-tesla-t4, count: 2}
  minCPUPlatform: Intel Skylake
  nestedVirtualization: true
  automaticRestart: false
  labels: {team: a}
  resourceManagerTags: {tagKeys/1: tagValues/2}
  metadata: {enable-oslogin: "TRUE"}`)
	m.Ref.Machine = "a.name.with.dots." + strings.Repeat("x", 100)
	m.Create()
	providertest.WantJSON(t, f.LastInsert, `
machineType: projects/proj/zones/europe-west1-b/machineTypes/n1-standard-4
disks:
- guestOsFeatures: [{type: GVNIC}]
  diskEncryptionKey: {kmsKeyName: key, kmsKeyServiceAccount: kms@p}
  initializeParams:
    sourceImage: projects/p/global/images/family/f
    diskSizeGb: "50"
    diskType: projects/proj/zones/europe-west1-b/diskTypes/pd-ssd
    labels: {disk: boot, team: a, remuda-installation: installation}
    resourceManagerTags: {tagKeys/1: tagValues/2}
- {autoDelete: false, deviceName: data-0, initializeParams: {sourceImage: projects/proj/global/images/data}}
networkInterfaces:
- {network: projects/host/global/networks/vpc, subnetwork: projects/host/regions/europe-west1/subnetworks/nodes, accessConfigs: [{type: ONE_TO_ONE_NAT}]}
tags: {items: [node]}
canIpForward: true
serviceAccounts: [{email: nodes@p, scopes: ["https://www.googleapis.com/auth/cloud-platform"]}]
shieldedInstanceConfig: {enableSecureBoot: true, enableVtpm: false, enableIntegrityMonitoring: false}
confidentialInstanceConfig: {confidentialInstanceType: SEV}
guestAccelerators: [{acceleratorType: projects/proj/zones/europe-west1-b/acceleratorTypes/nvidia-tesla-t4, acceleratorCount: 2}]
minCpuPlatform: Intel Skylake
advancedMachineFeatures: {enableNestedVirtualization: true}
scheduling: {onHostMaintenance: TERMINATE, automaticRestart: false}
labels: {team: a}
params: {resourceManagerTags: {tagKeys/1: tagValues/2}}
metadata: {items: [{key: user-data}, {key: enable-oslogin, value: "TRUE"}]}`)
	if m.Delete(); len(m.SideResources()) != 1 {
		t.Errorf("%v are left, want just the retained disk", m.SideResources())
	}
}

func TestAPreemptedInstanceIsStoppedAndInterrupted(t *testing.T) {
	for market, want := range map[string]bool{"OnDemand": false, "Spot": true, "Preemptible": true} {
		_, m := start(t, plain+"\n  market: "+market)
		m.Create()
		m.Stop(m.Ref.ProviderID)
		if got := m.Listed(); got.State != v1beta1.InstanceStopped || got.Interrupted != want {
			t.Errorf("%s: listed as %+v", market, got)
		}
	}
}

func TestAFailedOperationIsReportedOnceAndThenTriedAgain(t *testing.T) {
	f, m := start(t, plain)
	m.Create()
	f.Do(func() { f.FailNext = "INTERNAL_ERROR" })
	ref, failures := m.Ref, 0
	for range 20 {
		progress, err := m.Cloud.Delete(t.Context(), ref)
		if err != nil {
			failures++
		} else {
			ref.Resume = progress.Resume
		}
		f.Advance(instancePoll)
	}
	if m.WantEmpty(); failures != 1 {
		t.Errorf("%d errors, want 1", failures)
	}
}

func TestAStockOutFromBeforeARestartDoesNotStick(t *testing.T) {
	f, m := start(t, plain)
	f.SetFull(true)
	for range 3 {
		providertest.WantKind(t, m.TryCreate(), cloud.NoCapacity)
	}
	f.SetFull(false)
	restarted := providertest.NewMachine(t, New(), f.Backend(), plain)
	// The first request ID gets its old operation back.
	providertest.WantKind(t, restarted.TryCreate(), cloud.NoCapacity)
	restarted.Create()
}

func TestProtectionThatSomeoneElseSetIsNotLifted(t *testing.T) {
	f, m := start(t, plain)
	m.Create()
	f.Do(func() { f.Find(m.Ref.ProviderID).DeletionProtection = true })
	if _, err := m.Cloud.Delete(t.Context(), m.Ref); err == nil || !strings.Contains(err.Error(), "protected") {
		t.Errorf("got %v, want the error", err)
	}
}

func TestAVanishedInstanceLeavesItsTargetPool(t *testing.T) {
	_, m := start(t, full)
	m.Create()
	m.Join()
	m.Destroy(m.Ref.ProviderID)
	before := m.Members()
	if m.Delete(); len(before) != 1 || len(m.Members()) != 0 {
		t.Errorf("the members went from %v to %v", before, m.Members())
	}
}

func TestAnotherMachinesInstanceKeepsItsPlaceInLoadBalancers(t *testing.T) {
	_, m := start(t, full)
	m.Create()
	m.Join()
	m.Ref.Key = "another"
	if m.Leave(); len(m.Members()) != 1 || m.Members()[0] != m.Ref.ProviderID {
		t.Errorf("the members are %v", m.Members())
	}
}

func TestAnUnreachableZoneFailsOnlyListCallsThatCoverIt(t *testing.T) {
	f := fake.New(t)
	f.Down = "us-east1-b"
	for region, fails := range map[string]bool{"": true, "us-east1": true, "europe-west1": false} {
		b := f.Backend()
		b.Account.Region = region
		if _, err := providertest.NewMachine(t, New(), b, plain).Cloud.List(t.Context(), cloud.Filter{}); (err != nil) != fails {
			t.Errorf("region %q: %v", region, err)
		}
	}
}

func TestAnUnknownProjectIsNotAnEmptyOne(t *testing.T) {
	b := fake.New(t).Backend()
	b.Account.Project = "other"
	m := providertest.NewMachine(t, New(), b, plain)
	if progress, err := m.Cloud.Delete(t.Context(), m.Ref); err == nil || progress.Done {
		t.Errorf("Delete = %+v, %v", progress, err)
	}
}

func TestARateLimitIsNotTakenForAMissingPermission(t *testing.T) {
	f, m := start(t, plain)
	m.Create()
	f.Throttle(time.Minute)
	_, err := m.Cloud.List(t.Context(), cloud.Filter{})
	providertest.WantKind(t, err, cloud.Throttled)
}

func TestWorkloadIdentity(t *testing.T) {
	f := fake.New(t)
	b := f.Backend()
	b.Account.Secret, b.Account.WorkloadIdentity = nil, &v1beta1.WorkloadIdentity{Audience: fake.PoolAudience}
	b.Account.IdentityToken = func(_ context.Context, audience string) (string, error) { return "token for " + audience, nil }
	providertest.NewMachine(t, New(), b, plain).Create()

	f.Do(func() { f.FederatedOnly = map[string]bool{} })
	providertest.WantKind(t, providertest.NewMachine(t, New(), b, plain).TryCreate(), cloud.Unauthorized)
	b.Account.WorkloadIdentity.Principal = "remuda@proj"
	m := providertest.NewMachine(t, New(), b, plain)
	m.Create()
	f.ExpireLogins()
	m.Delete()
}

func TestOnlyAServiceAccountKeyIsAccepted(t *testing.T) {
	for _, file := range []string{`{"type": "external_account", "credential_source": {"executable": {"command": "canary"}}}`, `canary`, `{"type": "service_account", "private_key": "canary"}`} {
		_, err := New().Connect(t.Context(), cloud.Account{Project: "proj", Secret: map[string][]byte{keyServiceAccount: []byte(file)}})
		if providertest.WantKind(t, err, cloud.Unauthorized); strings.Contains(err.Error(), "canary") {
			t.Errorf("the error quotes the file: %v", err)
		}
	}
}
