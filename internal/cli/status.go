package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
)

const longestSummary = 100

const (
	// alikeShown is how many Machines of one owner are shown that have the same state and wait for the same thing.
	alikeShown = 5
	// watchInterval is the least time between two readings. A slow server is given ten times as long as it took.
	watchInterval = 2 * time.Second
)

// view says what status shows.
type view struct {
	selector      labels.Selector
	problems, all bool
}

func (p *plugin) statusCommand() *cobra.Command {
	var v view
	var selector string
	var follow bool
	command := &cobra.Command{
		Use:               "status [NAME]",
		Short:             "Show deployments, sets, Machines and Nodes as a tree",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.complete(deploymentKind, setKind),
		RunE: p.connected(func(ctx context.Context, args []string) (err error) {
			if v.selector, err = labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			return p.showStatus(ctx, args, v, follow)
		}),
	}
	flags := command.Flags()
	flags.StringVarP(&selector, "selector", "l", "", "Show only the pools and Machines with these labels")
	flags.BoolVar(&v.problems, "problems", false, "Show only what is not ready, or waits for something")
	flags.BoolVar(&v.all, "all", false, "Show every Machine, however many are alike")
	flags.BoolVarP(&follow, "watch", "w", false, "Show the tree again whenever it changes")
	return p.withOutput(p.withAllNamespaces(command))
}

func (p *plugin) showStatus(ctx context.Context, args []string, v view, follow bool) error {
	for shown := []*branch(nil); ; {
		started := time.Now()
		roots, err := p.readRoots(ctx, args)
		if err != nil && shown == nil {
			return err
		}
		if roots = v.filter(roots); err != nil && ctx.Err() == nil {
			p.note("error: %v", err)
		} else if err == nil && !reflect.DeepEqual(roots, shown) {
			if follow && p.terminal && p.format == "" {
				p.redraw(clearScreen, "%s\n", started.Format(time.DateTime))
			} else if shown != nil && p.format == "yaml" {
				p.say("---")
			}
			if err := p.result(roots, func() { p.printTree(roots, v) }); err != nil || !follow {
				return err
			}
			shown = roots
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(watchInterval, 10*time.Since(started))):
		}
	}
}

// readRoots returns the object that an argument names, or without one all that have no owner.
func (p *plugin) readRoots(ctx context.Context, args []string) ([]*branch, error) {
	if len(args) == 1 {
		found, err := p.findBranch(ctx, args[0])
		if err != nil {
			return nil, err
		}
		return []*branch{found}, nil
	}
	f, err := p.readFleet(ctx, p.scope())
	return f.tree(), err
}

// filter keeps what the view shows, with its owners. An owner that is selected brings all that it owns.
func (v view) filter(branches []*branch) []*branch {
	kept := []*branch{}
	for _, b := range branches {
		selected, below := v.selector.Matches(b.labels), v
		if selected {
			below.selector = labels.Everything()
		}
		shown := selected && (!v.problems || !b.Ready || len(b.Waits) > 0)
		if b.Kind != "Machine" {
			b.Children = below.filter(b.Children)
			shown = shown || len(b.Children) > 0
		}
		if shown {
			kept = append(kept, b)
		}
	}
	return kept
}

// fold puts one branch in the place of the Machines beyond the first few of each sort.
func fold(branches []*branch) (shown []*branch) {
	type sort struct {
		namespace, state, reason string
		ready                    bool
	}
	counts, rest := map[sort]int{}, map[sort]*branch{}
	var folded []*branch
	for _, b := range branches {
		alike := sort{namespace: b.Namespace, state: b.State, ready: b.Ready}
		if len(b.Waits) > 0 {
			alike.reason = b.Waits[0].Reason
		}
		if counts[alike]++; b.Kind != "Machine" || counts[alike] <= alikeShown {
			shown = append(shown, b)
			continue
		}
		if rest[alike] == nil {
			rest[alike] = &branch{Namespace: b.Namespace, State: b.State, Ready: b.Ready, failed: b.failed, Waits: []wait{{Message: alike.reason}}}
			folded = append(folded, rest[alike])
		}
		rest[alike].Name = fmt.Sprintf("… %d more (--all)", counts[alike]-alikeShown)
	}
	return append(shown, folded...)
}

func (p *plugin) printTree(roots []*branch, v view) {
	switch {
	case len(roots) > 0:
	case v.problems:
		p.note("There are no problems %s.", p.where())
		return
	case p.everywhere:
		p.note("There are no machines.")
		return
	default:
		p.note("There are no machines in the namespace %s. Try -A.", p.namespace)
		return
	}
	shown := fold
	if v.all {
		shown = slices.Clone
	}
	rows := [][]string{{"NAMESPACE", "NAME", p.toned(plain, "STATE"), "ZONE", "AGE", "WAITING FOR"}}
	var add func(b *branch, lead, childLead string)
	add = func(b *branch, lead, childLead string) {
		row := []string{"", lead + strings.TrimPrefix(b.Kind+"/"+b.Name, "/"), p.toned(b.tone(), b.State), harmless(b.Zone), "", ""}
		if lead == "" {
			row[0] = b.Namespace
		}
		if !b.Created.IsZero() {
			row[4] = age(b.Created)
		}
		if len(b.Waits) > 0 {
			row[5] = summary(b.Waits[0].Message)
		}
		rows = append(rows, row)
		children := shown(b.Children)
		for i, child := range children {
			if i < len(children)-1 {
				add(child, childLead+"├─", childLead+"│ ")
			} else {
				add(child, childLead+"└─", childLead+"  ")
			}
		}
	}
	for _, root := range shown(roots) {
		add(root, "", "")
	}
	p.namespacedTable(rows)
}

func (b *branch) tone() tone {
	switch {
	case b.failed:
		return bad
	case b.Ready:
		return good
	}
	return waiting
}

// summary fits a message in a table's cell. `why` prints all of it.
func summary(message string) string {
	runes := []rune(oneLine(message))
	if len(runes) > longestSummary {
		return string(runes[:longestSummary-1]) + "…"
	}
	return string(runes)
}

func oneLine(text string) string { return strings.Join(strings.Fields(harmless(text)), " ") }
