package healthcheck

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Preview returns the remediations for which the checks of a namespace ask. It takes every Node's conditions at
// their word, which a controller that has just started does only after each timeout has passed again.
func Preview(env *framework.Env, controlPlane ControlPlane, namespace string) []*disruption.Request {
	r := &reconciler{env: env, controlPlane: controlPlane, external: &external{created: utilcache.NewExpiring()}}
	checks, _ := env.Informers.Machine().V1beta1().MachineHealthChecks().Lister().MachineHealthChecks(namespace).List(labels.Everything()) // a lister's List cannot fail
	slices.SortFunc(checks, func(a, b *v1beta1.MachineHealthCheck) int { return cmp.Compare(a.Name, b.Name) })
	return assess(r.observe(namespace, checks, shortCircuitState{})).file(namespace).Requests
}
