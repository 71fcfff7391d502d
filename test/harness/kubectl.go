package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// KubectlCommand returns a kubectl for the test's namespace. A later -n in args overrides that.
func (f *Fixture) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, f.kubectl[0], slices.Concat(f.kubectl[1:], []string{"--namespace=" + f.Namespace}, args)...)
}

// TryKubectl runs kubectl and returns its standard output. An error contains its standard error.
func (f *Fixture) TryKubectl(stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(f.Ctx, f.Timeout)
	defer cancel()
	var stderr strings.Builder
	command := f.KubectlCommand(ctx, args...)
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(output), err
}

// Kubectl runs kubectl and returns its standard output.
func (f *Fixture) Kubectl(args ...string) string {
	f.T.Helper()
	output, err := f.TryKubectl("", args...)
	f.Must(err)
	return output
}

// TryApply gives a manifest to kubectl apply.
func (f *Fixture) TryApply(manifest string, args ...string) (string, error) {
	return f.TryKubectl(manifest, append([]string{"apply", "-f", "-"}, args...)...)
}

// Apply gives a manifest to kubectl apply.
func (f *Fixture) Apply(manifest string, args ...string) string {
	f.T.Helper()
	output, err := f.TryApply(manifest, args...)
	f.Must(err)
	return output
}

// SetJoinSettings merges settings into those of the FleetConfig.
func (f *Fixture) SetJoinSettings(join v1beta1.JoinSettings) {
	f.T.Helper()
	f.ConfigureFleet(v1beta1.FleetConfigSpec{Join: join})
}

// ConfigureFleet merges a spec into that of the FleetConfig, as soon as that exists.
func (f *Fixture) ConfigureFleet(spec v1beta1.FleetConfigSpec) {
	f.T.Helper()
	patch, err := json.Marshal(v1beta1.FleetConfig{Spec: spec})
	f.Must(err)
	f.Eventually("the FleetConfig", func() error {
		_, err := f.TryKubectl("", "patch", "fleetconfig", v1beta1.FleetConfigName, "--type=merge", "-p", string(patch))
		return err
	})
}

// Output collects what a running program prints, and can be read meanwhile.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Matches is a check for Eventually.
func (o *Output) Matches(pattern string) func() error {
	return func() error {
		if text := o.String(); !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
		return nil
	}
}
