package vsphere

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/cluster"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestManyMachinesShareTheirReads(t *testing.T) {
	const count = 30
	l := newLab(t, vcsim.Options{})
	v := l.connect()
	var refs []*cloud.Ref
	for i := range count {
		refs = append(refs, newRef(fmt.Sprintf("w-%d", i), nil))
	}
	l.create(v, refs...)
	up := l.totalCalls()
	if len(l.VMs()) != count || l.Calls()["CloneVM_Task"] != count || up > 2*count {
		t.Errorf("%d VMs took the calls %v", len(l.VMs()), l.Calls())
	}
	check(t, l.drive(v.Delete, refs...))
	l.wantNoVMs()
	if down := l.totalCalls() - up; down > 5*count/2 {
		t.Errorf("deleting took %d calls: %v", down, l.Calls())
	}
}

func TestTheCloneHasAllItsHardware(t *testing.T) {
	l, ctx := newLab(t, vcsim.Options{}), t.Context()
	folder := must(must(l.finder.Folder(ctx, "/DC0/vm")).CreateFolder(ctx, "k8s [prod]"))
	pool := must(must(l.finder.ResourcePool(ctx, "DC0_C0/Resources")).Create(ctx, "workers", types.DefaultResourceConfigSpec()))
	ref := newRef("w-1", func(s *v1beta1.VSphereSpec) {
		s.Folder, s.ResourcePool, s.CoresPerSocket, s.DiskSize = "k8s [prod]", "workers", 2, new(resource.MustParse("60Gi"))
		for i := range 16 {
			s.DataDisks = append(s.DataDisks, v1beta1.VSphereDisk{Name: fmt.Sprint(i), Size: resource.MustParse("1Gi")})
		}
		s.DataDisks[0].ProvisioningMode = v1beta1.VSphereEagerlyZeroed
		s.Networks = []v1beta1.VSphereNetwork{{Name: vcsim.Network}, {Name: "DC0_DVPG0"}}
		s.PCIDevices = []v1beta1.VSpherePCIDevice{{VGPUProfile: "grid_t4-4q"}, {VendorID: 0x8086, DeviceID: 0x1572}}
		s.ExtraConfig = map[string]string{"stealclock.enable": "TRUE"}
	})
	v := l.connect()
	l.create(v, ref)

	request, vm, devices := l.requests[0], l.vm("w-1"), l.devices("w-1")
	if config := request.Spec.Config; request.Folder != folder.Reference() || *request.Spec.Location.Pool != pool.Reference() ||
		*config.NumCoresPerSocket != 2 || !*config.MemoryReservationLockedToMax {
		t.Errorf("the request is %+v", request)
	}
	if vm.CPUs != 4 || vm.MemoryMiB != 16384 || vm.ExtraConfig["stealclock.enable"] != "TRUE" || vm.ExtraConfig["disk.EnableUUID"] != "TRUE" {
		t.Errorf("the VM is %+v", vm)
	}
	var slots []string
	for _, disk := range disksOf(devices) {
		slot, backing := slotOf(devices, disk), disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
		slots = append(slots, slot)
		if slot == "scsi0.0" && capacityOf(disk) != 60<<30 || (slot == "scsi0.1") != *backing.EagerlyScrub || slot == "scsi0.7" {
			t.Errorf("%s: %d bytes, %+v", slot, capacityOf(disk), backing)
		}
	}
	if len(slots) != 17 || !slices.Contains(slots, "scsi1.1") {
		t.Errorf("the disks are at %v", slots)
	}
	if got := len(devices.SelectByType(&types.VirtualEthernetCard{})); got != 2 || len(devices.SelectByType(&types.VirtualVmxnet3{})) != 2 {
		t.Errorf("%d adapters, want two vmxnet3", got)
	}
	if got := len(devices.SelectByType(&types.VirtualPCIPassthrough{})); got != 2 {
		t.Errorf("%d PCI devices", got)
	}
	want := cloud.Shape{CPUs: 4, MemoryBytes: 16 << 30, DiskBytes: 60 << 30, GPUs: 1, GPUResource: "nvidia.com/gpu", Architecture: "amd64"}
	if got := must(v.Shape(ctx, ref.Config)); got != want {
		t.Errorf("Shape = %+v", got)
	}

	check(t, l.drive(v.Delete, ref))
	if l.Calls()["ReconfigVM_Task"] != 0 {
		t.Error("the VM's own disks were detached, and so leaked")
	}
}

