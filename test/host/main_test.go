// Package host boots real systemd hosts, with real cloud-init, containerd, kubelet and sshd, from the
// user data that Remuda renders. It needs root.
package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/remuda-io/remuda/internal/provider/userprovisioned"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

// systemVariable names the folder that build-root.sh has filled. It is set only inside the namespaces.
const systemVariable = "REMUDA_HOST_SYSTEM"

// TestMain starts again in network, mount and PID namespaces of its own, so that the tests reach nothing
// outside, and leave no interface, mount or process behind.
func TestMain(m *testing.M) {
	if os.Getenv(systemVariable) != "" || (len(os.Args) > 1 && os.Args[1] == sandbox.ComponentArgument) {
		harness.Main(m, map[string]cloud.Provider{"userProvisioned": userprovisioned.New()})
	}
	if err := missing(); err != nil && !testenv.CI() {
		fmt.Println("SKIPPED: the host tests cannot run:", err)
		return
	} else if err == nil {
		fmt.Println("FAIL:", isolate())
	} else {
		fmt.Println("FAIL:", err)
	}
	os.Exit(1)
}

func missing() (err error) {
	if os.Geteuid() != 0 {
		err = errors.New("they need root")
	}
	for _, program := range []string{"debootstrap", "systemd-nspawn", "ip", "unshare", "nsenter", "ssh-keygen", "kubelet"} {
		_, lookErr := exec.LookPath(program)
		err = errors.Join(err, lookErr)
	}
	return err
}

// isolate fetches what is needed while there is still a network. It returns only on failure.
func isolate() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	system := filepath.Join(cache, "remuda", "host-v1")
	if output, err := exec.Command("./build-root.sh", system).CombinedOutput(); err != nil {
		return fmt.Errorf("building the Debian system: %w\n%s", err, output)
	}
	if _, err := kubebin.Find(context.Background(), "", os.Getenv("REMUDA_KUBERNETES_VERSION"), slog.Default()); err != nil {
		return err
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	// The shell stays as the first process, to reap orphans.
	const setUp = `ip link set lo up && ip address add ` + gateway + `/32 dev lo && mount -t tmpfs none /run && "$@"; exit $?`
	args := append([]string{"unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", setUp, "sh"}, os.Args...)
	return syscall.Exec(unshare, args, append(os.Environ(), systemVariable+"="+system))
}
