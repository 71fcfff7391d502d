package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/remuda-io/remuda/internal/cli/forecast"
)

// exitCode ends the plugin with a status of its own, and no message.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit status ", int(e)) }

// The statuses of plan. 1 is an error, as everywhere.
const (
	exitChanges   exitCode = 2
	exitObstacles exitCode = 3
)

// planOptions are the flags of kubectl apply that make a difference to its outcome.
type planOptions struct {
	files             resource.FilenameOptions
	serverSide, force bool
	manager           string
}

func (p *plugin) planCommand() *cobra.Command {
	var o planOptions
	command := &cobra.Command{
		Use:   "plan -f FILE|DIR",
		Short: "Show what kubectl apply would do to the machines, and change nothing",
		Long: "Show what kubectl apply would do to the machines, and change nothing.\n\n" +
			"The exit status is 0 if no machine is affected, 2 if some are, 3 if something is in the way, and 1 on an error.",
		Example: "  kubectl remuda plan -f fleet/\n  helm template fleet | kubectl remuda plan -f -",
		Args:    cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, _ []string) error {
			plan, err := p.plan(ctx, o)
			if err != nil {
				return err
			}
			switch err := p.result(plan, func() { p.printPlan(plan) }); {
			case err != nil:
				return err
			case len(plan.Obstacles) > 0:
				return exitObstacles
			case len(plan.Changes) > 0:
				return exitChanges
			}
			return nil
		}),
	}
	flags := command.Flags()
	flags.StringSliceVarP(&o.files.Filenames, "filename", "f", nil, "A file or a directory of manifests, or - for standard input")
	flags.BoolVarP(&o.files.Recursive, "recursive", "R", false, "Read a directory's directories too")
	flags.StringVarP(&o.files.Kustomize, "kustomize", "k", "", "A kustomization's directory")
	flags.BoolVar(&o.serverSide, "server-side", false, "Plan for kubectl apply --server-side")
	flags.BoolVar(&o.force, "force-conflicts", false, "With --server-side, take fields from other managers")
	flags.StringVar(&o.manager, "field-manager", "kubectl", "With --server-side, the manager that applies")
	command.MarkFlagsOneRequired("filename", "kustomize")
	// Whatever is sent is a dry run.
	command.PreRun = func(*cobra.Command, []string) { p.dryRun = true }
	return p.withOutput(command)
}

func (p *plugin) plan(ctx context.Context, o planOptions) (*forecast.Plan, error) {
	trial, err := p.tryManifests(ctx, o)
	if err != nil {
		return nil, err
	}
	// What has no namespace can reach the pools of any.
	namespaces := []string{metav1.NamespaceAll}
	if !p.access(ctx, metav1.NamespaceAll)(permission{verb: "list", resource: "machines"}) {
		namespaces = nil
		for _, edit := range trial.edits {
			if edit.After.GetNamespace() == "" {
				return nil, fmt.Errorf("the %s can affect any namespace, and you may not list the Machines of all", forecast.RefTo(edit.After))
			}
			namespaces = append(namespaces, edit.After.GetNamespace())
		}
		slices.Sort(namespaces)
	}
	plan, err := forecast.NewPlan(ctx, p.kube, p.remuda, slices.Compact(namespaces), trial.edits)
	if err == nil {
		plan.Changes, plan.Notes = append(plan.Changes, trial.unchecked...), append(plan.Notes, trial.notes...)
	}
	return plan, err
}

func (p *plugin) printPlan(plan *forecast.Plan) {
	rows, total := [][]string{{"POOL", "CREATE", "REPLACE", "DESTROY", "PODS EVICTED", "PRICE/H"}}, forecast.Change{Price: new(0.0)}
	row := func(name string, c forecast.Change) {
		change := "-"
		if c.Price != nil {
			change = fmt.Sprintf("%+.4f", *c.Price)
		}
		rows = append(rows, []string{name, fmt.Sprint(c.Create), fmt.Sprint(c.Replace), fmt.Sprint(c.Destroy), fmt.Sprint(c.Pods), change})
	}
	for _, c := range plan.Changes {
		row(c.String(), c)
		total.Create, total.Replace, total.Destroy, total.Pods = total.Create+c.Create, total.Replace+c.Replace, total.Destroy+c.Destroy, total.Pods+c.Pods
		if c.Price == nil || total.Price == nil {
			total.Price = nil
		} else {
			*total.Price += *c.Price
		}
	}
	if len(plan.Changes) > 1 {
		row("Total", total)
	}
	if len(plan.Changes) > 0 {
		p.table(rows)
	} else {
		p.say("No machine would be created, replaced or destroyed.")
	}
	list := func(t tone, heading string, remarks []forecast.Remark) {
		if len(remarks) > 0 {
			p.say("\n%s", p.toned(t, heading))
		}
		for _, remark := range remarks {
			if remark.Kind != "" {
				remark.Message = remark.String() + ": " + remark.Message
			}
			p.say("  %s", oneLine(remark.Message))
		}
	}
	list(bad, "In the way:", plan.Obstacles)
	list(plain, "Notes:", plan.Notes)
}
