// Package component contains the programs that a sandbox starts by running its own executable again.
package component

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"

	"github.com/remuda-io/remuda/internal/apiserver"
	"github.com/remuda-io/remuda/internal/provider/libvirt"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/provider/vsphere"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/manager"
)

// Providers returns the providers of the sandbox's clouds.
func Providers() map[string]cloud.Provider {
	return map[string]cloud.Provider{"simulated": simulated.New(), "vsphere": vsphere.New(), "libvirt": libvirt.New()}
}

// RunIfAsked returns at once unless this process was started as a component. Then it runs that
// component, and exits. Any program that starts a sandbox calls it first.
func RunIfAsked(providers map[string]cloud.Provider) {
	if len(os.Args) < 3 || os.Args[1] != sandbox.ComponentArgument {
		return
	}
	var command *cobra.Command
	switch os.Args[2] {
	case sandbox.APIServer:
		command = apiserver.NewCommand()
	case sandbox.ControllerManager:
		command = manager.NewCommand(providers)
	case sandbox.Etcd:
		command = newEtcdCommand()
	case sandbox.VCSim:
		command = newVCSimCommand()
	case sandbox.Simulated:
		command = newSimulatedCommand()
	default:
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	command.SetContext(ctx)
	command.SetArgs(os.Args[3:])
	code := cli.Run(command)
	stop()
	os.Exit(code)
}
