// Package forecast says what the controllers will do, by running their own code on a copy of the fleet in memory.
package forecast

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/remuda-io/remuda/internal/pool"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// Snapshot is the objects that the pools' planners read.
type Snapshot struct {
	objects []pool.Object
	// Unread contains the error for each resource that the caller may not list.
	Unread map[string]error
}

// source is one resource, and how to list it.
type source struct {
	resource string
	list     pager.ListPageFunc
}

func from[L runtime.Object](resource string, list func(context.Context, metav1.ListOptions) (L, error)) source {
	return source{resource, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}}
}

// Read takes a snapshot of some namespaces, or with metav1.NamespaceAll of all.
func Read(ctx context.Context, kube kubernetes.Interface, api typed.MachineV1beta1Interface, namespaces ...string) (*Snapshot, error) {
	s := &Snapshot{Unread: map[string]error{}}
	var optional []source
	for _, namespace := range namespaces {
		// Owned objects are read before their owners, so that a new owner is never taken for a lost one.
		for _, needed := range []source{
			from("machines", api.Machines(namespace).List), from("machinesets", api.MachineSets(namespace).List), from("machinedeployments", api.MachineDeployments(namespace).List),
		} {
			if err := needed.each(ctx, s.add); err != nil {
				return nil, err
			}
		}
		optional = append(optional, from("machinehealthchecks", api.MachineHealthChecks(namespace).List), from("resourcequotas", kube.CoreV1().ResourceQuotas(namespace).List))
		if namespace == metav1.NamespaceAll {
			optional = append(optional, from("controlplanemachinesets", api.ControlPlaneMachineSets(namespace).List), from("clusterautoscalers", api.ClusterAutoscalers().List))
		}
	}
	for _, wanted := range append(optional,
		from("cloudaccounts", api.CloudAccounts().List), from("machineclasses", api.MachineClasses().List), from("bootimages", api.BootImages().List),
		from("operatingsystemprofiles", api.OperatingSystemProfiles().List), from("fleetconfigs", api.FleetConfigs().List), from("nodes", kube.CoreV1().Nodes().List),
	) {
		if err := s.readIfAllowed(ctx, wanted, s.add); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Snapshot) add(object pool.Object) { s.objects = append(s.objects, object) }

func (s *Snapshot) readIfAllowed(ctx context.Context, wanted source, visit func(pool.Object)) error {
	err := wanted.each(ctx, visit)
	if apierrors.IsForbidden(err) {
		s.Unread[wanted.resource], err = err, nil
	}
	return err
}

func (s source) each(ctx context.Context, visit func(pool.Object)) error {
	if err := s.pages().EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		object.(pool.Object).SetManagedFields(nil)
		visit(object.(pool.Object))
		return nil
	}); err != nil {
		return fmt.Errorf("listing %s: %w", s.resource, err)
	}
	return nil
}

// pages are large, since a server's cost for each grows with the length of the whole list.
func (s source) pages() *pager.ListPager {
	pages := pager.New(s.list)
	pages.PageSize, pages.PageBufferSize = 2500, 1
	return pages
}
