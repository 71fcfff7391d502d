// Package apiserver assembles Remuda's aggregated API server.
package apiserver

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// options are the library's flags, and Remuda's own.
type options struct {
	retention   registry.Retention
	run         *genericoptions.ServerRunOptions
	recommended *genericoptions.RecommendedOptions
	embedded    store.Options

	// lacking are the host's APIs without which the server has started.
	lacking []hostAPI
}

// NewCommand returns the API server's command. It serves until its context ends.
func NewCommand() *cobra.Command {
	o := &options{
		run:         genericoptions.NewServerRunOptions(),
		recommended: genericoptions.NewRecommendedOptions("/remuda", nil),
	}
	// Open watches would otherwise delay each shutdown for a minute.
	o.run.ShutdownWatchTerminationGracePeriod = 2 * time.Second
	o.run.ShutdownSendRetryAfter = true
	o.recommended.SecureServing.BindPort = 8443
	o.recommended.SecureServing.ServerCert.CertDirectory = ""
	o.recommended.Features.EnableProfiling = false
	o.recommended.Etcd.DeleteCollectionWorkers = 4
	// Without a watch cache, records cost the server no memory.
	o.recommended.Etcd.WatchCacheSizes = []string{"machinerecords." + v1beta1.GroupName + "#0"}

	command := &cobra.Command{
		Use:     "remuda-apiserver",
		Short:   "Serve the machine.remuda.io API behind a cluster's aggregation layer",
		Version: version.String(),
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.run.Complete(); err != nil {
				return err
			}
			if external := len(o.recommended.Etcd.StorageConfig.Transport.ServerList) > 0; external == (o.embedded.Dir != "") {
				return errors.New("give either --data-dir, for an embedded etcd, or --etcd-servers")
			}
			if o.retention.Age <= 0 || o.retention.Count <= 0 {
				return errors.New("--record-retention and --records-kept must be greater than zero")
			}
			if o.embedded.QuotaBytes < 1<<20 {
				return errors.New("--store-quota-bytes must be at least 1048576")
			}
			if o.embedded.PeerBindAddress == "" {
				o.embedded.PeerBindAddress = net.JoinHostPort(o.recommended.SecureServing.BindAddress.String(), strconv.Itoa(o.embedded.PeerPort))
			}
			return o.serve(command.Context())
		},
	}
	flags := command.Flags()
	o.run.AddUniversalFlags(flags)
	o.recommended.AddFlags(flags)
	flags.Lookup("cert-dir").Hidden = true // the certificate that the server issues lives in a Secret
	flags.DurationVar(&o.retention.Age, "record-retention", 30*24*time.Hour, "How long a MachineRecord is kept after its Machine has gone.")
	flags.IntVar(&o.retention.Count, "records-kept", 20000, "Number of MachineRecords to keep of Machines that have gone.")
	flags.StringVar(&o.embedded.Dir, "data-dir", "", "Directory in which an embedded etcd keeps all objects. Give either this or --etcd-servers.")
	flags.Int64Var(&o.embedded.QuotaBytes, "store-quota-bytes", 2<<30, "Size at which etcd takes no new objects. One namespace may use a sixteenth of it.")
	flags.DurationVar(&o.embedded.SnapshotInterval, "snapshot-interval", time.Hour, "Time between snapshots of the embedded etcd. 0 turns them off.")
	flags.IntVar(&o.embedded.SnapshotsKept, "snapshots-kept", 24, "Number of snapshots of the embedded etcd to keep.")
	flags.StringVar(&o.embedded.SnapshotDir, "snapshot-dir", "", "Directory for snapshots of the embedded etcd. The default is snapshots in --data-dir.")
	flags.StringVar(&o.embedded.Name, "store-member", "", "Name of this server's member of the embedded etcd. The default is --node-name, or else default.")
	flags.StringVar(&o.embedded.Node, "node-name", "", "The Node on whose disk --data-dir is. The member is removed with that Node.")
	flags.StringVar(&o.embedded.PeerHost, "store-peer-host", "", "IP address at which the other members reach this one. Without this or --store-peer-service there is one member.")
	flags.StringVar(&o.embedded.PeerService, "store-peer-service", "", "Service in remuda-system at whose cluster IP the other members reach this one.")
	flags.IntVar(&o.embedded.PeerPort, "store-peer-port", 10262, "Port at which the other members reach this one.")
	flags.StringVar(&o.embedded.PeerBindAddress, "store-peer-bind-address", "", "IP address and port on which to listen for the other members. The default is --bind-address with --store-peer-port.")
	command.MarkFlagsMutuallyExclusive("store-peer-host", "store-peer-service")
	command.AddCommand(newPrepareCommand())
	command.CompletionOptions.DisableDefaultCmd = true
	return command
}

// newPrepareCommand is for an init container. The kubelet creates a directory on the Node for root alone.
func newPrepareCommand() *cobra.Command {
	var owner, group int
	command := &cobra.Command{
		Use:   "prepare-data-dir DIRECTORY",
		Short: "Give a directory to the user as whom the server runs",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			// Without the capability FOWNER, the mode can be set only until the directory has been given away.
			if err := os.Chmod(args[0], 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
				return err
			}
			return os.Chown(args[0], owner, group)
		},
	}
	command.Flags().IntVar(&owner, "user", 65532, "ID of the user")
	command.Flags().IntVar(&group, "group", 65532, "ID of the group")
	return command
}
