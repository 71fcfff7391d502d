package autoscaler

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/autoscale/devices"
	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/internal/framework"
)

// workloads caches what only the built-in engine needs. All of a cluster's pods cost much memory, so
// it exists only while that engine is on.
type workloads struct {
	pods, daemonSets, budgets, namespaces, claims, volumes, classes, csiNodes cache.SharedIndexInformer
	// These are nil in a cluster without dynamic resource allocation.
	resourceClaims, resourceSlices, deviceClasses cache.SharedIndexInformer

	stop context.CancelFunc
}

func (a *autoscaler) watchWorkloads(ctx context.Context, wanted bool) error {
	if wanted == (a.workloads != nil) {
		return nil
	}
	a.batcher.setDeciding(wanted)
	if !wanted {
		a.workloads.stop()
		a.workloads, a.told = nil, nil
		return nil
	}

	factory := informers.NewSharedInformerFactoryWithOptions(a.env.Kube, 0, informers.WithTransform(newSlimmer().slim))
	core := factory.Core().V1()
	w := &workloads{
		pods: core.Pods().Informer(), daemonSets: factory.Apps().V1().DaemonSets().Informer(),
		budgets: factory.Policy().V1().PodDisruptionBudgets().Informer(), namespaces: core.Namespaces().Informer(),
		claims: core.PersistentVolumeClaims().Informer(), volumes: core.PersistentVolumes().Informer(),
		classes: factory.Storage().V1().StorageClasses().Informer(), csiNodes: factory.Storage().V1().CSINodes().Informer(),
	}
	if _, err := a.env.Kube.Discovery().ServerResourcesForGroupVersion(resourcev1.SchemeGroupVersion.String()); err == nil {
		resources := factory.Resource().V1()
		w.resourceClaims, w.resourceSlices, w.deviceClasses = resources.ResourceClaims().Informer(), resources.ResourceSlices().Informer(), resources.DeviceClasses().Informer()
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("finding out whether the cluster has dynamic resource allocation: %w", err)
	}
	framework.Watch(w.pods, func(before, after *corev1.Pod) {
		switch {
		case after != nil && autoscale.Unschedulable(after) && (before == nil || !autoscale.Unschedulable(before)):
			a.batcher.podWaits()
		case before == nil || after == nil || podChanged(before, after):
			a.batcher.later()
		}
	})
	later := func(any) { a.batcher.later() }
	for _, informer := range w.all()[1:] {
		// Adding a handler fails only once the informer has stopped.
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: later, DeleteFunc: later, UpdateFunc: func(_, object any) { later(object) }})
	}
	ctx, w.stop = context.WithCancel(framework.Lifetime(ctx))
	factory.Start(ctx.Done())
	a.workloads = w
	return nil
}

func (w *workloads) all() []cache.SharedIndexInformer {
	return slices.DeleteFunc([]cache.SharedIndexInformer{
		w.pods, w.daemonSets, w.budgets, w.namespaces, w.claims, w.volumes, w.classes, w.csiNodes, w.resourceClaims, w.resourceSlices, w.deviceClasses,
	}, func(informer cache.SharedIndexInformer) bool { return informer == nil })
}

func (w *workloads) synced() bool {
	return !slices.ContainsFunc(w.all(), func(informer cache.SharedIndexInformer) bool { return !informer.HasSynced() })
}

func (w *workloads) fill(snapshot *autoscale.Snapshot) {
	snapshot.Pods = list[*corev1.Pod](w.pods)
	snapshot.DaemonSets = list[*appsv1.DaemonSet](w.daemonSets)
	snapshot.Budgets = list[*policyv1.PodDisruptionBudget](w.budgets)
	snapshot.Objects = fit.Objects{
		Namespaces: byName[*corev1.Namespace](w.namespaces), Volumes: byName[*corev1.PersistentVolume](w.volumes),
		StorageClasses: byName[*storagev1.StorageClass](w.classes), Claims: map[cache.ObjectName]*corev1.PersistentVolumeClaim{},
	}
	for _, claim := range list[*corev1.PersistentVolumeClaim](w.claims) {
		snapshot.Objects.Claims[cache.MetaObjectToName(claim)] = claim
	}
	w.fillExtras(&snapshot.Objects)
}

func (w *workloads) fillExtras(objects *fit.Objects) {
	objects.Extras = map[string]fit.Extras{}
	for _, node := range list[*storagev1.CSINode](w.csiNodes) {
		limits := map[string]int{}
		for _, driver := range node.Spec.Drivers {
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				limits[driver.Name] = int(*driver.Allocatable.Count)
			}
		}
		objects.Extras[node.Name] = fit.Extras{VolumeLimits: limits}
	}
	if w.resourceSlices == nil {
		return
	}
	var shared []*resourcev1.ResourceSlice
	for _, slice := range list[*resourcev1.ResourceSlice](w.resourceSlices) {
		if node := ptr.Deref(slice.Spec.NodeName, ""); node == "" {
			shared = append(shared, slice)
		} else {
			extras := objects.Extras[node]
			extras.Slices = append(extras.Slices, slice)
			objects.Extras[node] = extras
		}
	}
	objects.Devices = devices.New(list[*resourcev1.ResourceClaim](w.resourceClaims), byName[*resourcev1.DeviceClass](w.deviceClasses), shared)
}

func list[T metav1.Object](informer cache.SharedIndexInformer) []T {
	cached := informer.GetStore().List()
	objects := make([]T, len(cached))
	for i, object := range cached {
		objects[i] = object.(T)
	}
	return objects
}

func byName[T metav1.Object](informer cache.SharedIndexInformer) map[string]T {
	objects := map[string]T{}
	for _, object := range list[T](informer) {
		objects[object.GetName()] = object
	}
	return objects
}

func podChanged(before, after *corev1.Pod) bool {
	return before.Generation != after.Generation || before.Spec.NodeName != after.Spec.NodeName ||
		!before.DeletionTimestamp.Equal(after.DeletionTimestamp) || !maps.Equal(before.Labels, after.Labels) ||
		!maps.Equal(before.Annotations, after.Annotations) || !equality.Semantic.DeepEqual(before.Status, after.Status)
}
