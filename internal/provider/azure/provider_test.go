package azure

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/azure/fake"
	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
)

const (
	basics = `
  resourceGroup: Cluster-RG
  image: "` + fake.Image + `"`
	plain = "azure:" + basics + `
  vmSize: Standard_D2ps_v5
  network: {vnet: vnet, subnet: nodes}`
	sideResources = basics + `
  osDisk: {size: 64Gi}
  dataDisks: [{lun: 0, size: 16Gi}]
  network: {vnet: vnet, subnet: nodes, publicIP: true, loadBalancers: [{name: api}]}`
	group = "/subscriptions/" + fake.Subscription + "/resourceGroups/Cluster-RG/providers/"
)

func conformance(t *testing.T, suite cloudtest.Suite, options fake.Options, config string) {
	suite.Start = func(t *testing.T) cloudtest.Backend {
		b := fake.Start(t, options).Backend()
		if options.HubProfile == "" {
			b.Judge = pinnedModels
		}
		b.Config, b.BadConfig = providertest.Config(t, config), providertest.Config(t, strings.Replace(config, "ubuntu", "missing", 1))
		return b
	}
	cloudtest.Run(t, suite)
}

func TestConformance(t *testing.T) {
	conformance(t, cloudtest.Suite{
		Provider:    New(),
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 28 << 30, DiskBytes: 64 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "amd64"},
		CreateCalls: 19, ListCalls: 12,
	}, fake.Options{}, "azure:\n  vmSize: Standard_NC4as_T4_v3\n  zone: \"2\""+sideResources)
}

const hub = "azureStackHub:\n  vmSize: Standard_DS3_v2" + sideResources

func TestStackHubConformance(t *testing.T) {
	conformance(t, cloudtest.Suite{
		Provider:    NewStackHub(),
		Shape:       cloud.Shape{CPUs: 4, MemoryBytes: 14 << 30, DiskBytes: 64 << 30, Architecture: "amd64"},
		CreateCalls: 19, ListCalls: 12,
	}, fake.Options{HubProfile: "2020-09-01"}, hub)
}

func TestStackHubWithTheOlderProfileAndADFS(t *testing.T) {
	b := fake.Start(t, fake.Options{HubProfile: "2019-03-01", ADFS: true}).Backend()
	m := providertest.NewMachine(t, NewStackHub(), b, hub+"\n  availabilitySet: workers")
	m.Create()
	if got := m.Listed(); got.State != v1beta1.InstanceRunning || len(got.Addresses) != 3 {
		t.Errorf("listed as %+v", got)
	}
	m.Delete()
	m.WantEmpty()

	delete(b.Account.Secret, keyProfile)
	if err := providertest.NewMachine(t, NewStackHub(), b, hub).TryCreate(); err == nil || cloud.KindOf(err) != cloud.Transient {
		t.Errorf("got %v, want the newer profile rejected without failing the Machine", err)
	}
}

func start(t *testing.T, config string) (*fake.Cloud, *providertest.Machine) {
	f := fake.Start(t, fake.Options{})
	return f, providertest.NewMachine(t, New(), f.Backend().JudgedBy(pinnedModels), config)
}

func wantLeft(t *testing.T, m *providertest.Machine, want ...string) {
	t.Helper()
	var got []string
	for _, id := range m.SideResources() {
		got = append(got, path.Base(id))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%q are left, want %q", got, want)
	}
}

