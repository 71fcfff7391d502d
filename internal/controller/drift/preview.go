package drift

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
)

// Preview reconciles one Machine. It writes through env, which must be a copy.
func Preview(ctx context.Context, env *framework.Env, name cache.ObjectName) error {
	_, err := (&reconciler{env: env, Interface: env.Informers.Machine().V1beta1()}).reconcile(ctx, name)
	return err
}
