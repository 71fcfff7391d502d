package registry

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// listCached reads objects from the watch cache, which is good enough for a warning. They must not be changed.
func listCached[T Object](ctx context.Context, r *Registry, namespace string) ([]T, error) {
	resource := r.kinds[reflect.TypeFor[T]()].plural()
	ctx = request.WithRequestInfo(request.WithNamespace(ctx, namespace), &request.RequestInfo{APIGroup: groupVersion.Group, Resource: resource})
	list, err := r.storage[resource].(rest.Lister).List(ctx, &metainternalversion.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	var objects []T
	err = meta.EachListItem(list, func(object runtime.Object) error {
		objects = append(objects, object.(T))
		return nil
	})
	return objects, err
}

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

func warnOfImageDrift(ctx context.Context, r *Registry, image, old *v1beta1.BootImage) (string, error) {
	accounts, err := listCached[*v1beta1.CloudAccount](ctx, r, "")
	if err != nil {
		return "", err
	}
	regions := map[string]string{}
	for _, account := range accounts {
		regions[account.Name] = account.Spec.Region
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
	class, old = class.DeepCopy(), old.DeepCopy()
	class.Spec.AllowedNamespaces, old.Spec.AllowedNamespaces = nil, nil
	fields := changedSpec(old.Spec, class.Spec)
	if fields == "" {
		return "", nil
	}
	return warnOfDrift(ctx, r, v1beta1.DriftClass, fields, func(m *v1beta1.Machine) bool {
		return m.Spec.ClassName == class.Name && len(rollout.ClassDrift(m, class)) > 0
	})
}

func warnOfProfileDrift(ctx context.Context, r *Registry, profile, old *v1beta1.OperatingSystemProfile) (string, error) {
	if meaning.Equal(profile.Spec, old.Spec) {
		return "", nil
	}
	return warnOfDrift(ctx, r, v1beta1.DriftProfile, changedSpec(old.Spec, profile.Spec), func(m *v1beta1.Machine) bool {
		return m.Spec.OS.ProfileName() == profile.Name && rollout.ProfileDrift(m, profile)
	})
}

func changedSpec[T any](before, after T) string {
	return strings.Join(meaning.Differences("spec", before, after), ", ")
}
