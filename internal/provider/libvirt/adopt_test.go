package libvirt

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func adopt(t *testing.T, m *providertest.Machine, providerID string) error {
	m.Ref.ProviderID = providerID
	_, err := m.Cloud.(cloud.Adopter).Adopt(t.Context(), m.Ref)
	return err
}

func TestAnAdoptedDomainTakesOnlyItsOwnDisksWithIt(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	path := map[string]string{}
	for _, name := range []string{"own", "by-name", "media", "shared", "borrowed", "later"} {
		path[name] = l.addImage(name, "raw")
	}
	l.must(l.Client.StoragePoolRefresh(l.Pool(), 0))
	l.stop(l.plant("borrower", "", disk(path["borrowed"], "vda", "")))
	id := l.plant("old", `<metadata><x:note xmlns:x="urn:example">kept</x:note></metadata>`,
		disk(path["own"], "vda", "")+disk(path["media"], "vdb", "<readonly/>")+disk(path["shared"], "vdc", "<shareable/>")+disk(path["borrowed"], "vdd", "")+
			`<disk type="volume"><source pool="default" volume="by-name"/><target dev="vde" bus="virtio"/></disk>`)

	m := l.machine("")
	providertest.WantKind(t, adopt(t, m, "libvirt://"+strings.ToUpper(strings.TrimPrefix(id, "libvirt://"))), cloud.InvalidConfig)
	l.must(adopt(t, m, id))
	l.stop(id)
	l.must(l.Client.DomainAttachDeviceFlags(l.handle(id), disk(path["later"], "vdf", ""), uint32(virt.DomainAffectConfig)))
	if got := m.Listed(); got.Identity != m.Ref.Identity || !strings.Contains(l.definition(id).Metadata.XML, "kept") {
		t.Errorf("once stopped, it is %+v with the metadata %s", got, l.definition(id).Metadata.XML)
	}
	m.Delete()
	if got, want := l.leftovers(), []string{"borrowed", "later", "media", "shared"}; !slices.Equal(got, want) || len(l.Domains()) != 1 {
		t.Errorf("%q and %v are left, want %q and the borrower", got, l.Domains(), want)
	}
}

func TestATransientDomainIsNotAdopted(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	id := l.plant("old", "", "")
	l.must(l.Client.DomainUndefineFlags(l.handle(id), 0))
	providertest.WantKind(t, adopt(t, l.machine(""), id), cloud.InvalidConfig)
}

func TestAnotherInstallationAdoptsTheSeedToo(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	first, second := l.machine(""), l.machine("")
	first.Create()
	second.Ref.Installation = "second"
	l.must(adopt(t, second, first.Ref.ProviderID))
	first.Delete()
	if got := second.Listed(); got.State != v1beta1.InstanceRunning || len(l.leftovers()) != 2 {
		t.Fatalf("the first installation has left %+v and %q", got, l.leftovers())
	}
	second.Delete()
	second.WantEmpty()
}

func TestACopyThatSharesADiskKeepsIt(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	m := l.machine("")
	m.Create()
	original := l.definition(m.Ref.ProviderID)
	root := original.Devices.Disks[0].Source.File.File
	l.stop(m.Ref.ProviderID)
	l.plant("copy", fmt.Sprintf("<metadata>%s</metadata>", original.Metadata.XML), disk(root, "vda", ""))
	m.Delete()
	if got := l.leftovers(); len(got) != 1 || !strings.HasSuffix(root, got[0]) {
		t.Errorf("%q is left, want only %s", got, root)
	}
}

func TestAnEditOfTheMetadataShowsInListCalls(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	m := l.machine("")
	m.Create()
	m.Listed()
	l.run("virsh", "-c", l.SocketURI(), "metadata", m.Ref.Name, metadataNamespace, "--remove", "--live", "--config")
	m.Delete()
	if got, err := m.Cloud.List(t.Context(), cloud.Filter{Installation: m.Ref.Installation}); len(got) > 0 || err != nil || len(l.leftovers()) != 2 {
		t.Errorf("List = %+v, %v, and the pool has %q", got, err, l.leftovers())
	}
}

func TestWhatAnotherMachineWritesIsNoBaseVolume(t *testing.T) {
	l := newLab(t, libvirtd.Options{})
	byPath := l.addImage("by-path", "raw")
	l.addImage("by-name", "raw")
	l.must(l.Client.StoragePoolRefresh(l.Pool(), 0))
	id := l.plant("old", "", disk(byPath, "vda", "")+`<disk type="volume"><source pool="default" volume="by-name"/><target dev="vdb" bus="virtio"/></disk>`)
	l.must(adopt(t, l.machine(""), id))

	copier := l.machine("")
	copier.Ref.Key = "another"
	for _, volume := range []string{"by-path", "by-name"} {
		copier.Ref.Config.Libvirt.BaseVolume = volume
		copier.WantRejection("InvalidConfig: the base volume " + volume + " is the disk of a Machine")
	}
	copier.Ref.Config.Libvirt.StoragePool = logPool
	copier.WantRejection("InvalidConfig: the pool " + logPool + " is reserved")
}
