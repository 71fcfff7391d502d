package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	kubeinformers "k8s.io/client-go/informers"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/controller/machinedeployment"
	"github.com/remuda-io/remuda/internal/controller/machineset"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset/fake"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

// maxRounds bounds the reconciles of a pool. Each adopts at most one set.
const maxRounds = 50

// fleetCopy is the fleet in memory, without the hold. The controllers' own code runs on it, and writes only to it.
type fleetCopy struct {
	*framework.Env
	memory *fake.Clientset
	// terminating contains the namespaces that are being deleted.
	terminating map[string]bool
}

// kindCopy is one kind: how to list it from the server, and its cache in the copy.
type kindCopy struct {
	list  func() (runtime.Object, error)
	cache cache.SharedIndexInformer
}

func kindOf[L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), informer cache.SharedIndexInformer) kindCopy {
	return kindCopy{func() (runtime.Object, error) { return list(ctx, metav1.ListOptions{}) }, informer}
}

func (c *Client) copyFleet(ctx context.Context) (*fleetCopy, error) {
	memory, kube := fake.NewSimpleClientset(), kubefake.NewClientset()
	memory.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(metav1.Object).SetUID(uuid.NewUUID())
		return false, nil, nil
	})
	f := &fleetCopy{memory: memory, terminating: map[string]bool{}, Env: &framework.Env{
		Kube: kube, Remuda: memory, Recorder: &record.FakeRecorder{}, Clock: clock.RealClock{},
		Informers:       informers.NewSharedInformerFactory(memory, 0),
		KubeInformers:   kubeinformers.NewSharedInformerFactory(kube, 0),
		SystemInformers: kubeinformers.NewSharedInformerFactory(kube, 0),
	}}
	released := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1beta1.SystemNamespace, Name: installation.ConfigMapName},
		Data:       installation.State{ID: "preview"}.Data(),
	}
	if err := errors.Join(f.Register(), f.SystemInformers.Core().V1().ConfigMaps().Informer().GetStore().Add(released)); err != nil {
		return nil, err
	}

	// Owned objects are read before their owners, so that a new owner is never taken for a lost one.
	api, caches := c.remuda.MachineV1beta1(), f.Informers.Machine().V1beta1()
	for _, kind := range []kindCopy{
		kindOf(ctx, api.Machines("").List, caches.Machines().Informer()),
		kindOf(ctx, api.MachineSets("").List, caches.MachineSets().Informer()),
		kindOf(ctx, api.MachineDeployments("").List, caches.MachineDeployments().Informer()),
		kindOf(ctx, api.ControlPlaneMachineSets("").List, caches.ControlPlaneMachineSets().Informer()),
		kindOf(ctx, api.MachineHealthChecks("").List, caches.MachineHealthChecks().Informer()),
		kindOf(ctx, api.CloudAccounts().List, caches.CloudAccounts().Informer()),
		kindOf(ctx, api.MachineClasses().List, caches.MachineClasses().Informer()),
		kindOf(ctx, api.BootImages().List, caches.BootImages().Informer()),
		kindOf(ctx, api.OperatingSystemProfiles().List, caches.OperatingSystemProfiles().Informer()),
		kindOf(ctx, api.FleetConfigs().List, caches.FleetConfigs().Informer()),
		kindOf(ctx, api.ClusterAutoscalers().List, caches.ClusterAutoscalers().Informer()),
	} {
		if err := kind.fill(memory.Tracker().Add); err != nil {
			return nil, err
		}
	}
	if len(cached[v1beta1.MachineHealthCheck](caches.MachineHealthChecks().Informer())) > 0 {
		if err := kindOf(ctx, c.kube.CoreV1().Nodes().List, f.KubeInformers.Core().V1().Nodes().Informer()).fill(nil); err != nil {
			return nil, err
		}
	}
	namespaces, err := c.kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces.Items {
		f.terminating[namespace.Name] = namespace.DeletionTimestamp != nil
	}
	return f, nil
}

// fill puts a kind's objects in its cache, and passes each to also unless that is nil.
func (k kindCopy) fill(also func(runtime.Object) error) error {
	list, err := k.list()
	if err != nil {
		return err
	}
	return meta.EachListItem(list, func(object runtime.Object) error {
		object.(metav1.Object).SetManagedFields(nil)
		if also != nil {
			if err := also(object); err != nil {
				return err
			}
		}
		return k.cache.GetStore().Add(object)
	})
}

// cached returns the objects in a cache, in the order of their names.
func cached[T any](informer cache.SharedIndexInformer) (objects []*T) {
	for _, key := range slices.Sorted(slices.Values(informer.GetStore().ListKeys())) {
		object, _, _ := informer.GetStore().GetByKey(key) // it has just been listed
		objects = append(objects, object.(*T))
	}
	return objects
}

// poolForecast is a pool's plan, or why it has none.
type poolForecast struct {
	pool.Forecast
	pool installation.Ref
	err  error
}

// settle reconciles the pools until they have adopted what they will, and have the sets that they need.
func (f *fleetCopy) settle(ctx context.Context) (forecasts []poolForecast, err error) {
	var latest *pool.Forecast
	syncer, err := pool.NewPreview(f.Env, func(_ pool.Object, forecast pool.Forecast) { latest = &forecast })
	if err != nil {
		return nil, err
	}
	reconcile := func(kind string, object metav1.Object, preview func(context.Context, *framework.Env, *pool.Syncer, cache.ObjectName) error) {
		latest = nil
		switch err := preview(ctx, f.Env, syncer, cache.MetaObjectToName(object)); {
		case latest != nil:
			forecasts = append(forecasts, poolForecast{Forecast: *latest, pool: installation.RefTo(kind, object)})
		case err != nil:
			forecasts = append(forecasts, poolForecast{pool: installation.RefTo(kind, object), err: err})
		}
	}
	api, caches := f.memory.MachineV1beta1(), f.Informers.Machine().V1beta1()
	for range maxRounds {
		forecasts = nil
		f.memory.ClearActions()
		for _, d := range cached[v1beta1.MachineDeployment](caches.MachineDeployments().Informer()) {
			reconcile(deploymentKind, d, machinedeployment.Preview)
		}
		for _, set := range cached[v1beta1.MachineSet](caches.MachineSets().Informer()) {
			reconcile(setKind, set, machineset.Preview)
		}
		if !slices.ContainsFunc(f.memory.Actions(), changesPools) {
			break
		}
		if err := errors.Join(
			kindOf(ctx, api.Machines("").List, caches.Machines().Informer()).fill(nil),
			kindOf(ctx, api.MachineSets("").List, caches.MachineSets().Informer()).fill(nil),
		); err != nil {
			return nil, fmt.Errorf("reading the copy of the fleet: %w", err)
		}
	}
	return forecasts, nil
}

func changesPools(action clienttesting.Action) bool {
	return slices.Contains([]string{"create", "patch"}, action.GetVerb()) && action.GetSubresource() == "" &&
		slices.Contains([]string{"machines", "machinesets"}, action.GetResource().Resource)
}
