package ipam

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Unavailable is the error of an IPPool that cannot give an address until someone acts.
type Unavailable string

func (u Unavailable) Error() string { return string(u) }

// Allocator claims and frees addresses. It reads IPPools live, because a cache can lack the last claim.
type Allocator struct {
	env *framework.Env
	// claiming spares workers each other's conflicts, and covers IPPools whose ranges overlap.
	claiming sync.Mutex
}

// NewAllocator returns an Allocator.
func NewAllocator(env *framework.Env) *Allocator { return &Allocator{env: env} }

// Inventory gives an account's latest instance inventory.
type Inventory interface {
	Instances() ([]cloud.Instance, time.Time)
}

// Claim returns a Machine's addresses, claiming those that it lacks.
func (a *Allocator) Claim(ctx context.Context, m *v1beta1.Machine, inventory Inventory) ([]cloud.StaticAddress, error) {
	var addresses []cloud.StaticAddress
	for _, need := range NeedsOf(m) {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			address, err := a.claim(ctx, m, need, inventory)
			if err == nil {
				addresses = append(addresses, address)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

func (a *Allocator) claim(ctx context.Context, m *v1beta1.Machine, need Need, inventory Inventory) (cloud.StaticAddress, error) {
	a.claiming.Lock()
	defer a.claiming.Unlock()
	client := a.env.Remuda.MachineV1beta1().IPPools()
	ipPools, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return cloud.StaticAddress{}, err
	}
	ipPools.Items = slices.DeleteFunc(ipPools.Items, func(ipPool v1beta1.IPPool) bool { return ipPool.Spec.Account != m.Spec.Account })
	at := slices.IndexFunc(ipPools.Items, func(ipPool v1beta1.IPPool) bool { return ipPool.Name == need.IPPool })
	if at < 0 {
		return cloud.StaticAddress{}, Unavailable(fmt.Sprintf("the account %s has no IPPool %s; create it", m.Spec.Account, need.IPPool))
	}
	ipPool := &ipPools.Items[at]
	network, err := Parse(&ipPool.Spec)
	if err != nil {
		return cloud.StaticAddress{}, err
	}
	if address, found := ClaimedBy(ipPool, m, need.Interface); found {
		return network.static(address, need.Interface), nil
	}
	if ipPool.DeletionTimestamp != nil {
		return cloud.StaticAddress{}, Unavailable(fmt.Sprintf("the IPPool %s is being deleted; name another", ipPool.Name))
	}
	address, found := network.next(a.taken(ipPools.Items, m.Spec.Account, inventory))
	if !found {
		return cloud.StaticAddress{}, Unavailable(fmt.Sprintf("the IPPool %s has no address that is neither claimed nor in use; add a range to it, or delete a Machine", ipPool.Name))
	}
	stored := ipPool.DeepCopy()
	ipPool.Status.Claims = append(ipPool.Status.Claims, NewClaim(m, need.Interface, address))
	network.Describe(ipPool)
	_, err = patch.Status(ctx, client, stored, ipPool)
	return network.static(address, need.Interface), err
}

// taken includes the addresses of Machines, instances and Nodes, because a restore can lose claims that are in use.
func (a *Allocator) taken(ipPools []v1beta1.IPPool, account string, inventory Inventory) sets.Set[netip.Addr] {
	taken := sets.New[netip.Addr]()
	for _, ipPool := range ipPools {
		taken = taken.Union(claimed(ipPool.Status.Claims))
	}
	for _, m := range a.env.Machines(framework.ByAccount, account) {
		taken.Insert(IPs(m.Status.Addresses)...)
	}
	instances, _ := inventory.Instances()
	for _, instance := range instances {
		taken.Insert(IPs(instance.Addresses)...)
	}
	nodes, _ := a.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything()) // listing a cache cannot fail
	for _, node := range nodes {
		taken.Insert(IPs(node.Status.Addresses)...)
	}
	return taken
}

// IPs returns the addresses that are not names.
func IPs(addresses []corev1.NodeAddress) []netip.Addr {
	var ips []netip.Addr
	for _, address := range addresses {
		if ip, err := netip.ParseAddr(address.Address); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

// Free gives back a Machine's addresses. Call it only once its instance is gone.
func (a *Allocator) Free(ctx context.Context, m *v1beta1.Machine) error {
	for _, need := range NeedsOf(m) {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return a.free(ctx, m, need.IPPool) }); err != nil {
			return fmt.Errorf("freeing an address of the IPPool %s: %w", need.IPPool, err)
		}
	}
	return nil
}

func (a *Allocator) free(ctx context.Context, m *v1beta1.Machine, name string) error {
	a.claiming.Lock()
	defer a.claiming.Unlock()
	client := a.env.Remuda.MachineV1beta1().IPPools()
	ipPool, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	stored := ipPool.DeepCopy()
	ipPool.Status.Claims = slices.DeleteFunc(ipPool.Status.Claims, func(claim v1beta1.AddressClaim) bool { return claim.Key == m.Spec.Key })
	if len(ipPool.Status.Claims) == len(stored.Status.Claims) {
		return nil
	}
	if network, err := Parse(&ipPool.Spec); err == nil {
		network.Describe(ipPool)
	}
	_, err = patch.Status(ctx, client, stored, ipPool)
	return err
}
