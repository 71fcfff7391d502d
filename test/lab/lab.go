package lab

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/sandbox/hypervisor"
	"github.com/remuda-io/remuda/test/libvirtd"
	"github.com/remuda-io/remuda/test/mirror"
)

// Timeout bounds a wait for machines that QEMU emulates, beside other work.
const Timeout = 15 * time.Minute

// aptMirror is written into the image.
const aptMirror = libvirtd.Gateway + ":80"

// Lab is a hypervisor with its surroundings. One runs at a time.
type Lab struct {
	*libvirtd.Daemon
	Mirror mirror.Server
	Images *mirror.Images
	// Hypervisor leads a sandbox, or hypervisor.Prepare, to the daemon and the Debian image.
	Hypervisor hypervisor.Options

	t     *testing.T
	mux   *http.ServeMux
	began time.Time
}

// Start runs a lab until the test ends.
func Start(t *testing.T) *Lab {
	t.Helper()
	built := os.Getenv(builtVariable)
	l := &Lab{Daemon: libvirtd.Start(t, libvirtd.Options{}), t: t, mux: http.NewServeMux(), began: time.Now()}
	l.Hypervisor = hypervisor.Options{Image: filepath.Join(built, "debian.qcow2"), Socket: l.Socket, StoragePool: "default", Network: "default"}

	l.mux.Handle("/", mirror.Releases(t, filepath.Join(built, "programs")))
	l.Images = mirror.NewImages(t, l.mux, filepath.Join(built, "container.tar"))
	l.Mirror = mirror.Serve(t, l.Gateway, l.mux)

	listener, err := net.Listen("tcp", aptMirror)
	l.must(err)
	apt := &http.Server{Handler: http.FileServer(http.Dir(filepath.Join(built, "apt")))}
	go func() { _ = apt.Serve(listener) }()
	t.Cleanup(func() { l.must(apt.Close()) })
	return l
}

// AddAddress gives the lab's host another address, which a guest reaches only if it has a route to it.
func (l *Lab) AddAddress(address string) {
	l.t.Helper()
	l.must(exec.Command("ip", "address", "replace", address+"/32", "dev", "lo").Run())
}

// ServeMirror serves what Mirror does on a further address.
func (l *Lab) ServeMirror(address string) mirror.Server {
	l.t.Helper()
	l.AddAddress(address)
	return mirror.Serve(l.t, address, l.mux)
}

// Demote leaves a guest only the processor time that nothing else wants, on kernels that schedule by session.
func (l *Lab) Demote(domain string) {
	l.t.Helper()
	const script = `pid=$(cat "/run/libvirt/qemu/$1.pid") && { [ ! -e /proc/$pid/autogroup ] || echo 19 >/proc/$pid/autogroup; }`
	if output, err := exec.Command("nsenter", "--mount="+l.MountNamespace, "sh", "-c", script, "sh", domain).CombinedOutput(); err != nil {
		l.t.Fatalf("%v: %s", err, output)
	}
}

// Step logs what a long test does next, and when.
func (l *Lab) Step(what string) {
	l.t.Helper()
	l.t.Logf("%4.0f s  %s", time.Since(l.began).Seconds(), what)
}

func (l *Lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}
