package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (p *plugin) logsCommand() *cobra.Command {
	var tail uint
	command := &cobra.Command{
		Use:   "logs MACHINE|NODE",
		Short: "Print the end of an instance's console output",
		Long: "Print the end of an instance's console output.\n\n" +
			"It comes from the cloud, so it also works for a machine that has no network. Remuda removes the secrets that it recognises.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.complete(machineKind),
		RunE: p.connected(func(ctx context.Context, args []string) error {
			m, err := p.findMachine(ctx, args[0])
			if err != nil {
				return err
			}
			var log v1beta1.ConsoleLog
			if err := p.remuda.RESTClient().Get().Namespace(m.Namespace).Resource("machines").Name(m.Name).SubResource("log").Do(ctx).Into(&log); err != nil {
				return err
			}
			lines := strings.Split(strings.TrimSuffix(log.Output, "\n"), "\n")
			if tail > 0 {
				lines = lines[uint(len(lines))-min(tail, uint(len(lines))):]
			}
			if log.Output == "" {
				p.note("The cloud has no console output of %s yet.", m.Name)
			} else {
				p.say("%s", harmless(strings.Join(lines, "\n")))
			}
			return nil
		}),
	}
	command.Flags().UintVar(&tail, "tail", 0, "Print only this many lines from the end")
	return command
}