func TestALinkedCloneOnADatastoreCluster(t *testing.T) {
	l, ctx := newLab(t, vcsim.Options{}), t.Context()
	datastore := must(l.finder.Datastore(ctx, vcsim.Datastore)).Reference()
	pod := must(must(l.finder.Folder(ctx, "/DC0/datastore")).CreateStoragePod(ctx, "pod"))
	ref := newRef("w-1", func(s *v1beta1.VSphereSpec) {
		*s = v1beta1.VSphereSpec{Datacenter: s.Datacenter, Template: s.Template, CloneMode: v1beta1.VSphereLinkedClone, Snapshot: "base", DatastoreCluster: "pod"}
	})
	v := l.connect()
	check(t, l.Await(pod.MoveInto(ctx, []moref{datastore})))
	l.create(v, ref)
	if spec := l.requests[0].Spec; spec.Snapshot == nil || spec.Location.DiskMoveType != "createNewChildDiskBacking" || *spec.Location.Datastore != datastore {
		t.Errorf("the request is %+v", spec)
	}
	if got := must(v.Shape(ctx, ref.Config)); got.CPUs != 2 || got.MemoryBytes != 4<<30 || got.DiskBytes != 10<<30 {
		t.Errorf("Shape = %+v, want the template's", got)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	v := l.connect()
	for field, edit := range map[string]func(*v1beta1.VSphereSpec){
		"datacenter":       func(s *v1beta1.VSphereSpec) { s.Datacenter = "none" },
		"cluster":          func(s *v1beta1.VSphereSpec) { s.Cluster = "none" },
		"resourcePool":     func(s *v1beta1.VSphereSpec) { s.ResourcePool = "none" },
		"folder":           func(s *v1beta1.VSphereSpec) { s.Folder = "none" },
		"datastore":        func(s *v1beta1.VSphereSpec) { s.Datastore = "none" },
		"datastoreCluster": func(s *v1beta1.VSphereSpec) { s.DatastoreCluster = "none" },
		"template":         func(s *v1beta1.VSphereSpec) { s.Template = "ubuntu-*" },
		"snapshot":         func(s *v1beta1.VSphereSpec) { s.CloneMode, s.Snapshot = v1beta1.VSphereLinkedClone, "none" },
		"diskSize":         func(s *v1beta1.VSphereSpec) { s.DiskSize = new(resource.MustParse("1Gi")) },
		"networks[0].name": func(s *v1beta1.VSphereSpec) { s.Networks = []v1beta1.VSphereNetwork{{Name: "none"}} },
		"tagIDs[0]":        func(s *v1beta1.VSphereSpec) { s.TagIDs = []string{"urn:vmomi:InventoryServiceTag:none:GLOBAL"} },
		"vmGroup":          func(s *v1beta1.VSphereSpec) { s.VMGroup = "none" },
	} {
		wantKind(t, l.drive(ensureWith(v, cloud.Boot{}), newRef(field, edit)), cloud.InvalidConfig, "provider.vsphere."+field+":")
	}
	l.wantNoVMs()
}

func TestTagsGroupsAndAntiAffinityComeBeforePowerOn(t *testing.T) {
	l, ctx := newLab(t, vcsim.Options{}), t.Context()
	tagging, modules := tags.NewManager(l.restClient()), cluster.NewManager(l.restClient())
	tag := must(tagging.CreateTag(ctx, &tags.Tag{Name: "prod", CategoryID: must(tagging.CreateCategory(ctx, &tags.Category{Name: "env"}))}))
	compute := must(l.finder.ClusterComputeResource(ctx, vcsim.Cluster))
	other := must(l.finder.VirtualMachine(ctx, vcsim.Template)).Reference()
	check(t, l.Await(compute.Reconfigure(ctx, &types.ClusterConfigSpecEx{GroupSpec: []types.ClusterGroupSpec{{
		ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationAdd},
		Info:            &types.ClusterVmGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: "east"}, Vm: []moref{other}},
	}}}, true)))
	var refs []*cloud.Ref
	for _, name := range []string{"w-1", "w-2", "w-3"} {
		refs = append(refs, newRef(name, func(s *v1beta1.VSphereSpec) { s.TagIDs, s.VMGroup, s.AntiAffinityGroup = []string{tag}, "east", "etcd" }))
	}
	v := l.connect()
	l.create(v, refs[0], refs[1])
	l.expireLogins()
	l.create(l.connect(), refs[2])

	members := must(compute.Configuration(ctx)).Group[0].(*types.ClusterVmGroup).Vm
	all := must(modules.ListModules(ctx))
	if len(members) != 4 || members[0] != other || len(all) != 1 || len(must(modules.ListModuleMembers(ctx, all[0].Module))) != 3 {
		t.Fatalf("the VM group has %v, and the modules are %v", members, all)
	}
	for i, vm := range l.VMs() {
		if l.requests[i].Spec.PowerOn || !vm.PoweredOn() || !slices.Equal(must(tagging.ListAttachedTags(ctx, vm.Ref)), []string{tag}) {
			t.Errorf("%s was on too early, is off, or lacks its tag", vm.Name)
		}
	}
	if rules := must(compute.Configuration(ctx)).Rule; len(rules) > 0 {
		t.Errorf("a rule would block maintenance: %v", rules)
	}

	check(t, l.drive(v.Delete, refs[0], refs[1]))
	if got := must(modules.ListModuleMembers(ctx, all[0].Module)); len(got) != 1 {
		t.Errorf("the module has %v", got)
	}
	check(t, l.drive(l.connect().Delete, refs[2]))
	if left := must(modules.ListModules(ctx)); len(left) > 0 {
		t.Errorf("leaked %v", left)
	}
}

