// Package manager runs Remuda's controllers with a set of providers. The stock controller-manager is
// a main around it, and so is one for an out-of-tree provider.
package manager

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/hosts"
	"github.com/remuda-io/remuda/internal/version"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// errStoreChanged drops all that the controllers remember. Objects may have gone back to earlier states, under the same UIDs.
var errStoreChanged = errors.New("the etcd of Remuda has been recovered or replaced, so the controller-manager has to start again")

// Run runs the controllers until the context ends, or with an error until the leader's lease is lost or Remuda's
// etcd is recovered or replaced. The process should then start again.
//
// The keys of providers are the values of a CloudAccount's spec.provider. If all are out-of-tree names,
// which contain a dot, Run reconciles only the accounts and Machines of those providers, under a lease
// of its own, and leaves the rest to the stock controller-manager.
func Run(ctx context.Context, config *rest.Config, providers map[string]cloud.Provider, options Options) error {
	if len(providers) == 0 {
		return errors.New("no providers were given")
	}
	options = options.withDefaults()
	if err := options.validate(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	lease := &lease{options: options, eligible: make(chan struct{})}
	env, stopEvents, err := newEnv(ctx, config, lease.held)
	if err != nil {
		return err
	}
	defer stopEvents()
	accounts := account.NewManager(account.Options{Providers: providers, Clock: env.Clock, Leading: lease.held, Hosts: hosts.Of(env), IdentityToken: identityToken(env, options.ServiceAccount)})
	controllers, err := newControllers(env, accounts, options.DisabledControllers)
	if err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	health, err := serveHealth(ctx, options.HealthBindAddress, options.Profiling)
	if err != nil {
		return err
	}
	if err := serveMetrics(ctx, options.MetricsBindAddress, config); err != nil {
		return err
	}
	var storeID string
	env.WatchInstallation(func() {
		if now := env.Installation().StoreID; storeID == "" {
			storeID = now
		} else if now != "" && now != storeID {
			cancel(errStoreChanged)
		}
	})

	// A standby fills its caches too, so that it takes over at once.
	klog.FromContext(ctx).Info("Filling the caches", "version", version.String())
	go func() {
		if fillCaches(ctx, env) {
			health.synced.Store(true)
			close(lease.eligible)
		}
	}()

	err = lease.lead(ctx, config, leaseName(accounts, providers), func(ctx context.Context) {
		health.leading.Store(true)
		defer health.leading.Store(false)
		var running sync.WaitGroup
		for name, c := range controllers {
			tuning := framework.Tuning{Workers: options.Workers[name], Timeout: options.ReconcileTimeout}
			running.Go(func() { c.Run(framework.WithTuning(ctx, tuning)) })
		}
		running.Wait()
	})
	if cause := context.Cause(ctx); errors.Is(cause, errStoreChanged) {
		return cause
	}
	return err
}
