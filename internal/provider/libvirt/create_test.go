package libvirt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func (l lab) wantPrivate() {
	l.t.Helper()
	for _, name := range l.Volumes() {
		info, err := os.Stat(filepath.Join(l.PoolDir, name))
		l.must(err)
		if strings.HasPrefix(name, "remuda-") && info.Mode().Perm() != 0o600 {
			l.t.Errorf("%s has the mode %s", name, info.Mode())
		}
	}
}

func TestAMachineWithEverything(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	base := l.addImage("base.img", "raw")
	m := l.machine(fmt.Sprintf(`diskSize: 64Mi, firmware: UEFI, dataDisks: [{name: logs, size: 16Mi}],
		networks: [{network: default}, {bridge: %s, ipPools: [v4, v6]}]`, l.Bridge))
	spec := m.Ref.Config.Libvirt
	spec.BaseVolume, spec.CPUs, spec.Memory = "base.img", 2, new(resource.MustParse("128Mi"))
	m.Ref.Owner = `<a href="&">`
	m.Boot.Addresses = []cloud.StaticAddress{
		{Interface: 1, Address: netip.MustParsePrefix("192.0.2.20/24"), Gateway: netip.MustParseAddr("192.0.2.1")},
		{Interface: 1, Address: netip.MustParsePrefix("2001:db8::20/64")},
	}
	m.Create()

	got := l.definition(m.Ref.ProviderID)
	if got.VCPU.Value != 2 || got.Memory.Value != 128<<10 || got.OS.Loader == nil || got.OS.Loader.Secure == "yes" || len(l.NVRAMs()) != 1 {
		t.Errorf("%d CPUs, %d KiB, the loader %+v and the variables %q", got.VCPU.Value, got.Memory.Value, got.OS.Loader, l.NVRAMs())
	}
	for i, want := range []string{
		`{format: qcow2, virtual-size: 67108864, backing-filename: ` + base + `, backing-filename-format: raw}`,
		`{format: qcow2, virtual-size: 16777216, backing-filename: null}`,
	} {
		providertest.WantJSON(t, json.RawMessage(l.run("qemu-img", "info", "-U", "--output=json", got.Devices.Disks[i].Source.File.File)), want)
	}
	if data, seed := got.Devices.Disks[1], got.Devices.Disks[2]; data.Serial != "logs" || seed.Target.Bus != "virtio" || seed.ReadOnly == nil {
		t.Errorf("the data disk is %+v, and the seed %+v", data, seed)
	}
	cards := got.Devices.Interfaces
	providertest.WantJSON(t, json.RawMessage(l.seedFile(m.Ref.ProviderID, "NETWORK-CONFIG")), fmt.Sprintf(`{version: 2, ethernets: {
		net0: {match: {macaddress: %q}, dhcp4: true},
		net1: {match: {macaddress: %q}, dhcp4: false, addresses: [192.0.2.20/24, "2001:db8::20/64"], routes: [{via: 192.0.2.1}]}}}`,
		cards[0].MAC.Address, cards[1].MAC.Address))
	if autostart, err := l.Client.DomainGetAutostart(l.handle(m.Ref.ProviderID)); autostart != 1 {
		t.Errorf("autostart is %d, %v", autostart, err)
	}
	if _, err := os.Stat(l.ConsolePath(m.Ref.Name)); err != nil {
		t.Error(err)
	}
	l.wantPrivate()

	const future = 1 << 33
	l.setLeases(lease{"192.0.2.150", cards[0].MAC.Address, future + 1}, lease{"192.0.2.149", cards[0].MAC.Address, future}, lease{"192.0.2.151", "02:00:00:00:00:01", future})
	listed := m.Listed()
	if got, want := addressesOf(listed), []string{"192.0.2.150", "192.0.2.20", "2001:db8::20", "worker-1"}; !slices.Equal(got, want) || listed.Identity != m.Ref.Identity {
		t.Errorf("List shows %q and %+v, want %q and %+v", got, listed.Identity, want, m.Ref.Identity)
	}
	l.run("virsh", "-c", l.SocketURI(), "snapshot-create-as", m.Ref.Name, "backup", "--disk-only")
	m.Delete()
	m.WantEmpty()
	if got := l.Volumes(); !slices.Equal(got, []string{"base.img", "base.qcow2"}) {
		t.Errorf("the pool has %q", got)
	}
}

func addressesOf(instance cloud.Instance) (addresses []string) {
	for _, address := range instance.Addresses {
		addresses = append(addresses, address.Address)
	}
	return addresses
}

