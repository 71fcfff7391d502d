package cli

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/cli/conflict"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// orphan is an entry of `orphans -o json`.
type orphan struct {
	v1beta1.Orphan
	Account string `json:"account"`
	// Removing is true if its destruction has been asked for.
	Removing bool `json:"removing,omitempty"`
}

func (p *plugin) orphansCommand() *cobra.Command {
	command := p.withOutput(&cobra.Command{
		Use:   "orphans",
		Short: "List the instances that carry this installation's tags and have no Machine",
		Args:  cobra.NoArgs,
		RunE: p.connected(func(ctx context.Context, _ []string) error {
			orphans, err := p.listOrphans(ctx)
			if err != nil {
				return err
			}
			return p.result(orphans, func() { p.printOrphans(orphans) })
		}),
	})
	var evenIfNode bool
	remove := &cobra.Command{
		Use:   "remove PROVIDERID|NAME...",
		Short: "Destroy orphans, with their disks and addresses",
		Args:  cobra.MinimumNArgs(1),
		RunE:  p.connected(func(ctx context.Context, args []string) error { return p.removeOrphans(ctx, args, evenIfNode) }),
	}
	remove.Flags().BoolVar(&evenIfNode, "even-if-node", false, "Destroy an orphan although it still has a Node, which is not drained")
	command.AddCommand(p.withDryRun(remove))
	return command
}

func (p *plugin) listOrphans(ctx context.Context) ([]orphan, error) {
	accounts, err := p.remuda.CloudAccounts().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	orphans := []orphan{}
	for _, account := range accounts.Items {
		for _, found := range account.Status.Orphans {
			orphans = append(orphans, orphan{found, account.Name, slices.Contains(account.Spec.RemoveOrphans, found.ProviderID)})
		}
		if more := int(account.Status.OrphanCount) - len(account.Status.Orphans); more > 0 {
			p.note("The account %s has %d more orphans, which show as these are removed.", account.Name, more)
		}
	}
	return orphans, nil
}

func (p *plugin) printOrphans(orphans []orphan) {
	if len(orphans) == 0 {
		p.note("There are no orphans.")
		return
	}
	rows := [][]string{{"ACCOUNT", "NAME", "PROVIDERID", "CREATED FOR", "REMOVING"}}
	for _, o := range orphans {
		rows = append(rows, []string{o.Account, harmless(o.Name), harmless(o.ProviderID), harmless(o.Machine), fmt.Sprint(o.Removing)})
	}
	p.table(rows)
}

func (p *plugin) removeOrphans(ctx context.Context, names []string, evenIfNode bool) error {
	orphans, err := p.listOrphans(ctx)
	if err != nil {
		return err
	}
	nodes, err := p.kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var chosen []orphan
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(orphans), func(o orphan) bool { return o.ProviderID != name && o.Name != name })
		// Two accounts that reach the same instances both report an orphan.
		if matches = slices.CompactFunc(matches, func(a, b orphan) bool { return a.Orphan == b.Orphan }); len(matches) != 1 {
			return fmt.Errorf("%q names %d orphans; give a providerID from kubectl remuda orphans", name, len(matches))
		}
		for _, node := range nodes.Items {
			if (sameInstance(node.Spec.ProviderID, matches[0].ProviderID) || node.Name == matches[0].Name) && !evenIfNode {
				return fmt.Errorf("%s is still the Node %s; adopt it and delete the Machine, which drains it, or give --even-if-node", name, node.Name)
			}
		}
		chosen = append(chosen, matches[0])
	}
	for _, o := range chosen {
		if err := conflict.Retry(func() error { return p.requestRemoval(ctx, o) }); err != nil {
			return err
		}
		p.confirmed("%s will be destroyed", o.ProviderID)
	}
	return nil
}

// sameInstance compares providerIDs by their last part. Clouds' controllers spell what comes before it,
// and its case, in more than one way.
func sameInstance(a, b string) bool {
	return a != "" && strings.EqualFold(path.Base(a), path.Base(b))
}

func (p *plugin) requestRemoval(ctx context.Context, o orphan) error {
	account, err := p.remuda.CloudAccounts().Get(ctx, o.Account, metav1.GetOptions{})
	if err != nil || slices.Contains(account.Spec.RemoveOrphans, o.ProviderID) {
		return err
	}
	changed := account.DeepCopy()
	changed.Spec.RemoveOrphans = append(changed.Spec.RemoveOrphans, o.ProviderID)
	_, err = patch.Object(ctx, p.remuda.CloudAccounts(), account, changed)
	return err
}
