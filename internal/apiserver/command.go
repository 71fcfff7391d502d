// Package apiserver assembles Remuda's aggregated API server.
package apiserver

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"github.com/remuda-io/remuda/internal/apiserver/etcd"
	"github.com/remuda-io/remuda/internal/version"
)

// options are the library's flags, and Remuda's own.
type options struct {
	run         *genericoptions.ServerRunOptions
	recommended *genericoptions.RecommendedOptions
	embedded    etcd.Options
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
			if o.embedded.QuotaBytes <= 0 {
				return errors.New("--store-quota-bytes must be greater than zero")
			}
			return o.serve(command.Context())
		},
	}
	flags := command.Flags()
	o.run.AddUniversalFlags(flags)
	o.recommended.AddFlags(flags)
	flags.Lookup("cert-dir").Hidden = true // the certificate that the server issues lives in a Secret
	flags.StringVar(&o.embedded.Dir, "data-dir", "", "Directory in which an embedded etcd keeps all objects. Give either this or --etcd-servers.")
	flags.Int64Var(&o.embedded.QuotaBytes, "store-quota-bytes", 2<<30, "Size at which the embedded etcd rejects writes.")
	flags.DurationVar(&o.embedded.SnapshotInterval, "snapshot-interval", time.Hour, "Time between snapshots of the embedded etcd. 0 turns them off.")
	flags.IntVar(&o.embedded.SnapshotsKept, "snapshots-kept", 24, "Number of snapshots of the embedded etcd to keep.")
	flags.StringVar(&o.embedded.SnapshotDir, "snapshot-dir", "", "Directory for snapshots of the embedded etcd. The default is snapshots in --data-dir.")
	return command
}
