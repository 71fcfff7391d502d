package hypervisor

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/libvirtd"
)

func TestMain(m *testing.M) {
	libvirtd.Isolate()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantAdvice(t *testing.T, options Options, advice ...string) {
	t.Helper()
	_, err := Prepare(options)
	for _, want := range advice {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}

func TestAMissingDaemonAndABadImageAreBothNamed(t *testing.T) {
	page := filepath.Join(t.TempDir(), "debian.qcow2")
	must(t, os.WriteFile(page, bytes.Repeat([]byte("<html>"), 100), 0o644))
	wantAdvice(t, Options{Image: page, Socket: page + ".sock"}, "is not a disk image", "libvirt does not answer", "--libvirt-socket")
}

func TestPrepareNamesWhatIsMissingAndUploadsOnce(t *testing.T) {
	d := libvirtd.Start(t, libvirtd.Options{})
	options := Options{Image: filepath.Join(t.TempDir(), "image"), Socket: d.Socket, StoragePool: "nvme", Network: "lab"}
	wantAdvice(t, options, "cannot read the cloud image", "pool-define-as nvme", "no network lab")

	must(t, exec.Command("qemu-img", "create", "-f", "qcow2", options.Image, "1G").Run())
	options.StoragePool, options.Network = "default", "default"
	h, err := Prepare(options)
	must(t, err)
	if uri, err := v1beta1.ParseLibvirtURI(h.Endpoint); err != nil || uri.Socket != d.Socket || h.Gateway.String() != d.Gateway {
		t.Errorf("got %+v, %v", h, err)
	}

	volume := filepath.Join(d.PoolDir, h.Spec.BaseVolume)
	must(t, os.Truncate(volume, 1000))
	_, err = Prepare(options)
	must(t, err)
	if output, err := exec.Command("cmp", options.Image, volume).CombinedOutput(); err != nil || len(d.Volumes()) != 1 {
		t.Errorf("after an interrupted upload the volumes are %v: %s", d.Volumes(), output)
	}

	network, err := d.Client.NetworkLookupByName("default")
	must(t, err)
	must(t, d.Client.NetworkDestroy(network))
	must(t, d.Client.StoragePoolDestroy(d.Pool()))
	wantAdvice(t, options, "virsh pool-start default", "virsh net-start default")
}

func TestKVMIsUsedOnlyWhereItRunsOrdinaryGuests(t *testing.T) {
	for _, c := range []struct {
		host, guest, domain, flags string
		want                       v1beta1.LibvirtDomainType
	}{
		{"x86_64", "x86_64", "kvm", "fpu svm lm", v1beta1.LibvirtKVM},
		{"x86_64", "x86_64", "kvm", "fpu vmx", v1beta1.LibvirtKVM},
		{"x86_64", "x86_64", "kvm", "fpu svm_lock hypervisor", v1beta1.LibvirtQEMU},
		{"x86_64", "x86_64", "qemu", "fpu vmx", v1beta1.LibvirtQEMU},
		{"aarch64", "aarch64", "kvm", "", v1beta1.LibvirtKVM},
		{"aarch64", "x86_64", "qemu", "", ""},
	} {
		var capabilities libvirtxml.Caps
		must(t, capabilities.Unmarshal(fmt.Sprintf(`<capabilities><host><cpu><arch>%s</arch></cpu></host>
			<guest><arch name=%q><domain type=%q/></arch></guest></capabilities>`, c.host, c.guest, c.domain)))
		if got, err := chooseDomainType(&capabilities, []byte("flags\t\t: "+c.flags+"\n")); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
