package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Main runs remuda-sandbox's command line, and returns its exit code.
func Main() int {
	if newCommand().Execute() != nil {
		return 1
	}
	return 0
}

func newCommand() *cobra.Command {
	var options Options
	var vms VMOptions
	var empty bool
	command := &cobra.Command{
		Use:   "remuda-sandbox",
		Short: "Run Remuda in a local cluster, against simulated clouds",
		Long: "Runs a Kubernetes control plane, Remuda, a vCenter simulator and a simulated cloud on loopback, until it is\n" +
			"interrupted. Started again on the same folder, it has its objects and its machines.",
		Version: version.String(), Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.CallDelay < 0 || options.CloneDelay < 0 {
				return errors.New("--call-delay and --clone-delay cannot be negative")
			}
			if vms.Image != "" {
				options.VMs = &vms
			}
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			options.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			// The simulated kubelets' caches complain whenever a server restarts, which is a thing to try here.
			klog.SetSlogLogger(slog.New(slog.DiscardHandler))
			if err := run(ctx, command.OutOrStdout(), options, empty); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	command.CompletionOptions.DisableDefaultCmd = true
	command.PersistentFlags().StringVar(&options.Dir, "dir", ".sandbox", "folder for the sandbox's state")
	flags := command.Flags()
	flags.BoolVar(&empty, "empty", false, "do not create the example MachineSet")
	flags.StringVar(&options.KubernetesVersion, "kubernetes-version", "", "Kubernetes release to run, such as 1.33 (default "+kubebin.DefaultVersion+", or the one on PATH)")
	flags.StringVar(&options.KubeBinDir, "kube-bin-dir", "", "folder with kube-apiserver, kube-controller-manager, kube-scheduler and kubectl")
	flags.DurationVar(&options.CallDelay, "call-delay", 0, "time added to each vCenter call")
	flags.DurationVar(&options.CloneDelay, "clone-delay", 0, "time added to each vCenter clone task")
	flags.IntVar(&options.Members, "members", 1, "number of API servers, each with a member of Remuda's etcd")
	flags.BoolVar(&options.NoGuests, "no-guests", false, "boot no simulated kubelets, so that Machines stop at Provisioned")
	flags.StringVar(&vms.Image, "image", "", "a cloud image in qcow2 or raw format, from which to run real VMs on this machine's libvirt")
	flags.StringVar(&vms.Profile, "profile", v1beta1.ProfileDebian, "the built-in OperatingSystemProfile that suits --image")
	flags.StringVar(&vms.Socket, "libvirt-socket", "/var/run/libvirt/libvirt-sock", "libvirt's socket, used with --image")
	flags.StringVar(&vms.StoragePool, "libvirt-pool", "default", "libvirt's storage pool for the VMs' disks")
	flags.StringVar(&vms.Network, "libvirt-network", "default", "libvirt's virtual network for the VMs")

	command.AddCommand(faultCommand(&options.Dir), &cobra.Command{
		Use: "cloud", Short: "Print the vCenter simulator's own list of VMs, and its count of Remuda's calls", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			report, err := ReadVCenter(command.Context(), options.Dir)
			if err != nil {
				return fmt.Errorf("no sandbox answers in %s: %w", options.Dir, err)
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(report)
		},
	})
	return command
}

func run(ctx context.Context, out io.Writer, options Options, empty bool) error {
	say(out, "Starting a cluster in %s ...", options.Dir)
	s, err := Start(ctx, options)
	if err != nil {
		return err
	}
	defer s.Stop()
	e, err := s.example()
	if err != nil {
		return err
	}
	defer s.warnOfVMs(out)
	if !empty {
		if err := s.showExample(ctx, out, e); err != nil {
			return err
		}
	}
	s.showHints(out, e, empty)
	<-ctx.Done()
	say(out, "Stopping ...")
	return nil
}

// say ignores a closed terminal, which is no reason to stop a cluster.
func say(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...)
}
