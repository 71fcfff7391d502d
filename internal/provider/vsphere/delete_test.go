package vsphere

import (
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestDeleteWaitsForACloneThatItDidNotStart(t *testing.T) {
	l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
	must(l.connect().Ensure(t.Context(), *ref, cloud.Boot{}))
	restarted := l.connect()
	for range 10 {
		if must(restarted.Delete(t.Context(), *ref)).Done {
			t.Fatal("done while the clone runs")
		}
	}
	check(t, l.drive(restarted.Delete, ref))
	l.wantNoVMs()
}

// attachVolume adds a disk in a directory of its own, as a storage driver does, and returns a test of whether its file exists.
func attachVolume(l *lab, name string) (exists func() bool) {
	ctx, devices := l.t.Context(), l.devices(name)
	datastore := must(l.finder.Datastore(ctx, vcsim.Datastore))
	check(l.t, object.NewFileManager(l.Admin).MakeDirectory(ctx, datastore.Path("kubevols"), must(l.finder.Datacenter(ctx, vcsim.Datacenter)), true))
	disk := devices.CreateDisk(must(devices.FindDiskController("")), datastore.Reference(), datastore.Path("kubevols/pv.vmdk"))
	disk.CapacityInKB = 1024
	check(l.t, must(l.Object(name)).AddDevice(ctx, disk))
	return func() bool {
		_, err := datastore.Stat(ctx, "kubevols/pv.vmdk")
		return err == nil
	}
}

func TestAVolumeOutlivesItsVM(t *testing.T) {
	for name, start := range map[string]func(*lab, *vCenter, *cloud.Ref) func() bool{
		"created": func(l *lab, v *vCenter, ref *cloud.Ref) func() bool {
			l.create(v, ref)
			return attachVolume(l, ref.Name)
		},
		"adopted": func(l *lab, v *vCenter, ref *cloud.Ref) func() bool {
			check(l.t, l.Create(l.t.Context(), vcsim.VM{Name: ref.Name, UUID: "4230ABCD-0000-4000-8000-000000000001", PowerState: types.VirtualMachinePowerStatePoweredOn}))
			check(l.t, l.Edit(ref.Name, func(vm *simulator.VirtualMachine) { vm.Config.Uuid = "4230abcd-0000-4000-8000-000000000001" }))
			exists := attachVolume(l, ref.Name)
			ref.ProviderID = "vsphere://4230ABCD-0000-4000-8000-000000000001"
			check(l.t, l.drive(v.Adopt, ref))
			if got := parseMark(l.vm(ref.Name).ExtraConfig[ownerTagKey]).disks; len(got) != 1 || got[0] != "scsi0.0" {
				l.t.Errorf("adopted the disks %v", got)
			}
			return exists
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
			v := l.connect()
			exists := start(l, v, ref)
			check(t, l.drive(v.Delete, ref))
			if l.wantNoVMs(); !exists() {
				t.Error("the volume was destroyed")
			}
		})
	}
}

func TestOnlyDisksThatWereCreatedWithTheVMAreDeletedWithIt(t *testing.T) {
	file := func(name string) types.BaseVirtualDeviceBackingInfo {
		return &types.VirtualDiskFlatVer2BackingInfo{VirtualDeviceFileBackingInfo: types.VirtualDeviceFileBackingInfo{FileName: name}}
	}
	for name, c := range map[string]struct {
		unit    int32
		backing types.BaseVirtualDeviceBackingInfo
		id      *types.ID
		foreign bool
	}{
		"its own":                        {backing: file("[a] w/w.vmdk")},
		"its own, on another datastore":  {backing: file("[b] w/w.vmdk")},
		"a volume in a slot of its own":  {backing: file("[a] kubevols/pv.vmdk"), foreign: true},
		"a volume that a move pulled in": {unit: 1, backing: file("[a] w/w_1.vmdk"), foreign: true},
		"a first-class disk":             {backing: file("[a] w/w.vmdk"), id: &types.ID{Id: "x"}, foreign: true},
		"a raw device":                   {backing: &types.VirtualDiskRawDiskMappingVer1BackingInfo{}, foreign: true},
	} {
		controller := &types.ParaVirtualSCSIController{}
		controller.Key = 1000
		disk := &types.VirtualDisk{VDiskId: c.id, VirtualDevice: types.VirtualDevice{Key: 2000, ControllerKey: 1000, UnitNumber: &c.unit, Backing: c.backing}}
		vm := &vm{ownerTag: ownerTag{disks: []string{"scsi0.0"}}, configFile: "[a] w/w.vmx", devices: object.VirtualDeviceList{controller, disk}}
		if got := len(foreignDisks(vm)) == 1; got != c.foreign {
			t.Errorf("%s: foreign = %t", name, got)
		}
	}
}

func TestARenamedVMIsStillDeleted(t *testing.T) {
	l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
	l.create(l.connect(), ref)
	check(t, l.Await(must(l.Object("w-1")).Rename(t.Context(), "renamed")))
	ref.Observed = nil
	check(t, l.drive(l.connect().Delete, ref))
	l.wantNoVMs()
}

func TestAnAdoptedVMKeepsItsNotesBelowTheMark(t *testing.T) {
	const uuid = "4230abcd-0000-4000-8000-000000000001"
	l, ref := newLab(t, vcsim.Options{}), newRef("w-1", nil)
	check(t, l.Create(t.Context(), vcsim.VM{Name: "w-1"}))
	check(t, l.Edit("w-1", func(vm *simulator.VirtualMachine) {
		vm.Config.Uuid, vm.Config.Annotation = uuid, notePrefix+"earlier\nAsk the database team"
	}))
	ref.ProviderID = providerIDPrefix + uuid
	check(t, l.drive(l.connect().Adopt, ref))

	var notes string
	check(t, l.Edit("w-1", func(vm *simulator.VirtualMachine) { notes = vm.Config.Annotation }))
	if want := notePrefix + l.vm("w-1").ExtraConfig[ownerTagKey] + "\nAsk the database team"; notes != want {
		t.Errorf("the notes are %q, want %q", notes, want)
	}
}
