package restriction

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// checkInUse keeps what a pool needs for its next Machine. It rejects the deletion and does not delay it, since an
// object that is being deleted cannot be brought back by applying it again.
func (r *review) checkInUse(ctx context.Context) error {
	needs := neededBy(r.old)
	if needs == nil {
		return nil
	}
	pools, err := r.activePools(ctx)
	if err != nil {
		return err
	}
	classes, err := registry.List[*v1beta1.MachineClass](ctx, r.Registry, "")
	if err != nil {
		return err
	}
	pools = slices.DeleteFunc(pools, func(pool registry.Object) bool { return !needs(withClass(r.Registry.Template(pool), classes)) })
	if len(pools) == 0 {
		return nil
	}
	first := pools[0].GetNamespace() + "/" + pools[0].GetName()
	who := fmt.Sprintf("the pool %s uses it; change or delete that first", first)
	if len(pools) > 1 {
		who = fmt.Sprintf("%d pools use it, such as %s; change or delete them first", len(pools), first)
	}
	return reject("%s", who)
}

// neededBy returns a test for the templates that need an object, or nil if none can.
func neededBy(object registry.Object) func(*registry.Template) bool {
	name := object.GetName()
	switch object := object.(type) {
	case *v1beta1.CloudAccount:
		return func(t *registry.Template) bool { return slices.Contains(t.Accounts(t.Spec.Account), name) }
	case *v1beta1.MachineClass:
		return func(t *registry.Template) bool { return t.Spec.ClassName == name }
	case *v1beta1.BootImage:
		return func(t *registry.Template) bool { return t.Spec.OS.BootImage == name }
	case *v1beta1.IPPool:
		return func(t *registry.Template) bool { return takesAddressesFrom(t, name) }
	case *v1beta1.OperatingSystemProfile:
		// The object of a built-in profile is only for show.
		if !object.IsBuiltIn() && !v1beta1.ReservedProfile(name) {
			return func(t *registry.Template) bool { return t.Spec.OS.ProfileName() == name }
		}
	}
	return nil
}

func takesAddressesFrom(t *registry.Template, ipPool string) bool {
	return slices.ContainsFunc(append(t.Overrides(), v1beta1.ProviderOverrides{}), func(o v1beta1.ProviderOverrides) bool {
		return slices.Contains(slices.Concat(new(t.Spec.Provider.With(o)).IPPools()...), ipPool)
	})
}

// withClass returns a template with all that its class supplies.
func withClass(t *registry.Template, classes []*v1beta1.MachineClass) *registry.Template {
	i := slices.IndexFunc(classes, func(class *v1beta1.MachineClass) bool { return class.Name == t.Spec.ClassName })
	if i < 0 {
		return t
	}
	class := &classes[i].Spec
	return &registry.Template{
		Spec:     &v1beta1.MachineSpec{ClassName: t.Spec.ClassName, Account: class.Account, Provider: class.Provider, OS: class.OS},
		Variants: class.Variants(),
	}
}

// activePools lists the pools of all namespaces that may yet create a Machine. A deployment may go back to a
// revision that still has Machines, so such a set is one of them.
func (r *review) activePools(ctx context.Context) ([]registry.Object, error) {
	pools, err := r.Registry.Pools(ctx, "")
	if err != nil {
		return nil, err
	}
	controlPlanes, err := registry.List[*v1beta1.ControlPlaneMachineSet](ctx, r.Registry, "")
	if err != nil {
		return nil, err
	}
	for _, set := range controlPlanes {
		pools = append(pools, set)
	}
	pools = slices.DeleteFunc(pools, func(pool registry.Object) bool { return pool.GetDeletionTimestamp() != nil })
	return slices.DeleteFunc(slices.Clone(pools), func(pool registry.Object) bool {
		set, isSet := pool.(*v1beta1.MachineSet)
		if owner := metav1.GetControllerOfNoCopy(pool); !isSet || owner == nil || !ownGroup(*owner) {
			return false
		}
		return ptr.Deref(set.Spec.Replicas, 0) == 0 || !slices.ContainsFunc(pools, func(other registry.Object) bool {
			// The deployment stands for the set that has its template.
			return metav1.IsControlledBy(set, other) && !r.Registry.Template(other).SameInstance(r.Registry.Template(set))
		})
	}), nil
}

// checkAddressesInUse keeps the record of an address for as long as a machine has it.
func (r *review) checkAddressesInUse(ctx context.Context) error {
	switch object := r.old.(type) {
	case *v1beta1.IPPool:
		all, err := registry.List[*v1beta1.IPClaim](ctx, r.Registry, "")
		claims := slices.Clone(object.Status.Claims)
		for _, claim := range all {
			if claim.InUse() && claim.Spec.IPPool == object.Name {
				claims = append(claims, claim.Spec.AddressClaim)
			}
		}
		if err != nil || len(claims) == 0 {
			return err
		}
		return reject("%d of its addresses are in use, one by the Machine %s; delete the Machines first, and the IPClaims of those that were released", len(claims), claims[0].Machine)
	case *v1beta1.IPClaim:
		namespace, name, _ := strings.Cut(object.Spec.Machine, "/")
		if !object.InUse() || name == "" {
			return nil
		}
		m, err := registry.Find[*v1beta1.Machine](ctx, r.Registry, namespace, name)
		if m == nil || m.Spec.Key != object.Spec.Key {
			return err
		}
		return reject("the Machine %s has this address; delete that first", object.Spec.Machine)
	}
	return nil
}