func TestEveryFieldReachesTheRequests(t *testing.T) {
	f, m := start(t, `
azure:
  resourceGroup: Cluster-RG
  vmSize: Standard_DC4as_v5
  image: /CommunityGalleries/g/Images/i/Versions/1
  plan: {publisher: a, product: b, name: c}
  zone: "3"
  osDisk: {size: 64Gi, storageAccountType: Premium_LRS, caching: ReadWrite, diskEncryptionSetID: /des/1}
  dataDisks: [{lun: 4, size: 1Ti, storageAccountType: UltraSSD_LRS, caching: None, retain: true}]
  network:
    vnet: vnet
    subnet: nodes
    securityGroup: nsg
    loadBalancers: [{name: api, backendPool: outbound, natRule: ssh}]
  acceleratedNetworking: true
  applicationSecurityGroups: [/asg/1]
  managedIdentities: [node]
  systemAssignedIdentity: true
  sshPublicKey: ssh-ed25519 AAAA
  security: {type: ConfidentialVM, osDiskEncryption: DiskWithVMGuestState, osDiskEncryptionSetID: /des/2}
  bootDiagnostics: {}
  capacityReservationGroupID: /crg/1
  tags: {cost: x}`)
	m.Create()
	providertest.WantJSON(t, f.LastVM, `
zones: ["3"]
tags: {cost: x, remuda-machine: worker-1}
plan: {publisher: a, product: b, name: c}
identity: {type: "SystemAssigned, UserAssigned", userAssignedIdentities: {`+group+`Microsoft.ManagedIdentity/userAssignedIdentities/node: {}}}
properties:
  hardwareProfile: {vmSize: Standard_DC4as_v5}
  priority: null
  additionalCapabilities: {ultraSSDEnabled: true}
  capacityReservation: {capacityReservationGroup: {id: /crg/1}}
  diagnosticsProfile: {bootDiagnostics: {enabled: true, storageUri: null}}
  securityProfile: {securityType: ConfidentialVM, uefiSettings: {secureBootEnabled: true, vTpmEnabled: true}}
  osProfile: {computerName: worker-1, linuxConfiguration: {disablePasswordAuthentication: true, ssh: {publicKeys: [{keyData: ssh-ed25519 AAAA}]}}}
  storageProfile:
    imageReference: {communityGalleryImageId: /CommunityGalleries/g/Images/i/Versions/1}
    osDisk:
      diskSizeGB: 64
      caching: ReadWrite
      deleteOption: Delete
      managedDisk:
        storageAccountType: Premium_LRS
        diskEncryptionSet: {id: /des/1}
        securityProfile: {securityEncryptionType: DiskWithVMGuestState, diskEncryptionSet: {id: /des/2}}
    dataDisks: [{lun: 4, diskSizeGB: 1024, caching: None, deleteOption: Detach, managedDisk: {storageAccountType: UltraSSD_LRS}}]`)
	providertest.WantJSON(t, f.LastInterface, `
properties:
  enableAcceleratedNetworking: true
  networkSecurityGroup: {id: `+group+`Microsoft.Network/networkSecurityGroups/nsg}
  ipConfigurations:
  - properties:
      publicIPAddress: null
      applicationSecurityGroups: [{id: /asg/1}]
      loadBalancerInboundNatRules: [{id: `+group+`Microsoft.Network/loadBalancers/api/inboundNatRules/ssh}]`)
	if got := m.Listed().Zone; got != "westeurope-3" {
		t.Errorf("the zone is %q", got)
	}

	if _, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) {
		return m.Cloud.(cloud.LoadBalancer).LeaveLoadBalancers(t.Context(), ref)
	}); err != nil {
		t.Fatal(err)
	}
	if len(f.Members("outbound")) != 1 {
		t.Error("the VM left the pool that is its way out")
	}
	m.Delete()
	wantLeft(t, m, "worker-1-retained-4")
}

func TestSpot(t *testing.T) {
	f, m := start(t, plain+"\n  market: Spot\n  osDisk: {ephemeral: ResourceDisk}\n  security: {type: TrustedLaunch, secureBoot: false, encryptionAtHost: true}")
	m.Create()
	providertest.WantJSON(t, f.LastVM, `
properties:
  priority: Spot
  evictionPolicy: Delete
  billingProfile: {maxPrice: -1}
  securityProfile: {securityType: TrustedLaunch, encryptionAtHost: true, uefiSettings: {secureBootEnabled: false}}
  storageProfile: {osDisk: {caching: ReadOnly, diffDiskSettings: {option: Local, placement: ResourceDisk}}}`)
	before := m.Listed().Interrupted
	if m.Stop(m.Ref.ProviderID); before || !m.Listed().Interrupted {
		t.Error("want it interrupted once it is deallocated, and not before")
	}
}