func TestARestartStartsNoSecondClone(t *testing.T) {
	l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
	for range 3 {
		v := l.connect()
		must(v.Ensure(t.Context(), *ref, cloud.Boot{}))
		must(v.Ensure(t.Context(), *ref, cloud.Boot{}))
	}
	if got := l.Calls()["CloneVM_Task"]; got != 1 {
		t.Errorf("%d clones", got)
	}
}

func TestAVMThatFindsNoCapacityToStartIsRemoved(t *testing.T) {
	l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
	l.OnClone(func(request *types.CloneVM_Task) types.BaseMethodFault {
		marked := ownerTag{Identity: ref.Identity, disks: []string{"scsi0.0"}}
		if err := l.Create(t.Context(), vcsim.VM{Name: request.Name, ExtraConfig: map[string]string{ownerTagKey: marked.String()}}); err != nil {
			t.Error(err)
		}
		return &types.InsufficientMemoryResourcesFault{}
	})
	wantKind(t, l.drive(ensureWith(l.connect(), cloud.Boot{}), ref), cloud.NoCapacity, "InsufficientMemory")
	l.wantNoVMs()
}

func TestAVMThatVCenterCannotReadIsUnknown(t *testing.T) {
	l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
	v := l.connect()
	l.create(v, ref)
	must(v.List(t.Context(), cloud.Filter{Installation: "lab"}))
	var config *types.VirtualMachineConfigInfo
	check(t, l.Edit("w-1", func(vm *simulator.VirtualMachine) {
		config, vm.Config = vm.Config, &types.VirtualMachineConfigInfo{}
		vm.Summary.Config.Annotation = l.requests[0].Spec.Config.Annotation
		vm.Runtime.ConnectionState, vm.Runtime.PowerState = types.VirtualMachineConnectionStateInaccessible, types.VirtualMachinePowerStatePoweredOff
	}))
	for _, v := range []*vCenter{v, l.connect()} {
		got := must(v.List(t.Context(), cloud.Filter{Installation: "lab"}))
		if len(got) != 1 || got[0].State != v1beta1.InstanceUnknown || got[0].ProviderID != ref.ProviderID {
			t.Errorf("List = %+v", got)
		}
		wantKind(t, l.drive(v.Delete, ref), cloud.Transient, "inaccessible")
	}
	check(t, l.Edit("w-1", func(vm *simulator.VirtualMachine) {
		vm.Config, vm.Runtime.ConnectionState = config, types.VirtualMachineConnectionStateConnected
	}))
	check(t, l.drive(v.Delete, ref))
	l.wantNoVMs()
}

