package drift

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Preview reconciles some Machines. It writes through env, which must be a copy.
func Preview(ctx context.Context, env *framework.Env, machines []*v1beta1.Machine) error {
	r := &reconciler{env: env, Interface: env.Informers.Machine().V1beta1()}
	if config, err := r.FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		r.previewed = new(rollout.JoinDigests(config.Spec.Join))
	}
	for _, m := range machines {
		if _, err := r.reconcile(ctx, cache.MetaObjectToName(m)); err != nil {
			return err
		}
	}
	return nil
}
