package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/cli/revision"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

func (p *plugin) rolloutCommand() *cobra.Command {
	var timeout time.Duration
	var follow bool
	status := p.withOutput(p.deploymentCommand("status", "Follow a rollout until it is complete, has stalled or has failed", func(ctx context.Context, d *v1beta1.MachineDeployment) error {
		return p.rolloutStatus(ctx, d, follow, timeout)
	}))
	status.Flags().BoolVarP(&follow, "watch", "w", true, "Wait for the end of the rollout")
	status.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait; 0 is no limit")

	var wanted int64
	undo := p.deploymentCommand("undo", "Go back to an earlier template", func(ctx context.Context, d *v1beta1.MachineDeployment) error {
		restored, err := revision.Undo(ctx, p.remuda, d.Namespace, d.Name, wanted)
		return p.done(deploymentKind, d.Name, fmt.Sprint("rolled back to revision ", restored), err)
	})
	undo.Flags().Int64Var(&wanted, "to-revision", 0, "The revision to restore; 0 is the one before this")

	command := &cobra.Command{Use: "rollout", Short: "Follow and steer the rollout of a MachineDeployment", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	command.AddCommand(status, p.withOutput(p.deploymentCommand("history", "List the revisions", p.rolloutHistory)))
	for _, writing := range []*cobra.Command{
		undo,
		p.deploymentCommand("pause", "Start no more replacements", func(ctx context.Context, d *v1beta1.MachineDeployment) error {
			return p.done(deploymentKind, d.Name, "paused", revision.SetPaused(ctx, p.remuda, d.Namespace, d.Name, true))
		}),
		p.deploymentCommand("resume", "Go on after a pause", func(ctx context.Context, d *v1beta1.MachineDeployment) error {
			return p.done(deploymentKind, d.Name, "resumed", revision.SetPaused(ctx, p.remuda, d.Namespace, d.Name, false))
		}),
		p.deploymentsCommand("restart", "Replace every Machine, within the budgets", "restarted", revision.Restart),
		p.deploymentsCommand("rebalance", "Spread the Machines evenly over the zones, within the budgets", "is being rebalanced", revision.Rebalance),
	} {
		command.AddCommand(p.withDryRun(writing))
	}
	return command
}

func (p *plugin) deploymentCommand(verb, short string, run func(context.Context, *v1beta1.MachineDeployment) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " DEPLOYMENT", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: p.complete(deploymentKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			_, name, err := p.find(ctx, args[0], deploymentKind)
			if err != nil {
				return err
			}
			d, err := p.remuda.MachineDeployments(p.namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return run(ctx, d)
		}),
	}
}

// deploymentsCommand makes a command that asks something of any number of deployments, as of now.
func (p *plugin) deploymentsCommand(verb, short, result string, ask func(context.Context, typed.MachineV1beta1Interface, string, string, time.Time) error) *cobra.Command {
	var picked selection
	command := &cobra.Command{
		Use: verb + " DEPLOYMENT...", Short: short, ValidArgsFunction: p.complete(deploymentKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			names, err := p.selectDeployments(ctx, &picked, args)
			for _, name := range names {
				err = errors.Join(err, p.done(deploymentKind, name, result, ask(ctx, p.remuda, p.namespace, name, time.Now())))
			}
			return err
		}),
	}
	picked.addTo(command, "MachineDeployments")
	return command
}

// done confirms an action as kubectl does, unless it failed.
func (p *plugin) done(k kind, name, what string, err error) error {
	if err == nil {
		p.confirmed("%s/%s %s", k.name, name, what)
	}
	return err
}

// progress is what `rollout status -o json` prints, once, at the end.
type progress struct {
	Complete  bool   `json:"complete"`
	Message   string `json:"message"`
	Desired   int32  `json:"desired"`
	Updated   int32  `json:"updated"`
	Available int32  `json:"available"`
}

func (p *plugin) rolloutStatus(ctx context.Context, d *v1beta1.MachineDeployment, follow bool, timeout time.Duration) error {
	var last progress
	show := func(d *v1beta1.MachineDeployment) (bool, error) {
		line, complete, stalled := revision.Status(d)
		now := progress{complete, line, ptr.Deref(d.Spec.Replicas, 0), d.Status.UpdatedReplicas, d.Status.AvailableReplicas}
		switch {
		case p.format != "":
		case p.terminal:
			p.redraw(clearLine, "%s %.48s", p.toned(good, bar(now.Updated, now.Desired)), summary(line))
		case line != last.Message && stalled == nil:
			p.say("%s", harmless(line))
		}
		last = now
		return complete, stalled
	}
	complete, err := show(d)
	if follow && !complete && err == nil {
		err = p.followDeployment(ctx, d, timeout, show)
	}
	return errors.Join(err, p.result(last, func() {
		if p.terminal {
			p.redraw(clearLine, "%s %s\n", p.toned(good, bar(last.Updated, last.Desired)), harmless(last.Message))
		}
	}))
}

func (p *plugin) followDeployment(ctx context.Context, d *v1beta1.MachineDeployment, timeout time.Duration, show func(*v1beta1.MachineDeployment) (bool, error)) error {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	client, only := p.remuda.MachineDeployments(d.Namespace), fields.OneTermEqualSelector("metadata.name", d.Name).String()
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = only
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = only
			return client.Watch(ctx, options)
		},
	}
	_, err := watchtools.UntilWithSync(ctx, source, d, nil, func(event watch.Event) (bool, error) {
		if event.Type == watch.Deleted {
			return false, errors.New("the deployment was deleted")
		}
		// A watch may begin with an older state than the one that was read, and that one may be complete.
		seen := event.Object.(*v1beta1.MachineDeployment)
		if seen.Generation < d.Generation {
			return false, nil
		}
		return show(seen)
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the rollout is not complete after %s; kubectl remuda why %s says what it waits for", timeout, d.Name)
	}
	return err
}

func bar(done, total int32) string {
	const width = 20
	filled := width
	if done < total {
		filled = int(width * done / total)
	}
	return fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", filled), strings.Repeat("░", width-filled), done, total)
}

// historyEntry is an entry of `rollout history -o json`.
type historyEntry struct {
	Revision          int64    `json:"revision"`
	MachineSet        string   `json:"machineSet"`
	Machines          int32    `json:"machines"`
	KubernetesVersion string   `json:"kubernetesVersion"`
	Changed           []string `json:"changed,omitempty"`
	LastGood          bool     `json:"lastGood,omitempty"`
	Failure           string   `json:"failure,omitempty"`
}

func (p *plugin) rolloutHistory(ctx context.Context, d *v1beta1.MachineDeployment) error {
	entries, err := revision.History(ctx, p.remuda, d)
	if err != nil {
		return err
	}
	revisions, rows := []historyEntry{}, [][]string{{"REVISION", "MACHINESET", "MACHINES", "VERSION", "CHANGED", "STATE"}}
	for _, entry := range entries {
		r := historyEntry{entry.Revision, entry.Set.Name, entry.Set.Status.Replicas, entry.Set.Spec.Template.Spec.KubernetesVersion, entry.Changed, entry.LastGood, entry.Failure}
		var state string
		if r.Failure != "" {
			state = "Failed"
		} else if r.LastGood {
			state = "LastGood"
		}
		revisions = append(revisions, r)
		rows = append(rows, []string{strconv.FormatInt(r.Revision, 10), r.MachineSet, fmt.Sprint(r.Machines), r.KubernetesVersion, strings.Join(r.Changed, ", "), state})
	}
	return p.result(revisions, func() { p.table(rows) })
}
