// Package lab gives a test real virtual machines: a libvirt daemon, a Debian cloud image, a mirror of all that
// the machines download, and a kubeadm cluster. Its network has no route out. It needs root.
package lab

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/libvirtd"
	"github.com/remuda-io/remuda/test/testenv"
)

//go:embed build-image.sh
var buildScript string

// builtVariable names the folder that build-image.sh has filled.
const builtVariable = "REMUDA_LAB"

// minFreeBytes holds the image, its copy in the storage pool, and the disks of a few machines.
const minFreeBytes = 8 << 30

// Main is a package's TestMain. It fetches what is needed while there is still a network, and then leaves that.
// Releases are those of Kubernetes that the tests need, beside the default one.
func Main(m *testing.M, releases ...string) {
	if os.Getenv(builtVariable) != "" {
		harness.Main(m, nil)
	}
	err := missing()
	if err != nil && !testenv.CI() {
		fmt.Println("SKIPPED: the tests with virtual machines cannot run:", err)
		return
	}
	if err == nil {
		err = fetchAndIsolate(append(releases, kubebin.DefaultVersion))
	}
	fmt.Println("FAIL:", err)
	os.Exit(1)
}

func missing() error {
	err := libvirtd.Missing()
	if os.Geteuid() != 0 || runtime.GOARCH != "amd64" {
		err = errors.Join(err, errors.New("they need root, on amd64"))
	}
	for _, program := range []string{"mmdebstrap", "apt-ftparchive", "mke2fs", "mformat", "sfdisk", "ssh", "ssh-keygen", "systemctl"} {
		_, lookErr := exec.LookPath(program)
		err = errors.Join(err, lookErr)
	}
	return err
}

func fetchAndIsolate(releases []string) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(os.TempDir(), &disk); err != nil {
		return err
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < minFreeBytes {
		return fmt.Errorf("%s has %d MiB free, and the machines need %d", os.TempDir(), free>>20, minFreeBytes>>20)
	}
	built, err := build()
	if err != nil {
		return err
	}
	for _, release := range releases {
		if _, err := programsOf(context.Background(), release); err != nil {
			return err
		}
	}
	if _, err := kubebin.Program(context.Background(), kubebin.Helm, slog.Default()); err != nil {
		return err
	}
	return testenv.Isolate(builtVariable + "=" + built)
}

func programsOf(ctx context.Context, release string) (kubebin.Paths, error) {
	programs, err := kubebin.Find(ctx, "", release, slog.Default())
	if err != nil {
		return nil, err
	}
	node, err := kubebin.FindNode(ctx, release, slog.Default())
	maps.Copy(programs, node)
	return programs, err
}

// build keeps the image in the user's cache, until the script changes.
func build() (dir string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "remuda", "vm")
	dir = filepath.Join(cache, fmt.Sprintf("%.6x", sha256.Sum256([]byte(buildScript+aptMirror))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	slog.Info("building a Debian image, which happens once", "into", dir)
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(cache, ".build-")
	if err != nil {
		return "", err
	}
	// What the build mounts ends with its mount namespace, so the folder is safe to remove.
	defer func() { _ = os.RemoveAll(work) }()
	if output, err := exec.Command("unshare", "--mount", "bash", "-c", buildScript, "build-image.sh", work, "http://"+aptMirror).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the Debian image: %w\n%s", err, output)
	}
	return dir, os.Rename(work, dir)
}
