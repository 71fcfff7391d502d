package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// source is a system that has pools.
type source struct {
	name string
	// groups have its objects. The first has the pools and their machines.
	groups []string
	// poolKinds are those of its pools, and machineKind stands for one instance.
	poolKinds   []string
	machineKind string
	// pause is an annotation that has its controllers pass an object over. The others stop when their writes are denied.
	pause string
}

const (
	clusterAPI = "cluster.x-k8s.io"
	// ipamGroup has claims that an old machine owns, and that must outlive it, since its instance keeps the address.
	ipamGroup = "ipam." + clusterAPI
)

var sources = []source{
	{name: "OpenShift", groups: []string{"machine.openshift.io", "autoscaling.openshift.io"}, poolKinds: []string{"MachineSet"}, machineKind: "Machine"},
	{
		name: "Kubermatic", groups: []string{"cluster.k8s.io"}, poolKinds: []string{"MachineDeployment", "MachineSet"}, machineKind: "Machine",
		pause: "machine-controller.kubermatic.io/initializers",
	},
	{
		name: "Cluster API", groups: []string{clusterAPI, "infrastructure." + clusterAPI, "bootstrap." + clusterAPI},
		poolKinds: []string{"MachineDeployment", "MachineSet", "MachinePool"}, machineKind: "Machine", pause: clusterAPI + "/paused",
	},
	{name: "Karpenter", groups: []string{"karpenter.sh", "karpenter.k8s.aws"}, poolKinds: []string{"NodePool"}, machineKind: "NodeClaim"},
}

func sourceNamed(name string) (source, error) {
	if i := slices.IndexFunc(sources, func(s source) bool { return s.name == name }); i >= 0 {
		return sources[i], nil
	}
	return source{}, fmt.Errorf("this release does not know the system %q", name)
}

func (s source) isPool(o item) bool {
	return o.group() == s.groups[0] && slices.Contains(s.poolKinds, o.GetKind())
}

func (s source) isMachine(o item) bool {
	return o.group() == s.groups[0] && o.GetKind() == s.machineKind
}

// item is an object of an old system.
type item struct {
	*unstructured.Unstructured
	resource schema.GroupVersionResource
}

func (o item) group() string { return o.resource.Group }

func (o item) String() string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

func (o item) text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...) // any other type is as good as none
	return text
}

func (o item) providerID() string {
	if id := o.text("spec", "providerID"); id != "" {
		return id
	}
	return o.text("status", "providerID")
}

func (o item) ownedByAny(owners map[types.UID]bool) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owners[owner.UID] })
}

func (m *Migrator) client(o item) dynamic.ResourceInterface {
	return m.Old.Dynamic.Resource(o.resource).Namespace(o.GetNamespace())
}

// inventory lists all objects of some groups. A group that cannot be read is an error, since a part of a machine
// that is not fenced could destroy its instance.
func (m *Migrator) inventory(ctx context.Context, groups ...string) (items []item, _ error) {
	lists, err := discovery.ServerPreferredResources(m.Old.Kube.Discovery())
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	for version, err := range failed {
		if slices.Contains(groups, version.Group) {
			return nil, fmt.Errorf("reading the API %s: %w", version, err)
		}
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil || !slices.Contains(groups, version.Group) {
			continue
		}
		for _, resource := range list.APIResources {
			found, err := m.list(ctx, version.WithResource(resource.Name), metav1.NamespaceAll)
			if err != nil {
				return nil, err
			}
			items = append(items, found...)
		}
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.String(), b.String()) })
	return items, nil
}

// list returns nothing for a resource that the cluster lacks.
func (m *Migrator) list(ctx context.Context, resource schema.GroupVersionResource, namespace string) (items []item, _ error) {
	list, err := m.Old.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	for i := range list.Items {
		list.Items[i].SetManagedFields(nil)
		items = append(items, item{&list.Items[i], resource})
	}
	return items, nil
}

// membersOf returns all that goes with a pool, each owner before what it owns. Whatever a migration has marked is a
// member, also once its owner is gone.
func membersOf(items []item, pool types.UID) (members []item) {
	taken, rest := map[types.UID]bool{}, slices.Clone(items)
	take := func(belongs func(item) bool) bool {
		var found []item
		rest = slices.DeleteFunc(rest, func(o item) bool {
			if belongs(o) {
				found = append(found, o)
				return true
			}
			return false
		})
		for _, o := range found {
			members, taken[o.GetUID()] = append(members, o), true
		}
		return len(found) > 0
	}
	if take(func(o item) bool { return o.GetUID() == pool }) {
		take(func(o item) bool {
			return o.GetKind() == "MachineAutoscaler" && o.GetNamespace() == members[0].GetNamespace() && o.text("spec", "scaleTargetRef", "name") == members[0].GetName()
		})
	}
	// Cluster API's machines may share a template.
	for take(func(o item) bool { return o.ownedByAny(taken) && !strings.HasSuffix(o.GetKind(), "Template") }) {
		continue
	}
	take(func(o item) bool { return o.GetAnnotations()[v1beta1.MigrationAnnotation] == idOf(pool) })
	return members
}

// restarters names what would create a pool again, or undo its pause.
func restarters(pool item) (found []string) {
	keys := strings.Join(slices.Concat(slices.Collect(maps.Keys(pool.GetLabels())), slices.Collect(maps.Keys(pool.GetAnnotations()))), " ")
	for _, sign := range []struct{ key, advice string }{
		{"argocd.argoproj.io/", "Argo CD applies it: take it out of Git, with pruning off"},
		{"app.kubernetes.io/instance", "Argo CD or Helm may apply it: take it out of their source, with pruning off"},
		{"toolkit.fluxcd.io/", "Flux applies it: take it out of Git, with pruning off"},
		{"meta.helm.sh/", "Helm applies it: take it out of the chart"},
		{"hive.openshift.io/", "Hive or OpenShift Cluster Manager owns it: remove its MachinePool afterwards"},
		{"kubeone.io/", "KubeOne applies it: take it out of the cluster's manifest"},
		{corev1.LastAppliedConfigAnnotation, "it was made by kubectl apply: do not apply its manifest again"},
	} {
		if strings.Contains(keys, sign.key) {
			found = append(found, sign.advice)
		}
	}
	return found
}
