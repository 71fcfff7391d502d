// Package ippool keeps the status of IPPools current, puts back the claims that a restore has lost, and forgets
// addresses that were freed long ago.
package ippool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/ipam"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// coalesce lets a burst of claims share one count, and one write.
const coalesce = time.Second

// New returns the controller.
func New(env *framework.Env, allocator *ipam.Allocator) (framework.Controller, error) {
	informers := env.Informers.Machine().V1beta1()
	ipPools := informers.IPPools().Lister()
	worker := framework.NewWorker("ippool", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		if stored, err := ipPools.Get(name.Name); err == nil {
			ipPool := stored.DeepCopy()
			if err = allocator.Describe(ctx, ipPool); err == nil && !equality.Semantic.DeepEqual(ipPool.Status, stored.Status) {
				_, err = patch.Status(ctx, env.Remuda.MachineV1beta1().IPPools(), stored, ipPool)
			}
			if err != nil {
				return 0, err
			}
		}
		return 0, allocator.Prune(ctx, name.Name)
	})
	framework.Watch(informers.IPPools().Informer(), func(before, after *v1beta1.IPPool) {
		if before == nil || after == nil || before.Generation != after.Generation {
			worker.Enqueue(cmp.Or(after, before))
		} else {
			worker.AddAfter(cache.MetaObjectToName(after), coalesce)
		}
	})
	framework.Watch(informers.IPClaims().Informer(), func(before, after *v1beta1.IPClaim) {
		worker.AddAfter(cache.ObjectName{Name: cmp.Or(after, before).Spec.IPPool}, coalesce)
		// The ranges of others may overlap.
		all, _ := ipPools.List(labels.Everything()) // listing a cache cannot fail
		for _, ipPool := range all {
			worker.AddAfter(cache.MetaObjectToName(ipPool), coalesce)
		}
	})
	framework.Watch(informers.Machines().Informer(), func(before, m *v1beta1.Machine) {
		if m != nil && (before == nil || !slices.Equal(before.Status.Addresses, m.Status.Addresses)) {
			for _, need := range ipam.NeedsOf(m) {
				worker.AddAfter(cache.ObjectName{Name: need.IPPool}, coalesce)
			}
		}
	})
	return worker, nil
}
