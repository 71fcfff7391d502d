// Package libvirtd runs a real libvirt daemon, with QEMU, for one test. The daemon has mount and PID
// namespaces of its own, so it sees nothing of the machine's libvirt, and its guests end with it.
package libvirtd

import (
	"errors"
	"os"
	"os/exec"

	"github.com/remuda-io/remuda/test/testenv"
)

// errUnavailable is why Start cannot work outside the namespaces.
var errUnavailable = errors.New("TestMain has not called libvirtd.Isolate")

// Missing names what this machine lacks to run a daemon, or returns nil.
func Missing() error {
	tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if err == nil {
		err = tun.Close()
	}
	for _, program := range []string{"libvirtd", "virtlogd", "qemu-system-x86_64", "qemu-img", "dnsmasq", "ip", "unshare"} {
		_, lookErr := exec.LookPath(program)
		err = errors.Join(err, lookErr)
	}
	return err
}

// Isolate is for TestMain, once all that needs the network has been fetched. It starts the tests again as
// testenv.Isolate does, and returns in the new process. If it cannot, it returns too, and Start then skips
// its test, or in CI fails it.
func Isolate(variables ...string) {
	if testenv.Isolated() {
		return
	}
	if errUnavailable = Missing(); errUnavailable == nil {
		errUnavailable = testenv.Isolate(variables...)
	}
}
