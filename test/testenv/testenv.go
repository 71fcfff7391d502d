// Package testenv finds the programs and ports that tests need.
package testenv

import (
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/sandbox/process"
)

// CI reports whether a test that lacks something must fail, where it would otherwise skip.
func CI() bool { return os.Getenv("CI") == "true" }

// Program returns the path of a program. Without it the test skips, or in CI fails.
func Program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%v", err)
	}
	return path
}

// Missing ends a test that lacks something: it skips, or in CI fails.
func Missing(t *testing.T, format string, args ...any) {
	t.Helper()
	if CI() {
		t.Fatalf(format, args...)
	}
	t.Skipf("SKIPPED: "+format, args...)
}

// Installed returns the path of one of the programs that kubebin.Program installs on first use.
func Installed(t *testing.T, name string) string {
	t.Helper()
	installing.Lock()
	defer installing.Unlock()
	path, err := kubebin.Program(t.Context(), name, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// installing keeps parallel tests from each fetching the same program.
var installing sync.Mutex

// FreePort returns a port on which nothing listens, and another one each time.
func FreePort(t *testing.T) int {
	t.Helper()
	port, err := process.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}
