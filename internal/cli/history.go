package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// defaultHistory is how far back history looks if it is given no name.
const defaultHistory = 24 * time.Hour

func (p *plugin) historyCommand() *cobra.Command {
	var since time.Duration
	command := &cobra.Command{
		Use:   "history [NAME]",
		Short: "Show what was done to machines, why, and who asked",
		Long: "Show what was done to machines, why, and who asked.\n\n" +
			"NAME is that of a Machine, its Node or its pool, or a providerID. It may be of one that has gone.",
		Example:           "  kubectl remuda history -A --since 12h\n  kubectl remuda history workers-x7k2m9qd",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.complete(deploymentKind, setKind, machineKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			var name string
			var from time.Time
			switch {
			case since < 0:
				return errors.New("--since cannot be negative")
			case len(args) == 1:
				name = args[0]
			default:
				since = cmp.Or(since, defaultHistory)
			}
			if since > 0 {
				from = time.Now().Add(-since).Truncate(time.Second)
			}
			records, err := p.readRecords(ctx, name, from)
			switch {
			case err != nil:
				return err
			case len(records) == 0 && since == 0:
				return fmt.Errorf("no record %s is of a Machine, Node or pool named %q", p.where(), name)
			case len(records) == 0:
				p.note("No record %s has an entry in the last %s.", p.where(), since)
			}
			return p.result(records, func() { p.printHistory(records, from) })
		}),
	}
	command.Flags().DurationVar(&since, "since", 0, "How far back to look; without a name the default is 24h")
	return p.withOutput(p.withAllNamespaces(command))
}

// readRecords returns those that go by a name, unless that is empty, and have an entry from some time on.
func (p *plugin) readRecords(ctx context.Context, name string, from time.Time) ([]v1beta1.MachineRecord, error) {
	records := []v1beta1.MachineRecord{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.remuda.MachineRecords(p.scope()).List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		record := object.(*v1beta1.MachineRecord)
		if goesBy(&record.Spec, name) && slices.ContainsFunc(record.Spec.History, func(e v1beta1.HistoryEntry) bool { return !e.At.Time.Before(from) }) {
			records = append(records, *record)
		}
		return nil
	})
	return records, err
}

func goesBy(record *v1beta1.MachineRecordSpec, argument string) bool {
	poolKind, pool, _ := strings.Cut(record.Pool, "/")
	word, name, qualified := strings.Cut(argument, "/")
	switch {
	case argument == "", argument == record.ProviderID:
		return true
	case !qualified:
		return slices.Contains([]string{record.Machine, record.Node, pool}, argument)
	case machineKind.spelt(word):
		return name == record.Machine
	case nodeKind.spelt(word):
		return name == record.Node
	}
	return name == pool && slices.ContainsFunc([]kind{deploymentKind, setKind, controlPlaneKind}, func(k kind) bool { return k.spelt(word) && k.spelt(poolKind) })
}

func (p *plugin) printHistory(records []v1beta1.MachineRecord, from time.Time) {
	if len(records) == 1 {
		p.printRecord(&records[0])
	}
	type line struct {
		*v1beta1.MachineRecord
		entry v1beta1.HistoryEntry
	}
	var lines []line
	for i := range records {
		for _, entry := range records[i].Spec.History {
			if !entry.At.Time.Before(from) {
				lines = append(lines, line{&records[i], entry})
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.entry.At.Compare(b.entry.At.Time) })
	rows := [][]string{{"NAMESPACE", "TIME", "MACHINE", "ACTION", "CAUSE", "BY", "DETAIL"}}
	for _, l := range lines {
		detail := summary(l.entry.Message)
		if len(records) == 1 {
			detail = oneLine(l.entry.Message)
		}
		rows = append(rows, []string{
			l.Namespace, l.entry.At.Local().Format(time.RFC3339), l.Spec.Machine, harmless(string(l.entry.Action)), oneLine(l.entry.Cause), oneLine(l.entry.RequestedBy), detail,
		})
	}
	if len(lines) > 0 {
		p.namespacedTable(rows)
	}
}

func (p *plugin) printRecord(record *v1beta1.MachineRecord) {
	spec, rows := &record.Spec, [][]string{}
	pool := spec.Pool
	if spec.Revision > 0 {
		pool += fmt.Sprint(", revision ", spec.Revision)
	}
	for _, row := range [][]string{
		{"Pool:", pool}, {"Class:", spec.ClassName}, {"Account:", spec.Account}, {"Size:", spec.Size}, {"Zone:", spec.Zone},
		{"ProviderID:", spec.ProviderID}, {"Node:", spec.Node}, {"Failure:", spec.Failure},
	} {
		if row[1] != "" {
			rows = append(rows, []string{row[0], oneLine(row[1])})
		}
	}
	p.table(append(rows, nil))
}
