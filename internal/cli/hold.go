package cli

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// withBackup makes the RunE of a command that works on Remuda's etcd as a whole.
func (p *plugin) withBackup(run func(ctx context.Context, client *backup.Client, args []string) error) func(*cobra.Command, []string) error {
	return p.connected(func(ctx context.Context, args []string) error {
		client, err := backup.New(p.config)
		if err != nil {
			return err
		}
		return run(ctx, client, args)
	})
}

func (p *plugin) holdCommand() *cobra.Command {
	command := p.withOutput(&cobra.Command{
		Use:   "hold",
		Short: "Show, set or release the hold, during which nothing is created or destroyed",
		Args:  cobra.NoArgs,
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, _ []string) error {
			preview, err := client.Preview(ctx)
			if err != nil {
				return err
			}
			return p.result(preview, func() { p.printPreview(preview) })
		}),
	})
	var force bool
	set := &cobra.Command{
		Use:   "set REASON",
		Short: "Stop all creates and deletes; this works while Remuda is down too",
		Args:  cobra.MinimumNArgs(1),
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, args []string) error {
			return p.setHold(ctx, client, strings.Join(args, " "), force)
		}),
	}
	set.Flags().BoolVar(&force, "force", false, "Replace even a hold which says that Remuda's etcd may lack objects, and so allow backups of it")
	var confirmed bool
	release := &cobra.Command{
		Use:   "release",
		Short: "Show the creates and deletes that will follow, and then release the hold",
		Args:  cobra.NoArgs,
		RunE: p.withBackup(func(ctx context.Context, client *backup.Client, _ []string) error {
			return p.releaseHold(ctx, client, confirmed)
		}),
	}
	release.Flags().BoolVarP(&confirmed, "yes", "y", false, "Do not ask, although instances will be created or destroyed")
	command.AddCommand(p.withDryRun(set), p.withDryRun(release))
	return command
}

// setHold keeps a hold that stops a scheduled backup from overwriting the good one.
func (p *plugin) setHold(ctx context.Context, client *backup.Client, message string, force bool) error {
	state, err := client.State(ctx)
	if err != nil {
		return err
	}
	if state.Incomplete() && !force {
		p.say("Remuda is on hold already, for a reason that only --force replaces: %s", harmless(state.Hold))
		return nil
	}
	if err := client.Hold(ctx, v1beta1.HoldManual, message); err != nil {
		return err
	}
	p.confirmed("Remuda is on hold.")
	return nil
}

func (p *plugin) releaseHold(ctx context.Context, client *backup.Client, confirmed bool) error {
	preview, err := client.Preview(ctx)
	switch {
	case err != nil && preview.Hold == "":
		return err
	case err != nil:
		p.say("%s: %s\nWhat follows from releasing it is not known: %v", p.toned(waiting, "On hold"), harmless(preview.Hold), err)
	default:
		p.printPreview(preview)
	}
	if preview.Hold == "" || p.dryRun {
		return nil
	}
	if (err != nil || preview.Acts()) && !confirmed && !p.confirm("Release the hold?") {
		return errors.New("the hold stays; give --yes to accept the creates and deletes that follow")
	}
	if err := client.Release(ctx, preview.Hold); err != nil {
		return err
	}
	p.say("The hold is released.")
	return nil
}

// confirm asks only a person: without a terminal the answer is no.
func (p *plugin) confirm(question string) bool {
	if !printers.IsTerminal(p.In) {
		return false
	}
	p.note("%s [y/N]", question)
	answer, _ := bufio.NewReader(p.In).ReadString('\n') // an error leaves an answer that is not yes
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func (p *plugin) printPreview(preview backup.Preview) {
	if preview.Hold == "" {
		p.say("Remuda is not on hold.")
		return
	}
	p.say("%s: %s", p.toned(waiting, "On hold"), harmless(preview.Hold))
	if !preview.Acts() {
		p.say("Releasing it creates and destroys nothing.")
	}
	list := func(t tone, heading string, changes []backup.Change) {
		if len(changes) > 0 {
			p.say("%s", p.toned(t, heading))
		}
		for _, change := range changes {
			p.say("  %d of %s: %s", change.Count, change.Ref, harmless(change.Reason))
		}
	}
	list(good, "Releasing it creates:", preview.Creates)
	list(bad, "Releasing it destroys:", preview.Deletes)
	list(plain, "These have no Machine, and are left alone:", preview.Orphans)
	list(plain, "These Machines have no instance any more:", preview.Vanished)
	for _, change := range preview.Undecided {
		p.say("More may follow from the %s: %s", change.Ref, harmless(change.Reason))
	}
}
