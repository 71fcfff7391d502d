package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/internal/installation"
)

func (p *plugin) backupCommand() *cobra.Command {
	return p.withOutput(&cobra.Command{
		Use:   "backup FILE",
		Short: "Write all of Remuda's objects to a file, or to standard output with -",
		Args:  cobra.ExactArgs(1),
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, args []string) error {
			if args[0] == "-" {
				_, err := client.Backup(ctx, p.Out)
				return err
			}
			var summary installation.Summary
			if err := writeWhole(args[0], func(w io.Writer) (err error) {
				summary, err = client.Backup(ctx, w)
				return err
			}); err != nil {
				return err
			}
			return p.result(summary, func() {
				p.say("Wrote %s to %s. Secrets are not included.", counted(summary.Objects), args[0])
				if summary.Quarantined > 0 {
					p.say("%d of them are quarantined, and stay so in a restore.", summary.Quarantined)
				}
			})
		}),
	})
}

// writeWhole replaces a file only once its successor is complete and on the disk.
func writeWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file; give - to write to standard output", path)
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	if err := errors.Join(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

func counted[K ~string](counts map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
	}
	return strings.Join(parts, ", ")
}

func (p *plugin) restoreCommand() *cobra.Command {
	command := p.withOutput(&cobra.Command{
		Use:   "restore FILE",
		Short: "Set the hold, and bring back the objects of a backup",
		Args:  cobra.ExactArgs(1),
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, args []string) error {
			from := p.In
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer func() { _ = file.Close() }()
				from = file
			}
			if p.dryRun {
				return p.checkBackup(from, args[0])
			}
			report, err := client.Restore(ctx, from)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return p.result(report, func() { p.printReport(report) })
		}),
	})
	command.Flags().BoolVar(&p.dryRun, "dry-run", false, "Check the file and count its objects, and change nothing")
	return command
}

func (p *plugin) checkBackup(from io.Reader, name string) error {
	file, err := installation.ReadBackup(from)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	summary := installation.Summary{TakenAt: file.TakenAt, InstallationID: file.InstallationID, Objects: map[string]int{}}
	for _, text := range file.Objects {
		var object metav1.TypeMeta
		if err := json.Unmarshal(text, &object); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		summary.Objects[object.Kind]++
	}
	return p.result(summary, func() {
		p.confirmed("The backup of %s, from the installation %s, has %s.", file.TakenAt.Format(time.RFC3339), harmless(file.InstallationID), harmless(counted(summary.Objects)))
	})
}

func (p *plugin) printReport(report installation.RestoreReport) {
	outcomes := map[installation.Outcome]int{}
	for _, result := range report.Results {
		if outcomes[result.Outcome]++; result.Outcome == installation.Skipped {
			p.say("Skipped the %s: %s", result.Ref, result.Reason)
		}
	}
	p.say("From the backup of %s: %s.", report.TakenAt.Format(time.RFC3339), strings.ToLower(counted(outcomes)))
	if report.Quarantined > 0 {
		p.say("%d objects were quarantined, and still are.", report.Quarantined)
	}
	p.say("Remuda is on hold. kubectl remuda hold release shows what will follow, and releases it.")
}
