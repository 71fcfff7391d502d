package ipam

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// freedKept is how many freed addresses are remembered for each IPPool. Earlier ones count as never given out.
const freedKept = 1000

// catchUp makes sure that the cache has every claim: those that it may have missed, and those in the status of IPPools,
// where v0.1.0 and its backups have them. The IPPool is the one about to be used, or nil.
func (a *Allocator) catchUp(ctx context.Context, ipPool *v1beta1.IPPool) error {
	unmigrated, err := a.load(ctx)
	if ipPool != nil && len(ipPool.Status.Claims) > 0 && !slices.Contains(unmigrated, ipPool.Name) {
		unmigrated = append(unmigrated, ipPool.Name)
	}
	for _, name := range unmigrated {
		err = errors.Join(err, a.migrate(ctx, name, ""))
	}
	return err
}

// load reads the claims live if that is due, and then returns the IPPools that have some in their status.
func (a *Allocator) load(ctx context.Context) (unmigrated []string, err error) {
	a.loading.Lock()
	defer a.loading.Unlock()
	if a.claims.complete.Swap(true) {
		return nil, nil
	}
	ipPools, err := a.env.Remuda.MachineV1beta1().IPPools().List(ctx, metav1.ListOptions{})
	if err = errors.Join(err, a.claims.load(ctx)); err != nil {
		a.claims.complete.Store(false)
		return nil, err
	}
	for _, ipPool := range ipPools.Items {
		if len(ipPool.Status.Claims) > 0 {
			unmigrated = append(unmigrated, ipPool.Name)
		}
	}
	return unmigrated, nil
}

// migrate turns the entries of an IPPool's status.claims into IPClaims, and drops those of a key that is done with
// them. An entry stays while another machine has its address.
func (a *Allocator) migrate(ctx context.Context, name, freedKey string) error {
	a.loading.Lock()
	defer a.loading.Unlock()
	client := a.env.Remuda.MachineV1beta1().IPPools()
	stored, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	ipPool := stored.DeepCopy()
	ipPool.Status.Claims = nil
	for _, entry := range stored.Status.Claims {
		address, err := netip.ParseAddr(entry.Address)
		if err != nil || entry.Key == freedKey {
			continue
		}
		claim := newClaim(ipPool, address, entry)
		if err := a.claims.write(ctx, claim); err != nil {
			return err
		}
		if now := a.claims.named(claim.Name); now == nil || !now.InUse() || now.Spec.Key != entry.Key {
			ipPool.Status.Claims = append(ipPool.Status.Claims, entry)
		}
	}
	if len(ipPool.Status.Claims) < len(stored.Status.Claims) {
		_, err = patch.Status(ctx, client, stored, ipPool)
	}
	return err
}

// Describe puts back the claims that a restore has lost, and updates the status of a copy of an IPPool.
func (a *Allocator) Describe(ctx context.Context, ipPool *v1beta1.IPPool) error {
	network, err := Parse(&ipPool.Spec)
	if err != nil {
		return err
	}
	if err := a.catchUp(ctx, ipPool); err != nil {
		return err
	}
	for _, account := range ipPool.Spec.ServedAccounts() {
		for _, m := range a.env.Machines(framework.ByAccount, account) {
			if err := a.reclaim(ctx, ipPool, network, m); err != nil {
				return err
			}
		}
	}
	status, taken := &ipPool.Status, sets.New[netip.Addr]()
	status.ObservedGeneration, status.Claimed = ipPool.Generation, 0
	for _, claim := range a.claims.all() {
		if address, err := netip.ParseAddr(claim.Spec.Address); err == nil && a.blocks(ipPool)(claim) {
			if taken.Insert(address); claim.Spec.IPPool == ipPool.Name {
				status.Claimed++
			}
		}
	}
	status.Free = network.free(taken)
	ready := metav1.Condition{Type: v1beta1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: ipPool.Generation}
	switch ready.Message = a.shared(ipPool); {
	case ready.Message != "":
		ready.Reason = v1beta1.ReasonAddressShared
	case status.Free == 0:
		ready.Reason, ready.Message = v1beta1.ReasonExhausted, "Every address is claimed; add a range, or delete a Machine"
	default:
		ready.Status, ready.Reason = metav1.ConditionTrue, v1beta1.ReasonAddressesFree
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return nil
}

// shared names an address that an IPPool's status.claims and an IPClaim give to different machines, or returns "".
func (a *Allocator) shared(ipPool *v1beta1.IPPool) string {
	for _, entry := range ipPool.Status.Claims {
		address, _ := netip.ParseAddr(entry.Address) // the server has checked it
		if other := a.claims.named(v1beta1.IPClaimName(ipPool.Spec.Network, address)); other != nil && other.InUse() && other.Spec.Key != entry.Key {
			return fmt.Sprintf("The Machines %s and %s both have %s. Replace one of them, or set spec.network if the IPPool %s is a separate network",
				entry.Machine, other.Spec.Machine, entry.Address, other.Spec.IPPool)
		}
	}
	return ""
}

// reclaim records the address that a Machine's instance has, if it should have a claim and has none. A
// Machine that is leaving is skipped, since its claim may have just been freed.
func (a *Allocator) reclaim(ctx context.Context, ipPool *v1beta1.IPPool, network *Network, m *v1beta1.Machine) error {
	if m.DeletionTimestamp != nil || m.Status.FailureReason != "" {
		return nil
	}
	for _, need := range NeedsOf(m) {
		for _, address := range IPs(m.Status.Addresses) {
			if need.IPPool != ipPool.Name || a.claims.of(m, need) != nil || !network.Offers(address) {
				continue
			}
			if err := a.claims.write(ctx, newClaim(ipPool, address, holderOf(m, need))); err != nil {
				return err
			}
		}
	}
	return nil
}

// Prune forgets the addresses that an IPPool freed long ago, or all that it freed if it has gone.
func (a *Allocator) Prune(ctx context.Context, ipPool string) error {
	freed := slices.DeleteFunc(a.claims.freed(), func(claim *v1beta1.IPClaim) bool { return claim.Spec.IPPool != ipPool })
	if _, err := a.ipPools.Get(ipPool); err == nil {
		freed = freed[:max(0, len(freed)-freedKept)]
	}
	for _, claim := range freed {
		err := a.claims.client().Delete(ctx, claim.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &claim.ResourceVersion}})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
