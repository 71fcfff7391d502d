package libvirtd

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/test/testenv"
)

// Gateway is the test's own address, as the guests of a daemon with the default Options see it.
const Gateway = "192.0.2.1"

//go:embed daemon.sh
var script string

// Options change a daemon. Two that run at once need different gateways.
type Options struct {
	// Gateway is the hypervisor's IPv4 address in its /24. The default is the constant Gateway.
	Gateway string
}

// Daemon is a running libvirtd in system mode. It has the directory pool "default", and the virtual network
// "default", whose DHCP server gives out .100 to .199, names the gateway as router, and names no resolver.
type Daemon struct {
	// Client is connected through Socket. Resume replaces it.
	Client *libvirt.Libvirt
	// Dir contains all the daemon's state: what it knows as /var/lib is lib there, and /var/log is log.
	Dir string
	// PoolDir is the folder of the pool, and Socket the daemon's socket.
	PoolDir, Socket string
	// MountNamespace is the daemon's, for nsenter.
	MountNamespace string
	// Gateway is the address of the virtual network's Bridge.
	Gateway, Bridge string
	// TLSAddress is host:port of the TLS listener, on Gateway.
	TLSAddress string
	// CA signed the listener's certificate and ClientCertificate. All three are PEM.
	CA, ClientCertificate, ClientKey []byte

	t       *testing.T
	input   io.WriteCloser
	replies *bufio.Reader
	// alive ends with the shell around the daemon.
	alive context.Context
}

// Start runs a daemon until the test ends. If the test fails, it prints the daemon's log and the guests' consoles.
func Start(t *testing.T, options Options) *Daemon {
	t.Helper()
	if !testenv.Isolated() && testenv.CI() {
		t.Fatal(errUnavailable)
	} else if !testenv.Isolated() {
		t.Skipf("SKIPPED: libvirtd cannot run: %v", errUnavailable)
	}
	d := &Daemon{t: t, Gateway: cmp.Or(options.Gateway, Gateway)}
	var err error
	// QEMU's user could not enter a folder of t.TempDir.
	d.Dir, err = os.MkdirTemp("", "remuda-libvirtd-")
	d.must(err)
	t.Cleanup(func() { d.must(os.RemoveAll(d.Dir)) })
	d.must(os.Chmod(d.Dir, 0o755))
	d.PoolDir, d.Socket = filepath.Join(d.Dir, "pool"), filepath.Join(d.Dir, "run/libvirt/libvirt-sock")
	d.Bridge = fmt.Sprintf("virbr%x", netip.MustParseAddr(d.Gateway).AsSlice())

	d.configure()
	d.run()
	d.connect()
	d.addPool()
	d.addNetwork()
	return d
}

// For has the daemon's methods fail a subtest, until that ends.
func (d *Daemon) For(t *testing.T) *Daemon {
	parent := d.t
	d.t = t
	t.Cleanup(func() { d.t = parent })
	return d
}

func (d *Daemon) configure() {
	port := strconv.Itoa(testenv.FreePort(d.t))
	d.TLSAddress = d.Gateway + ":" + port
	certificate, key := d.issueCertificates()
	d.must(os.Mkdir(filepath.Join(d.Dir, "etc"), 0o755))
	for name, content := range map[string]string{
		"ca.crt": string(d.CA), "server.crt": string(certificate), "server.key": string(key),
		"libvirtd.conf": `auth_unix_rw = "none"
host_uuid = "` + uuid.NewString() + `"
listen_addr = "0.0.0.0"
tls_port = "` + port + `"
ca_file = "/etc/libvirt/ca.crt"
cert_file = "/etc/libvirt/server.crt"
key_file = "/etc/libvirt/server.key"
`,
		"qemu.conf": `security_driver = "none"
cgroup_controllers = []
namespaces = []
max_core = 0
`,
	} {
		d.must(os.WriteFile(filepath.Join(d.Dir, "etc", name), []byte(content), 0o600))
	}
}

func (d *Daemon) run() {
	log, err := os.Create(filepath.Join(d.Dir, "libvirtd.log"))
	d.must(err)
	defer func() { d.must(log.Close()) }()
	shell := exec.Command("unshare", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, "sh", d.Bridge)
	shell.Dir, shell.Stderr, shell.Env = d.Dir, log, []string{"PATH=" + os.Getenv("PATH")}
	d.input, err = shell.StdinPipe()
	d.must(err)
	output, err := shell.StdoutPipe()
	d.must(err)
	d.replies = bufio.NewReader(output)
	d.must(shell.Start())
	d.MountNamespace = fmt.Sprintf("/proc/%d/ns/mnt", shell.Process.Pid)
	alive, exited := context.WithCancelCause(context.Background())
	d.alive = alive
	go func() { exited(shell.Wait()) }()
	d.t.Cleanup(func() {
		if d.t.Failed() {
			d.t.Logf("The log of libvirtd ends:\n%s\n%s", tail(log.Name(), 20), d.Consoles())
		}
		_ = d.input.Close()
		<-alive.Done()
		if err := context.Cause(alive); !errors.Is(err, context.Canceled) {
			d.t.Errorf("the shell around libvirtd: %v", err)
		}
		_ = exec.Command("ip", "link", "delete", d.Bridge).Run() // a daemon that did not start created none
	})
}

func (d *Daemon) connect() {
	d.t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(d.alive, 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		d.Client = libvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(d.Socket)))
		last = d.Client.Connect()
		return last == nil, nil
	})
	if err != nil {
		d.t.Fatalf("libvirtd does not answer: %v", last)
	}
}

// Kill ends the daemon as a crash would. Its guests keep running.
func (d *Daemon) Kill() {
	d.t.Helper()
	_, err := io.WriteString(d.input, "stop\n")
	d.must(err)
	_, err = d.replies.ReadString('\n')
	d.must(err)
}

// Resume starts the daemon again after Kill.
func (d *Daemon) Resume() {
	d.t.Helper()
	_, err := io.WriteString(d.input, "start\n")
	d.must(err)
	d.connect()
}

// SocketURI is the endpoint of a CloudAccount that needs no credential.
func (d *Daemon) SocketURI() string { return "qemu+unix:///system?socket=" + d.Socket }

// TLSURI is the endpoint of a CloudAccount that has CA as its caBundle, and Secret as its Secret's data.
func (d *Daemon) TLSURI() string { return "qemu+tls://" + d.TLSAddress + "/system" }

// Secret returns the data of a Secret for TLSURI.
func (d *Daemon) Secret() map[string][]byte {
	return map[string][]byte{"tls.crt": d.ClientCertificate, "tls.key": d.ClientKey}
}

// ConsolePath is the file in which the serial console of a domain that Remuda defined is logged.
func (d *Daemon) ConsolePath(domain string) string {
	return filepath.Join(d.Dir, "log/libvirt/qemu", domain+"-serial.log")
}

// Consoles returns the end of each guest's serial console, also of guests that are gone.
func (d *Daemon) Consoles() string {
	paths, _ := filepath.Glob(d.ConsolePath("*"))
	var text strings.Builder
	for _, path := range paths {
		if end := tail(path, 200); end != "" {
			fmt.Fprintf(&text, "%s ends:\n%s\n", filepath.Base(path), end)
		}
	}
	return text.String()
}

func tail(path string, count int) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

func (d *Daemon) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}
