// Package testenv finds the programs and ports that tests need.
package testenv

import (
	"os"
	"os/exec"
	"testing"

	"github.com/remuda-io/remuda/internal/sandbox/process"
)

// CI reports whether a test that lacks something must fail, where it would otherwise skip.
func CI() bool { return os.Getenv("CI") == "true" }

// Program returns the path of a program. Without it the test skips, or in CI fails.
func Program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && CI() {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("SKIPPED: %v", err)
	}
	return path
}

// FreePort returns a port on which nothing listens, and another one each time.
func FreePort(t *testing.T) int {
	t.Helper()
	port, err := process.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}
