package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// SwitchRelease stops APIServer or ControllerManager, if it runs, and starts it from remudaBinDir with the same
// flags, as an upgrade does. An empty remudaBinDir is this program's own release.
func (s *Sandbox) SwitchRelease(ctx context.Context, server, remudaBinDir string) error {
	spec, err := s.Processes.Spec(server)
	if err != nil {
		return err
	}
	if err := s.Processes.Stop(server, syscall.SIGTERM); err != nil {
		return err
	}
	if server == ControllerManager {
		if err := s.ReleaseLeadership(ctx); err != nil {
			return err
		}
	}
	flags := slices.IndexFunc(spec.Command, func(word string) bool { return strings.HasPrefix(word, "--") })
	program := []string{s.self, ComponentArgument, server}
	if remudaBinDir != "" {
		program = []string{filepath.Join(remudaBinDir, "remuda-"+server)}
	}
	spec.Command = append(program, spec.Command[flags:]...)
	if err := s.Processes.Run(spec); err != nil {
		return err
	}
	return s.WaitReady(ctx, server)
}
