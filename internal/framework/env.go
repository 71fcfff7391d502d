// Package framework contains what all controllers share: their environment, their workers, and
// the indexes of their caches.
package framework

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

// Env is what every controller is built from. A constructor asks the factories for its informers;
// all have synced by the time that any controller runs.
type Env struct {
	Config *rest.Config
	Kube   kubernetes.Interface
	Remuda clientset.Interface

	Informers     informers.SharedInformerFactory
	KubeInformers kubeinformers.SharedInformerFactory
	// SystemInformers see only remuda-system. Secrets and ConfigMaps are cached nowhere else.
	SystemInformers kubeinformers.SharedInformerFactory

	Recorder record.EventRecorder
	// History takes a pool's events about its Machines, which are too many to share Recorder's limits.
	History record.EventRecorder
	Clock   clock.WithTicker
	// Leading reports whether the lease is held. The clients above check that themselves before a write.
	Leading func() bool
}

// Controller runs until its context ends.
type Controller interface {
	Run(context.Context)
}

// Installation returns the installation's identity and hold switch.
func (e *Env) Installation() installation.State {
	return installation.FromLister(e.SystemInformers.Core().V1().ConfigMaps().Lister())
}

// WatchInstallation calls changed when the installation's identity or hold does. The rest of its ConfigMap changes
// every few seconds while Remuda is busy.
func (e *Env) WatchInstallation(changed func()) {
	Watch(e.SystemInformers.Core().V1().ConfigMaps().Informer(), func(before, after *corev1.ConfigMap) {
		if cmp.Or(after, before).Name == installation.ConfigMapName && installation.FromConfigMap(before) != installation.FromConfigMap(after) {
			changed()
		}
	})
}

type informerKey struct{}

// ForInformers marks a context as that of informers, whose requests wait an outage out.
func ForInformers(ctx context.Context) context.Context {
	return context.WithValue(ctx, informerKey{}, true)
}

// IsInformer reports whether a context has that mark.
func IsInformer(ctx context.Context) bool { return ctx.Value(informerKey{}) != nil }

// Watch calls changed for every event of an informer, with a nil before for an add and a nil after for a delete.
func Watch[T any](informer cache.SharedInformer, changed func(before, after *T)) {
	// Adding a handler fails only once the informer has stopped, and then there is nothing to handle.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { changed(nil, added.(*T)) },
		UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
		DeleteFunc: func(deleted any) {
			if tombstone, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				deleted = tombstone.Obj
			}
			if object, ok := deleted.(*T); ok {
				changed(object, nil)
			}
		},
	})
}
