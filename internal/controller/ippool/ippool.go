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
	ipPools := env.Informers.Machine().V1beta1().IPPools()
	worker := framework.NewWorker("ippool", 1, func(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
		stored, err := ipPools.Lister().Get(name.Name)
		if err != nil {
			return 0, nil // it is deleted
		}
		network, err := ipam.Parse(&stored.Spec)
		if err != nil {
			return 0, err
		}
		ipPool := stored.DeepCopy()
		for _, m := range env.Machines(framework.ByAccount, ipPool.Spec.Account) {
			reclaim(ipPool, network, m)
		}
		if network.Describe(ipPool); !equality.Semantic.DeepEqual(ipPool.Status, stored.Status) {
			_, err = patch.Status(ctx, env.Remuda.MachineV1beta1().IPPools(), stored, ipPool)
		}
		return 0, err
	})
	framework.Watch(ipPools.Informer(), func(_, ipPool *v1beta1.IPPool) {
		if ipPool != nil {
			worker.Enqueue(ipPool)
		}
	})
	framework.Watch(env.Informers.Machine().V1beta1().Machines().Informer(), func(before, m *v1beta1.Machine) {
		if m != nil && (before == nil || !slices.Equal(before.Status.Addresses, m.Status.Addresses)) {
			for _, need := range ipam.NeedsOf(m) {
				worker.Add(cache.ObjectName{Name: need.IPPool})
			}
		}
	})
	return worker, nil
}

// reclaim records the address that a Machine's instance has, if it should have a claim and has none. A
// Machine that is leaving is skipped, since its claim may have just been freed.
func reclaim(ipPool *v1beta1.IPPool, network *ipam.Network, m *v1beta1.Machine) {
	if m.DeletionTimestamp != nil || m.Status.FailureReason != "" {
		return
	}
	for _, need := range ipam.NeedsOf(m) {
		if _, found := ipam.ClaimedBy(ipPool, m, need.Interface); found || need.IPPool != ipPool.Name {
			continue
		}
		for _, address := range ipam.IPs(m.Status.Addresses) {
			if network.Offers(address) && !slices.ContainsFunc(ipPool.Status.Claims, func(claim v1beta1.AddressClaim) bool { return claim.Address == address.String() }) {
				ipPool.Status.Claims = append(ipPool.Status.Claims, ipam.NewClaim(m, need.Interface, address))
				break
			}
		}
	}
}