func TestAnAvailabilitySetIsDeletedWithItsLastVM(t *testing.T) {
	f, first := start(t, plain+"\n  availabilitySet: workers")
	second := providertest.NewMachine(t, New(), f.Backend(), plain+"\n  availabilitySet: workers")
	second.Ref.Key, second.Ref.Name = "second", "worker-2"
	first.Create()
	second.Create()
	first.Delete()
	wantLeft(t, first, "worker-2-nic", "worker-2-os", "workers")
	second.Delete()
	second.WantEmpty()
}

func TestAVMThatFails(t *testing.T) {
	for code, want := range map[string]cloud.Kind{"AllocationFailed": cloud.NoCapacity, "InternalExecutionError": cloud.Gone, "InvalidParameter": cloud.InvalidConfig} {
		f, m := start(t, plain+"\n  dataDisks: [{lun: 0, size: 4Gi, retain: true}]")
		f.Do(func() { f.FailWith = code })
		err := m.TryCreate()
		if providertest.WantKind(t, err, want); !strings.Contains(err.Error(), code+": It failed: really.") {
			t.Errorf("the error lacks Azure's reason: %v", err)
		}
		if f.Do(func() { f.FailWith = "" }); want == cloud.NoCapacity {
			// The retained disk of the first try is in the way of the second.
			m.Create()
		}
	}
}

func TestAVMWhoseGuestIsSlowToReportIsKept(t *testing.T) {
	f, m := start(t, plain)
	f.Do(func() { f.FailWith = "OSProvisioningTimedOut" })
	if m.Create(); m.Listed().State != v1beta1.InstanceRunning {
		t.Errorf("it is %s", m.Listed().State)
	}
}

func TestDeleteSparesVolumesAndRestoredDisks(t *testing.T) {
	for _, adopted := range []bool{false, true} {
		f, m := start(t, plain+"\n  dataDisks: [{lun: 0, size: 4Gi}]")
		want, lun := "worker-1-os-restored", int32(1)
		if adopted {
			// The volume has the LUN at which the config has a disk.
			m.Ref.ProviderID, want, lun = m.Plant("legacy"), "legacy_1_osdisk-restored", 0
		} else {
			m.Create()
		}
		f.AttachVolume(m.Ref.ProviderID, "pvc-1", lun)
		if _, err := m.Drive(func(ref cloud.Ref) (cloud.Progress, error) { return m.Cloud.(cloud.Adopter).Adopt(t.Context(), ref) }); err != nil {
			t.Fatal(err)
		}
		if adopted && f.Tags(m.Ref.ProviderID)["team"] == nil {
			t.Error("the adoption dropped a tag")
		}
		f.RestoreOSDisk(m.Ref.ProviderID)
		m.Listed()
		m.Delete()
		wantLeft(t, m, slices.Sorted(slices.Values([]string{"pvc-1", want}))...)
	}
}

func TestAnUnknownSubscriptionIsNotAnEmptyOne(t *testing.T) {
	b := fake.Start(t, fake.Options{}).Backend()
	b.Account.Project = "other"
	m := providertest.NewMachine(t, New(), b, plain)
	if progress, err := m.Cloud.Delete(t.Context(), m.Ref); err == nil || progress.Done {
		t.Errorf("Delete = %+v, %v", progress, err)
	}
}

