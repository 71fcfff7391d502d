package libvirt

import (
	"encoding/xml"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/testenv"
)

// lint has xmllint check XML against one of libvirt's schemas.
func lint(t *testing.T, schema, text string) ([]byte, error) {
	t.Helper()
	testenv.Program(t, "virsh") // the schemas come with its library
	command := exec.Command(testenv.Program(t, "xmllint"), "--nonet", "--noout", "--relaxng", "/usr/share/libvirt/schemas/"+schema+".rng", "-")
	command.Stdin = strings.NewReader(text)
	return command.CombinedOutput()
}

// validated returns a document's XML, which has to match one of libvirt's schemas.
func validated(t *testing.T, schema string, document libvirtxml.Document) string {
	t.Helper()
	text, err := document.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if output, err := lint(t, schema, text); err != nil {
		t.Errorf("%v: %s\n%s", err, output, text)
	}
	return text
}

func TestDefinitionsMatchTheSchemas(t *testing.T) {
	for _, c := range []struct {
		spec, architecture string
		format             cloud.Format
		want               []string
	}{
		{"cpus: 1", "x86_64", cloud.CloudInit, []string{`<vcpu current="1">1</vcpu>`, `<domain type="kvm">`, `<cpu mode="host-passthrough">`, `machine="q35"`, `<source network="default">`}},
		{"domainType: qemu, cpus: 1", "x86_64", cloud.Ignition, []string{`<domain type="qemu">`, `<vcpu current="1">2</vcpu>`, `<cpu mode="maximum">`, `<sysinfo type="fwcfg">`}},
		{"cpus: 4, cpuMode: HostModel, firmware: UEFI, dataDisks: [{name: a, size: 1Gi}], networks: [{bridge: br0}, {network: b}]", "x86_64", cloud.CloudInit,
			[]string{`<cpu mode="host-model">`, `<os firmware="efi">`, `<source bridge="br0">`, `<target dev="vdc" bus="virtio">`}},
		{"cpus: 4, cpuMode: Custom, cpuModel: cortex-a72, firmware: UEFI", "aarch64", cloud.CloudInit, []string{`>cortex-a72</model>`, `arch="aarch64" machine="virt"`}},
	} {
		p := &plan{
			LibvirtSpec: providertest.Config(t, "libvirt: {memory: 8Gi, "+c.spec+"}").Libvirt, architecture: c.architecture, folder: "/images", diskBytes: 1 << 30,
			base: libvirtxml.StorageVolumeBackingStore{Path: "/images/base", Format: &libvirtxml.StorageVolumeTargetFormat{Type: "qcow2"}},
		}
		b, err := p.resolvedSpec(cloud.Ref{Name: "worker", Identity: cloud.Identity{Installation: "i", Key: "k"}},
			cloud.Boot{Format: c.format, UserData: []byte("secret"), Addresses: []cloud.StaticAddress{{Address: netip.MustParsePrefix("192.0.2.5/24")}}})
		if err != nil {
			t.Fatal(err)
		}
		text := validated(t, "domain", b.domain)
		for _, want := range c.want {
			if !strings.Contains(text, want) || strings.Contains(text, "secret") {
				t.Errorf("{%s}: want %s and no user data in\n%s", c.spec, want, text)
			}
		}
		for _, volume := range append(b.disks, b.boot) {
			validated(t, "storagevol", &volume)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	id := cloud.Identity{Installation: "installation", Key: "key", Namespace: "team-a", Machine: "worker", Owner: "workers"}
	if got := volumePrefix(id); got != "remuda-installation-key-" {
		t.Errorf("volumes start with %s", got)
	}
	record := newMetadata(id, ownUUID(id).String())
	record.Pool, record.Adopted, record.Addresses = "default", []string{"/a"}, []staticAddress{{"02:00:00:00:00:01", netip.MustParseAddr("192.0.2.5")}}
	const want = `<machine xmlns="https://machine.remuda.io/libvirt" installation="installation" key="key" namespace="team-a" name="worker" owner="workers" ` +
		`domain="ed0f9456-9c23-5b52-943a-cf3a816a368e" pool="default"><adopted>/a</adopted><address mac="02:00:00:00:00:01" ip="192.0.2.5"></address></machine>`
	if got, err := xml.Marshal(record); string(got) != want {
		t.Errorf("the metadata is %s, %v", got, err)
	}
}

func TestOnlyAGuestThatCannotCarryOnIsStopped(t *testing.T) {
	for p, want := range map[power]v1beta1.InstanceState{
		{virt.DomainShutdown, 0}:                                v1beta1.InstanceRunning,
		{virt.DomainPaused, int32(virt.DomainPausedStartingUp)}: v1beta1.InstanceStarting,
		{virt.DomainPaused, int32(virt.DomainPausedIoerror)}:    v1beta1.InstanceUnknown,
		{virt.DomainPmsuspended, 0}:                             v1beta1.InstanceUnknown,
		{virt.DomainShutoff, int32(virt.DomainShutoffSaved)}:    v1beta1.InstanceUnknown,
		{virt.DomainShutoff, int32(virt.DomainShutoffMigrated)}: v1beta1.InstanceUnknown,
		{virt.DomainShutoff, int32(virt.DomainShutoffCrashed)}:  v1beta1.InstanceStopped,
		{virt.DomainNostate, 0}:                                 v1beta1.InstanceUnknown,
	} {
		if got := p.instanceState(); got != want {
			t.Errorf("%+v is %s, want %s", p, got, want)
		}
	}
}
