package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// membersIn returns a function that gives the Machines of any deployment in a namespace.
func membersIn(ctx context.Context, r *Registry, namespace string) (func(*v1beta1.MachineDeployment) []rollout.Member, error) {
	sets, err := listCached[*v1beta1.MachineSet](ctx, r, namespace)
	if err != nil {
		return nil, err
	}
	machines, err := listCached[*v1beta1.Machine](ctx, r, namespace)
	return func(d *v1beta1.MachineDeployment) []rollout.Member { return rollout.Members(d, sets, machines) }, err
}

func warnOfRollout(ctx context.Context, r *Registry, d, old *v1beta1.MachineDeployment) (string, error) {
	if !rollout.MayReplace(&old.Spec, &d.Spec) {
		return "", nil
	}
	members, err := membersIn(ctx, r, d.Namespace)
	if err != nil {
		return "", err
	}
	return rollout.Impact(&old.Spec, &d.Spec, members(old), time.Now()), nil
}

// warnOfDrift counts the Machines that drift, among those of the deployments that replace on that reason.
func warnOfDrift(ctx context.Context, r *Registry, reason v1beta1.DriftReason, field string, drifts func(*v1beta1.Machine) bool) (string, error) {
	deployments, err := listCached[*v1beta1.MachineDeployment](ctx, r, "")
	if err != nil {
		return "", err
	}
	byNamespace := map[string]func(*v1beta1.MachineDeployment) []rollout.Member{}
	var machines, pools int
	for _, d := range deployments {
		if !slices.Contains(d.Spec.Strategy.ReplaceOn, reason) || d.Spec.Strategy.Type == v1beta1.DeploymentOnDelete {
			continue
		}
		if byNamespace[d.Namespace] == nil {
			if byNamespace[d.Namespace], err = membersIn(ctx, r, d.Namespace); err != nil {
				return "", err
			}
		}
		if drifting := slices.DeleteFunc(byNamespace[d.Namespace](d), func(m rollout.Member) bool { return !drifts(m.Machine) }); len(drifting) > 0 {
			machines, pools = machines+len(drifting), pools+1
		}
	}
	if machines == 0 {
		return "", nil
	}
	return fmt.Sprintf("changing %s replaces %d Machines in %d deployments whose strategy.replaceOn lists %s", field, machines, pools, reason), nil
}

func accountRegions(ctx context.Context, r *Registry) (map[string]string, error) {
	accounts, err := listCached[*v1beta1.CloudAccount](ctx, r, "")
	regions := map[string]string{}
	for _, account := range accounts {
		regions[account.Name] = account.Spec.Region
	}
	return regions, err
}

func warnOfImageDrift(ctx context.Context, r *Registry, image, old *v1beta1.BootImage) (string, error) {
	regions, err := accountRegions(ctx, r)
	if err != nil {
		return "", err
	}
	return warnOfDrift(ctx, r, v1beta1.DriftBootImage, "spec.images", func(m *v1beta1.Machine) bool {
		if m.Spec.OS.BootImage != image.Name {
			return false
		}
		next := rollout.ImageDrift(m, image, regions[m.Spec.Account])
		return next != "" && next != rollout.ImageDrift(m, old, regions[m.Spec.Account])
	})
}

func warnOfClassDrift(ctx context.Context, r *Registry, class, old *v1beta1.MachineClass) (string, error) {
	old = old.DeepCopy()
	if err := warnOfClassTaints(ctx, r, class, old); err != nil {
		return "", err
	}
	old.Spec.AllowedNamespaces, old.Spec.ReplaceWithin, old.Spec.Node = class.Spec.AllowedNamespaces, class.Spec.ReplaceWithin, class.Spec.Node
	fields := changedSpec(old.Spec, class.Spec)
	if fields == "" {
		return "", nil
	}
	return warnOfDrift(ctx, r, v1beta1.DriftClass, fields, func(m *v1beta1.Machine) bool {
		return m.Spec.ClassName == class.Name && len(rollout.ClassDrift(m, class)) > 0
	})
}

func warnOfProfileDrift(ctx context.Context, r *Registry, profile, old *v1beta1.OperatingSystemProfile) (string, error) {
	old = old.DeepCopy()
	if old.Spec.ReplaceWithin = profile.Spec.ReplaceWithin; meaning.Equal(profile.Spec, old.Spec) {
		return "", nil
	}
	return warnOfDrift(ctx, r, v1beta1.DriftProfile, changedSpec(old.Spec, profile.Spec), func(m *v1beta1.Machine) bool {
		return m.Spec.OS.ProfileName() == profile.Name && rollout.ProfileDrift(m, profile)
	})
}

func warnOfJoinDrift(ctx context.Context, r *Registry, config, old *v1beta1.FleetConfig) (string, error) {
	now := rollout.JoinDigests(config.Spec.Join)
	if equality.Semantic.DeepEqual(now, rollout.JoinDigests(old.Spec.Join)) {
		return "", nil
	}
	return warnOfDrift(ctx, r, v1beta1.DriftJoin, "spec.join", func(m *v1beta1.Machine) bool { return len(rollout.JoinDrift(m.Status.JoinDigests, now)) > 0 })
}

func changedSpec[T any](before, after T) string {
	return strings.Join(meaning.Differences("spec", before, after), ", ")
}
