package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// moveTimeout is the default for how long a command waits for Machines to be adopted or released.
const moveTimeout = 10 * time.Minute

func (p *plugin) mover(timeout time.Duration) move.Client {
	return move.Client{Remuda: p.remuda, Namespace: p.namespace, Timeout: timeout}
}

func (p *plugin) releaseCommand() *cobra.Command {
	command := p.machineCommand(machineVerb{
		name: "release", short: "Delete Machines or a pool, and leave the instances and Nodes running", act: p.release,
		long: "Remuda's tags, labels, annotations and taints are removed. A pool creates a new Machine in the place of one that is released alone.\n" +
			"It also ends a deletion that cannot reach its cloud. That instance keeps its tags, and shows in kubectl remuda orphans.",
	})
	command.Use, command.ValidArgsFunction = "release (MACHINE|NODE... | POOL)", p.complete(machineKind, deploymentKind, setKind)
	machines := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := p.connect(); err != nil || len(args) > 1 {
			return machines(command, args)
		}
		k, name, err := p.find(command.Context(), args[0], machineKind, deploymentKind, setKind, nodeKind)
		if err != nil {
			return err
		} else if k != deploymentKind && k != setKind {
			return machines(command, args)
		}
		dryRun, err := command.Flags().GetBool("dry-run")
		if err != nil {
			return err
		}
		return p.releasePool(command.Context(), k, name, dryRun)
	}
	return command
}

func (p *plugin) release(ctx context.Context, m *v1beta1.Machine, dryRun []string) (string, error) {
	return "released", p.mover(0).Release(ctx, m, v1beta1.ReleaseUntag, dryRun)
}

// releasePool deletes the pool last, so that it can be run again.
func (p *plugin) releasePool(ctx context.Context, k kind, name string, dryRun bool) error {
	client, pool := p.mover(moveTimeout), move.Pool{Deployment: k == deploymentKind, Name: name}
	object, err := p.objects(k).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	} else if owner := metav1.GetControllerOfNoCopy(object); owner != nil && deploymentKind.spelt(owner.Kind) {
		return fmt.Errorf("the MachineSet %s is a revision of %s/%s; release that", name, deploymentKind.name, owner.Name)
	}
	if err := client.Delete(ctx, pool, dryRunOption(true)); err != nil {
		return err
	}
	if !dryRun {
		if _, err := client.Freeze(ctx, pool, "release"); err != nil {
			return err
		}
	}
	members, err := client.Members(ctx, pool)
	if err != nil {
		return err
	}
	machines, err := client.Machines(ctx, func(m *v1beta1.Machine) bool { return members(m) && m.DeletionTimestamp == nil })
	if err == nil && !dryRun {
		if err = client.ReleaseAll(ctx, members, v1beta1.ReleaseUntag); err == nil {
			err = client.Delete(ctx, pool, nil)
		}
	}
	if err != nil {
		return err
	}
	outcomes := []outcome{}
	for _, m := range machines {
		outcomes = append(outcomes, outcome{m.Namespace, m.Name, "released", dryRun})
	}
	return p.result(outcomes, func() {
		p.say("%s/%s deleted, and %d Machines released%s", k.name, name, len(machines), dryRunSuffix(dryRun))
	})
}
