// Package ippool keeps the status of IPPools current, and puts back the claims that a restore has lost.
package ippool

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/ipam"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// New returns the controller.
func New(env *framework.Env) (framework.Controller, error) {
	pools := env.Informers.Machine().V1beta1().IPPools()
	loop := framework.NewWorker("ippool", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		stored, err := pools.Lister().Get(name.Name)
		if err != nil {
			return 0, nil // it is deleted
		}
		network, err := ipam.Parse(&stored.Spec)
		if err != nil {
			return 0, err
		}
		pool := stored.DeepCopy()
		for _, m := range env.Machines(framework.ByAccount, pool.Spec.Account) {
			reclaim(pool, network, m)
		}
		if network.Describe(pool); !equality.Semantic.DeepEqual(pool.Status, stored.Status) {
			_, err = patch.Status(ctx, env.Remuda.MachineV1beta1().IPPools(), stored, pool)
		}
		return 0, err
	})
	framework.Watch(pools.Informer(), func(_, pool *v1beta1.IPPool) {
		if pool != nil {
			loop.Enqueue(pool)
		}
	})
	framework.Watch(env.Informers.Machine().V1beta1().Machines().Informer(), func(before, m *v1beta1.Machine) {
		if m != nil && (before == nil || !slices.Equal(before.Status.Addresses, m.Status.Addresses)) {
			for _, need := range ipam.NeedsOf(m) {
				loop.Add(cache.ObjectName{Name: need.Pool})
			}
		}
	})
	return loop, nil
}

// reclaim records the address that a Machine's instance has, if it should have a claim and has none. A
// Machine that is leaving is passed over, since its claim may have just been freed.
func reclaim(pool *v1beta1.IPPool, network *ipam.Network, m *v1beta1.Machine) {
	if m.DeletionTimestamp != nil || m.Status.FailureReason != "" {
		return
	}
	for _, need := range ipam.NeedsOf(m) {
		if _, held := ipam.Held(pool, m, need.Interface); held || need.Pool != pool.Name {
			continue
		}
		for _, address := range ipam.IPs(m.Status.Addresses) {
			if network.Offers(address) && !slices.ContainsFunc(pool.Status.Claims, func(claim v1beta1.AddressClaim) bool { return claim.Address == address.String() }) {
				pool.Status.Claims = append(pool.Status.Claims, ipam.NewClaim(m, need.Interface, address))
				break
			}
		}
	}
}
