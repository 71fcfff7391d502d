// Package ipam gives out the addresses of IPPools. A claim is an IPClaim that is named after its address, and is
// created before the instance is asked for. So it is the API server that keeps an address from going to two machines.
package ipam

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

// Unavailable is the error of an IPPool that cannot give an address until someone acts.
type Unavailable string

func (u Unavailable) Error() string { return string(u) }

// Allocator claims and frees addresses.
type Allocator struct {
	env     *framework.Env
	ipPools listers.IPPoolLister
	claims  *claimCache
	seen    *sightings

	// mu is held to choose an address, and never during a call.
	mu sync.Mutex
	// chosen has the names of the IPClaims that are being written.
	chosen sets.Set[string]
	// latest is the last unused address that was chosen from each IPPool. The next search starts there.
	latest map[string]netip.Addr

	// loading is held while IPClaims are listed, or made from an IPPool's status.claims.
	loading sync.Mutex
}

// NewAllocator returns an Allocator. Call it before the informers start.
func NewAllocator(env *framework.Env, sources Sources) *Allocator {
	return &Allocator{
		env: env, ipPools: env.Informers.Machine().V1beta1().IPPools().Lister(), claims: newClaimCache(env), seen: newSightings(env, sources),
		chosen: sets.New[string](), latest: map[string]netip.Addr{},
	}
}

// Need is an interface's need of one address from an IPPool.
type Need struct {
	IPPool    string
	Interface int
}

// NeedsOf lists the addresses that a Machine's provider config asks for.
func NeedsOf(m *v1beta1.Machine) []Need {
	var needs []Need
	for index, names := range m.Spec.Provider.IPPools() {
		for _, name := range names {
			needs = append(needs, Need{name, index})
		}
	}
	return needs
}

// Claim returns a Machine's addresses, claiming those that it lacks.
func (a *Allocator) Claim(ctx context.Context, m *v1beta1.Machine) ([]cloud.StaticAddress, error) {
	var addresses []cloud.StaticAddress
	for _, need := range NeedsOf(m) {
		ipPool, err := a.ipPools.Get(need.IPPool)
		if err != nil || !slices.Contains(ipPool.Spec.ServedAccounts(), m.Spec.Account) {
			return nil, Unavailable(fmt.Sprintf("the account %s has no IPPool %s; create it, or list the account in its spec.otherAccounts", m.Spec.Account, need.IPPool))
		}
		network, err := Parse(&ipPool.Spec)
		if err != nil {
			return nil, err
		}
		if err := a.catchUp(ctx, ipPool); err != nil {
			return nil, err
		}
		address, err := a.claim(ctx, m, need, ipPool, network)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, network.static(address, need.Interface))
	}
	return addresses, nil
}

// claim goes on to another address whenever the server turns out to have a claim that the cache lacks.
func (a *Allocator) claim(ctx context.Context, m *v1beta1.Machine, need Need, ipPool *v1beta1.IPPool, network *Network) (netip.Addr, error) {
	for {
		if own := a.claims.of(m, need); own != nil {
			return netip.ParseAddr(own.Spec.Address)
		}
		if ipPool.DeletionTimestamp != nil {
			return netip.Addr{}, Unavailable(fmt.Sprintf("the IPPool %s is being deleted; name another", ipPool.Name))
		}
		seen, err := a.seen.recent(ctx)
		if err != nil {
			return netip.Addr{}, err
		}
		address, found := a.choose(ipPool, network, seen)
		if !found {
			return address, Unavailable(fmt.Sprintf("the IPPool %s has no address that is neither claimed nor in use; add a range to it, or delete a Machine", ipPool.Name))
		}
		claim := newClaim(ipPool, address, holderOf(m, need))
		err = a.claims.write(ctx, claim)
		a.mu.Lock()
		a.chosen.Delete(claim.Name)
		a.mu.Unlock()
		if err != nil {
			return netip.Addr{}, err
		}
	}
}

// choose returns an address that has never been given out, or else the one that has been free longest.
func (a *Allocator) choose(ipPool *v1beta1.IPPool, network *Network, seen users) (netip.Addr, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	name := func(address netip.Addr) string { return v1beta1.IPClaimName(ipPool.Spec.Network, address) }
	available := func(address netip.Addr) bool {
		claims := a.claims.on(address)
		// A machine that is seen with an address of which it has a claim is on another network, or has just gone.
		return !a.chosen.Has(name(address)) && !slices.ContainsFunc(claims, a.blocks(ipPool)) && !slices.ContainsFunc(seen[address], func(key string) bool {
			return !slices.ContainsFunc(claims, func(claim *v1beta1.IPClaim) bool { return claim.Spec.Key == key })
		})
	}
	for address := range network.from(a.latest[ipPool.Name]) {
		if a.claims.named(name(address)) == nil && available(address) {
			a.latest[ipPool.Name] = address
			a.chosen.Insert(name(address))
			return address, true
		}
	}
	for _, claim := range a.claims.freed() {
		if address, err := netip.ParseAddr(claim.Spec.Address); err == nil && claim.Name == name(address) && network.Offers(address) && available(address) {
			a.chosen.Insert(claim.Name)
			return address, true
		}
	}
	return netip.Addr{}, false
}

// blocks returns a test for the claims whose addresses an IPPool cannot give out. A claim counts in the network that
// its own IPPool had then, and in the one that it has now.
func (a *Allocator) blocks(ipPool *v1beta1.IPPool) func(*v1beta1.IPClaim) bool {
	return func(claim *v1beta1.IPClaim) bool {
		if !claim.InUse() || claim.Spec.Network == ipPool.Spec.Network {
			return claim.InUse()
		}
		origin, err := a.ipPools.Get(claim.Spec.IPPool)
		return err == nil && origin.Spec.Network == ipPool.Spec.Network
	}
}

func holderOf(m *v1beta1.Machine, need Need) v1beta1.AddressClaim {
	return v1beta1.AddressClaim{Key: m.Spec.Key, Machine: m.Namespace + "/" + m.Name, Interface: int32(need.Interface)}
}

func newClaim(ipPool *v1beta1.IPPool, address netip.Addr, holder v1beta1.AddressClaim) *v1beta1.IPClaim {
	holder.Address = address.String()
	return &v1beta1.IPClaim{
		ObjectMeta: metav1.ObjectMeta{Name: v1beta1.IPClaimName(ipPool.Spec.Network, address)},
		Spec:       v1beta1.IPClaimSpec{IPPool: ipPool.Name, Network: ipPool.Spec.Network, AddressClaim: holder},
	}
}

// Free gives back a Machine's addresses. Call it only once its instance is gone.
func (a *Allocator) Free(ctx context.Context, m *v1beta1.Machine) error {
	if len(NeedsOf(m)) == 0 {
		return nil
	}
	ipPools, _ := a.ipPools.List(labels.Everything()) // listing a cache cannot fail
	if err := a.catchUp(ctx, nil); err != nil {
		return err
	}
	for _, ipPool := range ipPools {
		if slices.ContainsFunc(ipPool.Status.Claims, func(claim v1beta1.AddressClaim) bool { return claim.Key == m.Spec.Key }) {
			if err := a.migrate(ctx, ipPool.Name, m.Spec.Key); err != nil {
				return err
			}
		}
	}
	for _, claim := range a.claims.heldBy(m.Spec.Key) {
		if err := a.claims.free(ctx, claim); err != nil {
			return fmt.Errorf("freeing the address %s: %w", claim.Spec.Address, err)
		}
	}
	return nil
}