func TestIgnitionComesByFirmwareConfig(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	m := l.machine("networks: [" + strings.Repeat("{network: default}, ", 10) + "]")
	m.Boot = cloud.Boot{Format: cloud.Ignition, UserData: []byte(`{"ignition":{"version":"3.3.0"}}`)}
	m.Create()
	got := l.definition(m.Ref.ProviderID)
	log, err := os.ReadFile(filepath.Join(l.Dir, "log/libvirt/qemu/worker-1.log"))
	l.must(err)
	file := got.SysInfo[0].FWCfg.Entry[0].File
	for _, name := range []string{"opt/com.coreos/config", "opt/org.flatcar-linux/config"} {
		if !bytes.Contains(log, []byte("-fw_cfg name="+name+",file="+file)) {
			t.Errorf("QEMU was not given %s:\n%s", name, log)
		}
	}
	if content, err := os.ReadFile(file); !bytes.Equal(content, m.Boot.UserData) {
		t.Errorf("the guest reads %q, %v", content, err)
	}
	// Ignition's network files find the adapters by these addresses.
	for i, card := range got.Devices.Interfaces {
		if want := m.Ref.MAC(i); card.MAC.Address != want {
			t.Errorf("adapter %d has the address %s, want %s", i, card.MAC.Address, want)
		}
	}
	l.wantPrivate()
	m.Delete()
	m.WantEmpty()
}

func TestRejections(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	l.addImage("base.vmdk", "vmdk")
	for want, change := range map[string]func(*v1beta1.LibvirtSpec){
		`InvalidConfig: the account's serviceEndpoints have no hypervisor "other"`: func(s *v1beta1.LibvirtSpec) { s.Host = "other" },
		"InvalidConfig: looking for the pool other":                                func(s *v1beta1.LibvirtSpec) { s.StoragePool = "other" },
		"InvalidConfig: the base volume base.vmdk is neither qcow2 nor raw":        func(s *v1beta1.LibvirtSpec) { s.BaseVolume = "base.vmdk" },
		"InvalidConfig: diskSize 4Mi is less than the 8Mi of the base volume":      func(s *v1beta1.LibvirtSpec) { s.DiskSize = new(resource.MustParse("4Mi")) },
		"InvalidConfig: defining the domain worker-1":                              func(s *v1beta1.LibvirtSpec) { s.CPUs = 1024 },
		"InvalidConfig: the hypervisor at the account's endpoint has no virtual network": func(s *v1beta1.LibvirtSpec) {
			s.Networks = []v1beta1.LibvirtNetwork{{Network: `"/><x`}}
		},
		"CloudError: starting the domain worker-1": func(s *v1beta1.LibvirtSpec) { s.Networks = []v1beta1.LibvirtNetwork{{Bridge: "missing0"}} },
		"NoCapacity: the hypervisor at the account's endpoint has no capacity for 1Pi of memory": func(s *v1beta1.LibvirtSpec) {
			s.Memory = new(resource.MustParse("1Pi"))
		},
	} {
		m := l.machine("")
		change(m.Ref.Config.Libvirt)
		m.WantRejection(want)
		m.Delete()
		m.WantEmpty()
	}
}

func TestTheMemoryOfRunningGuestsIsTaken(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	l.plant("other", "", "")
	_, totalKiB, _, _, _, _, _, _, err := l.Client.NodeGetInfo()
	l.must(err)
	m := l.machine("")
	m.Ref.Config.Libvirt.Memory = resource.NewQuantity(int64(totalKiB>>10-16)<<20, resource.BinarySI)
	err = m.TryCreate()
	providertest.WantKind(t, err, cloud.NoCapacity)
	if !strings.Contains(err.Error(), "its running guests have 32Mi") {
		t.Error(err)
	}
}

func TestAnInactivePoolIsWaitedForAndNeverTakenForEmpty(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	m := l.machine("")
	l.must(l.Client.StoragePoolDestroy(l.Pool()))
	m.WantRejection("CloudError: refreshing the pool default")
	m.Delete()

	l.must(l.Client.StoragePoolCreate(l.Pool(), 0))
	m.Create()
	l.must(l.Client.StoragePoolDestroy(l.Pool()))
	if progress, err := m.Cloud.Delete(t.Context(), m.Ref); progress.Done || err == nil || len(l.Domains()) != 1 {
		t.Fatalf("Delete = %+v, %v, and left the domains %v", progress, err, l.Domains())
	}
	l.must(l.Client.StoragePoolCreate(l.Pool(), 0))
	m.Delete()
	m.WantEmpty()
}
