package libvirt

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda-io/remuda/internal/provider/internal/providertest"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/libvirtd"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestMain(m *testing.M) {
	libvirtd.Isolate()
	os.Exit(m.Run())
}

// config describes a guest that stops in its firmware, since the base volume is blank.
func config(further string) string {
	return "libvirt: {domainType: qemu, cpus: 1, memory: 32Mi, baseVolume: base.qcow2, " + further + "}"
}

// lab is a real daemon, and what its administrator can see and do.
type lab struct {
	*libvirtd.Daemon
	t *testing.T
}

func newLab(t *testing.T, options libvirtd.Options) lab {
	t.Helper()
	l := lab{libvirtd.Start(t, options), t}
	l.addImage("base.qcow2", "qcow2")
	return l
}

func (l lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l lab) run(program string, args ...string) string {
	l.t.Helper()
	output, err := exec.Command(testenv.Program(l.t, program), args...).CombinedOutput()
	if err != nil {
		l.t.Fatalf("%s %q: %v: %s", program, args, err, output)
	}
	return string(output)
}

// addImage does not tell libvirt of the file, as someone who copies an image into the folder would not.
func (l lab) addImage(name, format string) string {
	path := filepath.Join(l.PoolDir, name)
	l.run("qemu-img", "create", "-f", format, path, "8M")
	return path
}

func (l lab) account() cloud.Account {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(l.CA)
	return cloud.Account{Endpoint: l.TLSURI(), TLS: &tls.Config{RootCAs: roots}, Secret: l.Secret()}
}

func (l lab) machine(further string) *providertest.Machine {
	return l.machineOf(l.account(), further)
}

func (l lab) machineOf(account cloud.Account, further string) *providertest.Machine {
	l.t.Helper()
	backend := cloudtest.Backend{Account: account, Advance: func(time.Duration) {}, Instances: l.instances, SideResources: l.leftovers}
	m := providertest.NewMachine(l.t, New(), backend, config(further))
	l.t.Cleanup(func() { l.must(m.Cloud.(cloud.Closer).Close(context.Background())) })
	return m
}

func (l lab) instances() (ids []string) {
	for _, domain := range l.Domains() {
		ids = append(ids, "libvirt://"+uuid.UUID(domain.UUID).String())
	}
	return ids
}

func (l lab) leftovers() []string {
	return slices.DeleteFunc(append(l.Volumes(), l.NVRAMs()...), func(name string) bool { return strings.HasPrefix(name, "base.") })
}

func (l lab) handle(providerID string) virt.Domain {
	l.t.Helper()
	handle, err := l.Client.DomainLookupByUUID(virt.UUID(uuid.MustParse(strings.TrimPrefix(providerID, "libvirt://"))))
	l.must(err)
	return handle
}

func (l lab) definition(providerID string) *libvirtxml.Domain {
	l.t.Helper()
	text, err := l.Client.DomainGetXMLDesc(l.handle(providerID), 0)
	l.must(err)
	var definition libvirtxml.Domain
	l.must(definition.Unmarshal(text))
	return &definition
}

// plant starts a domain as someone else would. Extra is XML for the domain, and devices for its devices.
func (l lab) plant(name, extra, devices string) string {
	l.t.Helper()
	handle, err := l.Client.DomainDefineXML(fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory unit="MiB">32</memory>%s
		<os><type arch="x86_64">hvm</type></os><devices>%s</devices></domain>`, name, extra, devices))
	l.must(err)
	l.must(l.Client.DomainCreate(handle))
	return "libvirt://" + uuid.UUID(handle.UUID).String()
}

func disk(path, target, extra string) string {
	return fmt.Sprintf(`<disk type="file"><driver type="raw"/><source file="%s"/><target dev="%s" bus="virtio"/>%s</disk>`, path, target, extra)
}

func (l lab) stop(providerID string) {
	l.t.Helper()
	l.must(ignore(l.Client.DomainDestroyFlags(l.handle(providerID), 0), virt.ErrOperationInvalid))
}

// undefine leaves the volumes, as virsh does.
func (l lab) undefine(providerID string) {
	l.t.Helper()
	l.stop(providerID)
	l.must(l.Client.DomainUndefineFlags(l.handle(providerID), virt.DomainUndefineNvram))
}

// seedFile returns a file of the last disk.
func (l lab) seedFile(providerID, name string) []byte {
	disks := l.definition(providerID).Devices.Disks
	return []byte(l.run("bsdtar", "-xOf", disks[len(disks)-1].Source.File.File, name))
}

// lease is an entry of the file in which libvirt's helper records what dnsmasq has given out.
type lease struct {
	IP     string `json:"ip-address"`
	MAC    string `json:"mac-address"`
	Expiry int64  `json:"expiry-time"`
}

// setLeases stands in for the DHCP client that a blank guest lacks.
func (l lab) setLeases(leases ...lease) {
	content, err := json.Marshal(append([]lease{}, leases...))
	l.must(err)
	l.must(os.WriteFile(filepath.Join(l.Dir, "lib/libvirt/dnsmasq", l.Bridge+".status"), content, 0o644))
}

// resets returns a function that counts how often libvirt has had QEMU reset a domain from now on.
func (l lab) resets() func(providerID string) int {
	ctx, cancel := context.WithCancel(context.Background())
	l.t.Cleanup(cancel)
	output := filepath.Join(l.t.TempDir(), "events")
	file, err := os.Create(output)
	l.must(err)
	defer func() { l.must(file.Close()) }()
	watch := exec.CommandContext(ctx, testenv.Program(l.t, "virsh"), "-c", l.SocketURI(), "qemu-monitor-event", "--loop")
	watch.Stdout = file
	l.must(watch.Start())
	l.t.Cleanup(func() { cancel(); _ = watch.Wait() })

	count := func(event, name, detail string) int {
		content, err := os.ReadFile(output)
		l.must(err)
		return len(regexp.MustCompile("event "+event+" .* for domain '"+name+"': .*"+detail).FindAll(content, -1))
	}
	return func(providerID string) int {
		// Events keep their order, so once a later one has come, none is on its way.
		handle := l.handle(providerID)
		before := count("RESUME", handle.Name, "")
		l.eventually("an event", func() bool {
			l.must(l.Client.DomainSuspend(handle))
			l.must(l.Client.DomainResume(handle))
			return count("RESUME", handle.Name, "") > before+1
		})
		// The firmware answers each with resets of its own.
		return count("RESET", handle.Name, "host-qmp-system-reset")
	}
}

func (l lab) eventually(what string, holds func() bool) {
	l.t.Helper()
	if wait.PollUntilContextTimeout(l.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		l.t.Fatalf("still waiting for %s", what)
	}
}