func TestAMachineWithoutAVMCannotJoinALoadBalancerButCanLeave(t *testing.T) {
	config := "azure:\n  vmSize: Standard_D2ps_v5" + sideResources
	m := providertest.NewMachine(t, New(), fake.Start(t, fake.Options{}).Backend(), config)
	for _, m.Ref.ProviderID = range []string{"", "azure:///nonsense"} {
		if progress, err := m.Cloud.(cloud.LoadBalancer).JoinLoadBalancers(t.Context(), m.Ref); err == nil {
			t.Errorf("JoinLoadBalancers = %+v, want an error", progress)
		}
		m.Leave()
	}
}

func TestAnInternalLoadBalancerIsJoinedOnlyOnceTheMachineServes(t *testing.T) {
	f, m := start(t, strings.Replace(plain, "subnet: nodes", "subnet: nodes, loadBalancers: [{name: internal}, {name: api, backendPool: outbound}]", 1))
	want := func(when string, internal int) {
		t.Helper()
		if private, outbound := f.Members("private"), f.Members("outbound"); len(private) != internal || len(outbound) != 1 {
			t.Errorf("%s, the internal pool has %q and the public one %q; want %d and 1", when, private, outbound, internal)
		}
	}
	m.Create()
	want("while it boots", 0)
	m.Join()
	want("once it serves", 1)
	m.Leave()
	want("after it has left", 0)

	_, m = start(t, strings.Replace(plain, "subnet: nodes", "subnet: nodes, loadBalancers: [{name: internal, backendPool: lost}]", 1))
	m.WantRejection("InvalidConfig: NotFound: the load balancer internal has no such backend pool")
	m.WantEmpty()
}

func TestWorkloadIdentity(t *testing.T) {
	b := fake.Start(t, fake.Options{}).Backend()
	b.Account.Secret, b.Account.WorkloadIdentity = nil, &v1beta1.WorkloadIdentity{Principal: fake.ClientID, Tenant: fake.Tenant}
	b.Account.IdentityToken = func(_ context.Context, audience string) (string, error) {
		return map[string]string{"api://AzureADTokenExchange": fake.IdentityToken}[audience], nil
	}
	providertest.NewMachine(t, New(), b, plain).Create()
	b.Account.WorkloadIdentity.Audience = "other"
	providertest.WantKind(t, providertest.NewMachine(t, New(), b, plain).TryCreate(), cloud.Unauthorized)
}

func TestShapes(t *testing.T) {
	_, m := start(t, plain)
	for size, want := range map[string]cloud.Shape{
		"standard_d2ps_v5":  {CPUs: 2, MemoryBytes: 8 << 30, Architecture: "arm64"},
		"Standard_E8-4s_v5": {CPUs: 4, MemoryBytes: 64 << 30, Architecture: "amd64"},
		"Standard_NV4as_v4": {CPUs: 4, MemoryBytes: 14 << 30, Architecture: "amd64", GPUs: 1, GPUResource: "amd.com/gpu"},
		"Premium_LRS":       {},
	} {
		m.Ref.Config.Azure.VMSize = size
		if got, err := m.Cloud.Shape(t.Context(), m.Ref.Config); got != want || (err == nil) != (want.CPUs > 0) {
			t.Errorf("%s: got %+v, %v; want %+v", size, got, err, want)
		}
	}
}

func TestNormalizeProviderID(t *testing.T) {
	normalize := provider{}.NormalizeProviderID
	want := normalize("azure:///subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/virtualMachines/a")
	for id, same := range map[string]bool{
		"azure:////subscriptions/S/resourcegroups/RG/providers/Microsoft.Compute/virtualMachines/a":   true,
		"azure://subscriptions/s/resourceGroups/rg/providers/microsoft.compute/virtualMachines/a":     true,
		"azure:///subscriptions/s/resourceGroups/other/providers/Microsoft.Compute/virtualMachines/a": false,
	} {
		if (normalize(id) == want) != same {
			t.Errorf("%s: want the same ID to be %t", id, same)
		}
	}
}
