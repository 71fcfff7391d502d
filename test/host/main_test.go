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

func TestMain(m *testing.M) {
	component := len(os.Args) > 1 && os.Args[1] == sandbox.ComponentArgument
	if testenv.Isolated() && !component {
		if output, err := exec.Command("ip", "address", "replace", gateway+"/32", "dev", "lo").CombinedOutput(); err != nil {
			fmt.Printf("FAIL: %v: %s", err, output)
			os.Exit(1)
		}
	}
	if testenv.Isolated() || component {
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
	for _, program := range []string{"debootstrap", "systemd-nspawn", "ip", "unshare", "nsenter", "ssh-keygen"} {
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
	if _, err := kubebin.Program(context.Background(), kubebin.Kubelet, slog.Default()); err != nil {
		return err
	}
	return testenv.Isolate(systemVariable + "=" + system)
}
