package harness

import (
	"fmt"
	"strings"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/remuda-io/remuda/internal/cli"
)

// PluginArgs points a command of kubectl remuda at the test's namespace. A later -n in args overrides that.
func (f *Fixture) PluginArgs(args ...string) []string {
	return append([]string{args[0], "--kubeconfig=" + f.Sandbox.Kubeconfig(), "--cache-dir=" + f.Sandbox.Path("cache"), "--namespace=" + f.Namespace}, args[1:]...)
}

// TryPlugin runs kubectl remuda in this process, and returns its standard output. An error holds its standard error.
func (f *Fixture) TryPlugin(args ...string) (string, error) {
	streams, _, out, stderr := genericiooptions.NewTestIOStreams()
	if cli.Main(f.Ctx, append([]string{"kubectl-remuda"}, f.PluginArgs(args...)...), streams) != 0 {
		return out.String(), fmt.Errorf("kubectl remuda %s: %s", strings.Join(args, " "), stderr)
	}
	return out.String(), nil
}
