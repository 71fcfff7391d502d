package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

const isolatedVariable = "REMUDA_TEST_ISOLATED"

// Isolated reports whether this process is inside the namespaces that Isolate created.
func Isolated() bool { return os.Getenv(isolatedVariable) != "" }

// Isolate starts the test binary again in network, mount and PID namespaces of its own, with only loopback
// and an empty /run, so that the tests reach nothing outside, and leave no interface, mount or process behind.
// The arguments are further variables, as NAME=value. It returns only on failure.
func Isolate(variables ...string) error {
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	// The shell stays as the first process, to reap orphans.
	const setUp = `ip link set lo up && mount -t tmpfs none /run && "$@"; exit $?`
	args := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", setUp, "sh"}
	if os.Geteuid() != 0 {
		// Daemons change to users of their own, which takes the subordinate IDs.
		args = append([]string{"--user", "--map-root-user", "--map-auto"}, args...)
	}
	if output, err := exec.Command(unshare, slices.Concat(args, []string{"true"})...).CombinedOutput(); err != nil {
		return fmt.Errorf("creating namespaces, which takes root or subordinate user IDs: %w: %s", err, output)
	}
	environment := slices.Concat(os.Environ(), variables, []string{isolatedVariable + "=true"})
	return syscall.Exec(unshare, slices.Concat([]string{unshare}, args, os.Args), environment)
}
