package machinedeployment

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
)

// Preview reconciles one MachineDeployment, with a Syncer from pool.NewPreview. It writes through env, which must be a copy.
func Preview(ctx context.Context, env *framework.Env, syncer *pool.Syncer, name cache.ObjectName) error {
	informers := env.Informers.Machine().V1beta1()
	r := &reconciler{env: env, syncer: syncer, wake: func(cache.ObjectName) {}, deployments: informers.MachineDeployments().Lister(), sets: informers.MachineSets().Lister()}
	_, err := r.reconcile(ctx, name)
	return err
}
