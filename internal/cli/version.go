package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remuda-io/remuda/internal/version"
)

// versions is what `version -o json` prints.
type versions struct {
	Plugin            string `json:"plugin"`
	ControllerManager string `json:"controllerManager,omitempty"`
	Kubernetes        string `json:"kubernetes,omitempty"`
}

func (p *plugin) versionCommand() *cobra.Command {
	var client bool
	command := p.withOutput(&cobra.Command{
		Use:   "version",
		Short: "Print the versions of the plugin, of Remuda and of Kubernetes",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			found := versions{Plugin: version.String()}
			if !client {
				if err = p.connect(); err == nil {
					found, err = p.readVersions(command.Context())
				}
			}
			return errors.Join(err, p.result(found, func() {
				rows := [][]string{{"Plugin:", found.Plugin}}
				if found.Kubernetes != "" {
					rows = append(rows, []string{"Controller-manager:", harmless(cmp.Or(found.ControllerManager, "unknown"))}, []string{"Kubernetes:", found.Kubernetes})
				}
				p.table(rows)
			}))
		},
	})
	command.Flags().BoolVar(&client, "client", false, "Print only the plugin's, and contact no cluster")
	return command
}

func (p *plugin) readVersions(ctx context.Context) (versions, error) {
	found := versions{Plugin: version.String()}
	info, err := p.kube.Discovery().ServerVersion()
	if err != nil {
		return found, err
	}
	found.Kubernetes = info.GitVersion
	switch config, err := p.fleetConfig(ctx); {
	case err == nil:
		found.ControllerManager = config.Status.Version
	case !apierrors.IsForbidden(err):
		return found, err
	}
	return found, nil
}
