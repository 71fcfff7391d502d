// Package verify runs kubectl remuda verify on a real virtual machine.
package verify

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/lab"
	"github.com/remuda-io/remuda/test/mirror"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestVerifyPassesOnLibvirt(t *testing.T) {
	l := lab.Start(t)
	f := harness.Private(t, sandbox.Options{VMs: &sandbox.VMOptions{Options: l.Hypervisor, Profile: v1beta1.ProfileDebian}})
	t.Cleanup(f.DescribeIfFailed)
	f.SetJoinSettings(l.Mirror.JoinSettings())
	versions, err := yaml.Marshal(map[string]v1beta1.OperatingSystemProfileSpec{"spec": {Versions: mirror.Versions}})
	f.Must(err)
	f.Kubectl("patch", "rosp", sandbox.Libvirt, "--type=merge", "-p", string(versions))
	volumes := l.Volumes()

	manifest, err := yaml.Marshal(v1beta1.Machine{Spec: f.Sandbox.VMSpec()})
	f.Must(err)
	file := filepath.Join(t.TempDir(), "machine.yaml")
	f.Must(os.WriteFile(file, manifest, 0o600))
	report, err := f.TryPlugin("verify", sandbox.Libvirt, "-f", file, "--yes", "--watch-for=40s")
	t.Log("\n" + report)
	if err != nil || strings.Count(report, "passed") != 5 || !strings.Contains(report, "Debian") {
		t.Errorf("verify has failed: %v", err)
	}
	if len(l.Domains()) > 0 || !slices.Equal(l.Volumes(), volumes) {
		t.Errorf("libvirt still has %v and %v", l.Domains(), l.Volumes())
	}
}
