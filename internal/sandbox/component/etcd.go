package component

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"
)

func newEtcdCommand() *cobra.Command {
	config := embed.NewConfig()
	var clientURL, peerURL, members string
	command := &cobra.Command{
		Use: "etcd",
		RunE: func(command *cobra.Command, _ []string) error {
			client, err := url.Parse(clientURL)
			if err != nil {
				return err
			}
			peer, err := url.Parse(peerURL)
			if err != nil {
				return err
			}
			config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{*client}, []url.URL{*client}
			config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{*peer}, []url.URL{*peer}
			config.InitialCluster = members
			if members == "" {
				config.InitialCluster = config.InitialClusterFromName(config.Name)
				// A lone member waits out an election at every start.
				config.TickMs, config.ElectionMs = 50, 250
			}
			config.LogLevel, config.EnableGRPCGateway = "error", false

			server, err := embed.StartEtcd(config)
			if err != nil {
				return err
			}
			defer server.Close()
			select {
			case <-command.Context().Done():
				return nil
			case err := <-server.Err():
				return fmt.Errorf("serving: %w", err)
			}
		},
	}
	flags := command.Flags()
	flags.StringVar(&config.Name, "name", config.Name, "name of this member")
	flags.StringVar(&config.Dir, "data-dir", "", "folder for the data")
	flags.StringVar(&clientURL, "client-url", "", "where to serve clients")
	flags.StringVar(&peerURL, "peer-url", "", "where to serve other members")
	flags.StringVar(&members, "members", "", "name=peer-url of every member, if there are several")
	flags.BoolVar(&config.UnsafeNoFsync, "unsafe-no-fsync", true, "let the data survive a killed process, and not a power cut")
	return command
}
