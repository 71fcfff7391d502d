// Command kubectl-remuda is the kubectl plugin: kubectl remuda status, why, rollout and the rest.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the OIDC sign-in that kubectl has

	"github.com/remuda-io/remuda/internal/cli"
)

func main() {
	// The plugin soon ends, and at Go's default a third of its work on a large cluster is collecting garbage.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is cleaning up.
	context.AfterFunc(ctx, stop)
	code := cli.Main(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	stop()
	os.Exit(code)
}