func TestStaticAddressesReachTheGuest(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	v := l.connect()
	addresses := []cloud.StaticAddress{
		{Address: netip.MustParsePrefix("192.0.2.10/24"), Gateway: netip.MustParseAddr("192.0.2.1"), Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.53")}},
		{Address: netip.MustParsePrefix("2001:db8::10/64"), Gateway: netip.MustParseAddr("2001:db8::1")},
	}
	create := func(name string, format cloud.Format) (settings map[string]string, macs []any) {
		ref := newRef(name, func(s *v1beta1.VSphereSpec) {
			s.Networks = []v1beta1.VSphereNetwork{{Name: vcsim.Network}, {Name: "DC0_DVPG0"}}
		})
		check(t, l.drive(ensureWith(v, cloud.Boot{Format: format, Gzipped: true, UserData: []byte("data"), Addresses: addresses}), ref))
		for _, card := range l.devices(name).SelectByType(&types.VirtualEthernetCard{}) {
			macs = append(macs, card.(types.BaseVirtualEthernetCard).GetVirtualEthernetCard().MacAddress)
		}
		return l.vm(name).ExtraConfig, macs
	}

	settings, macs := create("ubuntu", cloud.CloudInit)
	want := fmt.Sprintf(`{"instance-id":"keyubuntu","local-hostname":"ubuntu","network":{"version":2,"ethernets":{`+
		`"net0":{"match":{"macaddress":"%s"},"dhcp4":false,"addresses":["192.0.2.10/24","2001:db8::10/64"],`+
		`"routes":[{"to":"0.0.0.0/0","via":"192.0.2.1","metric":10},{"to":"::/0","via":"2001:db8::1","metric":11}],"nameservers":{"addresses":["192.0.2.53"]}},`+
		`"net1":{"match":{"macaddress":"%s"},"dhcp4":true}}}}`, macs...)
	if diff := cmp.Diff(want, string(must(base64.StdEncoding.DecodeString(settings["guestinfo.metadata"])))); diff != "" {
		t.Error(diff)
	}

	settings, macs = create("flatcar", cloud.Ignition)
	want = fmt.Sprintf("ifname=net0:%s ip=192.0.2.10::192.0.2.1:255.255.255.0::net0:off nameserver=192.0.2.53 "+
		"ip=[2001:db8::10]::[2001:db8::1]:64::net0:off ifname=net1:%s ip=net1:dhcp", macs...)
	if diff := cmp.Diff(want, settings["guestinfo.afterburn.initrd.network-kargs"]); diff != "" || settings["guestinfo.ignition.config.data.encoding"] != "gzip+base64" {
		t.Errorf("%s in %v", diff, settings)
	}
}

func TestARejectedPasswordIsNotRepeated(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	account := l.account()
	v := must(New().Connect(t.Context(), account)).(*vCenter)
	account.Secret["password"] = []byte("changed")
	rejected, _ := connect(t.Context(), account)
	v.soapLogin.perform = rejected.soapLogin.perform
	must(v.List(t.Context(), cloud.Filter{Installation: "lab"}))
	l.expireLogins()
	before := l.Calls()["Login"]
	for range 5 {
		_, err := v.List(t.Context(), cloud.Filter{Installation: "lab"})
		wantKind(t, err, cloud.Unauthorized, "logging in")
	}
	if got := l.Calls()["Login"] - before; got != 1 {
		t.Errorf("%d logins", got)
	}
}

func TestAnotherMachineIsNoTemplate(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	v := l.connect()
	l.create(v, newRef("theirs", nil))
	copier := newRef("copier", func(s *v1beta1.VSphereSpec) { s.Template = "theirs" })
	wantKind(t, l.drive(ensureWith(v, cloud.Boot{}), copier), cloud.InvalidConfig, "ownership marker")

	check(t, l.PowerOff(t.Context(), "theirs"))
	check(t, must(l.Object("theirs")).MarkAsTemplate(t.Context()))
	must(v.Check(t.Context(), *copier))
}

func TestATagIDStaysInItsPath(t *testing.T) {
	l := newLab(t, vcsim.Options{})
	ref := newRef("w-1", func(s *v1beta1.VSphereSpec) { s.TagIDs = []string{"urn:vmomi:InventoryServiceTag:a/../../category"} })
	_, err := l.connect().Check(t.Context(), *ref)
	wantKind(t, err, cloud.InvalidConfig, "has no slash")
}
