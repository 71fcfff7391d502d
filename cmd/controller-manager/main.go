// Command remuda-controller-manager reconciles Machines and their pools against clouds.
package main

import (
	"os"

	"k8s.io/component-base/cli"

	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/manager"
)

// providers has an entry from each provider_*.go that is part of the build. Without the build tag
// selected_providers that is all of them.
var providers = map[string]cloud.Provider{}

func main() {
	os.Exit(cli.Run(manager.NewCommand(providers)))
}
