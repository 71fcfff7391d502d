package component

import (
	"github.com/spf13/cobra"

	"github.com/remuda-io/remuda/internal/provider/vsphere/vcsim"
	"github.com/remuda-io/remuda/internal/sandbox/simulator"
)

func newVCSimCommand() *cobra.Command {
	var options vcsim.Options
	var sideDoor string
	command := &cobra.Command{
		Use: "vcsim",
		RunE: func(command *cobra.Command, _ []string) error {
			return simulator.ServeVCenter(command.Context(), sideDoor, options)
		},
	}
	flags := command.Flags()
	flags.IntVar(&options.Port, "port", 0, "port of the vCenter API")
	flags.StringVar(&sideDoor, "control-address", "", "where to serve simulated kubelets and tests")
	flags.StringVar(&options.Dir, "data-dir", "", "folder for the VMs")
	flags.DurationVar(&options.CallDelay, "call-delay", 0, "time added to each call")
	flags.DurationVar(&options.CloneDelay, "clone-delay", 0, "time added to each clone task")
	return command
}

func newSimulatedCommand() *cobra.Command {
	var address, dir string
	command := &cobra.Command{
		Use: "simulated",
		RunE: func(command *cobra.Command, _ []string) error {
			return simulator.ServeSimulated(command.Context(), address, dir)
		},
	}
	command.Flags().StringVar(&address, "address", "", "where to serve")
	command.Flags().StringVar(&dir, "data-dir", "", "folder for the instances")
	return command
}
