package ipam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

const byAddress, byHolder = "address", "holder"

// claimCache reads and writes IPClaims. Unlike an informer's cache, it shows its own writes at once.
type claimCache struct {
	env   *framework.Env
	store cache.Indexer
	// mu makes one step of comparing versions and storing.
	mu sync.Mutex
	// complete is false until the claims have been listed live, and again after a write with an unknown outcome.
	complete atomic.Bool
}

func newClaimCache(env *framework.Env) *claimCache {
	c := &claimCache{env: env, store: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{
		byAddress: func(claim any) ([]string, error) { return []string{claim.(*v1beta1.IPClaim).Spec.Address}, nil },
		byHolder: func(object any) ([]string, error) {
			if claim := object.(*v1beta1.IPClaim); claim.InUse() {
				return []string{claim.Spec.Key}, nil
			}
			return []string{""}, nil
		},
	})}
	framework.Watch(env.Informers.Machine().V1beta1().IPClaims().Informer(), func(before, after *v1beta1.IPClaim) {
		if after != nil {
			c.unlessNewer(after, c.store.Update)
		} else {
			c.unlessNewer(before, c.store.Delete)
		}
	})
	return c
}

func (c *claimCache) client() typed.IPClaimInterface { return c.env.Remuda.MachineV1beta1().IPClaims() }

// unlessNewer stores or removes a claim, unless the cache has a later version of it.
func (c *claimCache) unlessNewer(claim *v1beta1.IPClaim, change func(any) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.named(claim.Name); known != nil {
		if order, err := resourceversion.CompareResourceVersion(known.ResourceVersion, claim.ResourceVersion); err == nil && order > 0 {
			return
		}
	}
	_ = change(claim) // it fails only for what is no object
}

func (c *claimCache) named(name string) *v1beta1.IPClaim {
	object, _, _ := c.store.GetByKey(name) // a cache fails only for what it lacks
	claim, _ := object.(*v1beta1.IPClaim)
	return claim
}

func asClaims(objects []any) []*v1beta1.IPClaim {
	claims := make([]*v1beta1.IPClaim, len(objects))
	for i, object := range objects {
		claims[i] = object.(*v1beta1.IPClaim)
	}
	return claims
}

func (c *claimCache) lookup(index, value string) []*v1beta1.IPClaim {
	objects, _ := c.store.ByIndex(index, value) // both indexes exist
	return asClaims(objects)
}

func (c *claimCache) all() []*v1beta1.IPClaim { return asClaims(c.store.List()) }

// on returns the claims on an address in all networks.
func (c *claimCache) on(address netip.Addr) []*v1beta1.IPClaim {
	return c.lookup(byAddress, address.String())
}

func (c *claimCache) heldBy(key string) []*v1beta1.IPClaim { return c.lookup(byHolder, key) }

// of returns the claim that meets a Machine's need, or nil.
func (c *claimCache) of(m *v1beta1.Machine, need Need) *v1beta1.IPClaim {
	for _, claim := range c.heldBy(m.Spec.Key) {
		if claim.Spec.IPPool == need.IPPool && int(claim.Spec.Interface) == need.Interface {
			return claim
		}
	}
	return nil
}

// freed returns the claims that have ended, the earliest first.
func (c *claimCache) freed() []*v1beta1.IPClaim {
	claims := c.lookup(byHolder, "")
	slices.SortFunc(claims, func(a, b *v1beta1.IPClaim) int {
		order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // the server's are well-formed
		return cmp.Or(a.Spec.FreedAt.Compare(b.Spec.FreedAt.Time), order)
	})
	return claims
}

// load adds what the informer has not shown yet, such as an earlier leader's last claims.
func (c *claimCache) load(ctx context.Context) error {
	list, err := c.client().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing IPClaims: %w", err)
	}
	for i := range list.Items {
		c.unlessNewer(&list.Items[i], c.store.Update)
	}
	return nil
}

// write stores a claim, unless another is in use under its name. Either way the cache then shows who has the address.
func (c *claimCache) write(ctx context.Context, claim *v1beta1.IPClaim) error {
	var written *v1beta1.IPClaim
	var err error
	switch earlier := c.named(claim.Name); {
	case earlier == nil:
		written, err = c.client().Create(ctx, claim, metav1.CreateOptions{})
	case earlier.InUse():
		return nil
	default:
		renewed := earlier.DeepCopy()
		renewed.Spec = claim.Spec
		written, err = patch.Object(ctx, c.client(), earlier, renewed)
	}
	if err = c.record(ctx, claim.Name, written, err); err != nil && !errors.Is(err, errOvertaken) {
		return fmt.Errorf("claiming the address %s: %w", claim.Spec.Address, err)
	}
	return nil
}

func (c *claimCache) free(ctx context.Context, claim *v1beta1.IPClaim) error {
	freed := claim.DeepCopy()
	freed.Spec.FreedAt = new(metav1.NewTime(c.env.Clock.Now()))
	written, err := patch.Object(ctx, c.client(), claim, freed)
	return c.record(ctx, claim.Name, written, err)
}

var errOvertaken = errors.New("its IPClaim has just changed")

// record enters the outcome of a write. After one that rested on an outdated view, it reads the claim again.
func (c *claimCache) record(ctx context.Context, name string, written *v1beta1.IPClaim, err error) error {
	if err == nil {
		c.unlessNewer(written, c.store.Update)
		return nil
	}
	if !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) && (!apierrors.IsNotFound(err) || c.named(name) == nil) {
		c.complete.Store(false)
		return err
	}
	outdated := c.named(name)
	live, err := c.client().Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	// Its version is not compared, since an etcd that was restored from a snapshot starts again from a lower one.
	if outdated != nil {
		c.unlessNewer(outdated, c.store.Delete)
	}
	if err == nil {
		c.unlessNewer(live, c.store.Update)
	}
	return errOvertaken
}
