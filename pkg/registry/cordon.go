package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// warnOfUnknownZones names the cordoned zones that nothing is in, and that are therefore likely to be mistyped.
func warnOfUnknownZones(ctx context.Context, r *Registry, account *v1beta1.CloudAccount) (string, error) {
	if len(account.Spec.CordonedZones) == 0 {
		return "", nil
	}
	known, err := r.zonesIn(ctx, account.Name)
	unknown := slices.DeleteFunc(slices.Clone(account.Spec.CordonedZones), known.Has)
	if err != nil || len(unknown) == 0 {
		return "", err
	}
	return fmt.Sprintf("spec.cordonedZones: no pool, class or Machine of this account is in %q; they are in [%s]", unknown, strings.Join(sets.List(known), " ")), nil
}

// zonesIn returns the names under which an account can cordon anything. Each deployment has a set that stands for it.
func (r *Registry) zonesIn(ctx context.Context, account string) (sets.Set[string], error) {
	names := sets.New[string]()
	add := func(template string, provider *v1beta1.ProviderSpec, variants v1beta1.Variants) {
		for _, at := range variants.Samples() {
			if variants.AccountIn(at.Zone, template) == account {
				names.Insert(new(v1beta1.MachineSpec{Zone: at.Zone, Provider: variants.Apply(provider, at)}).ZoneNames()...)
			}
		}
	}
	machines, machinesErr := listCached[*v1beta1.Machine](ctx, r, "")
	for _, m := range machines {
		if m.Spec.Account == account {
			names.Insert(m.Spec.ZoneNames()...).Insert(m.Status.Zone)
		}
	}
	pools, poolsErr := listCached[*v1beta1.MachineSet](ctx, r, "")
	for _, set := range pools {
		add(set.Spec.Template.Spec.Account, &set.Spec.Template.Spec.Provider, set.Spec.Variants())
	}
	controlPlanes, controlPlanesErr := listCached[*v1beta1.ControlPlaneMachineSet](ctx, r, "")
	for _, set := range controlPlanes {
		add(set.Spec.Template.Spec.Account, &set.Spec.Template.Spec.Provider, v1beta1.Variants{Zones: set.Spec.Zones})
	}
	classes, classesErr := listCached[*v1beta1.MachineClass](ctx, r, "")
	for _, class := range classes {
		add(class.Spec.Account, &class.Spec.Provider, class.Spec.Variants())
	}
	return names.Delete(""), errors.Join(machinesErr, poolsErr, controlPlanesErr, classesErr)
}
