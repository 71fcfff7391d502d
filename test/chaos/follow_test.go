package chaos

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// background runs work until stop is called, which waits for it.
func (r *rig) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.Ctx)
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() { cancel(); working.Wait() }
}

// follow calls see with each object that changes, and all that exist then. An informer will not do: after a
// break it hands a new list over one by one, through states that there have never been.
func (r *rig) follow(list cache.ListWithContextFunc, open cache.WatchFuncWithContext, see func(all map[types.UID]runtime.Object, changed runtime.Object)) (stop func()) {
	var all map[types.UID]runtime.Object
	var version string
	attempt := func(ctx context.Context) {
		if version == "" {
			listed, err := list(ctx, metav1.ListOptions{})
			if err != nil {
				return
			}
			items, _ := meta.ExtractList(listed) // it is a list
			all, version = map[types.UID]runtime.Object{}, listed.(metav1.ListInterface).GetResourceVersion()
			for _, item := range items {
				all[item.(metav1.Object).GetUID()] = item
			}
			for _, item := range items {
				see(all, item)
			}
		}
		watcher, err := open(ctx, metav1.ListOptions{ResourceVersion: version})
		if err == nil {
			defer watcher.Stop()
			for event := range watcher.ResultChan() {
				if event.Type == watch.Error {
					err = apierrors.FromObject(event.Object)
					break
				}
				object := event.Object.(metav1.Object)
				if all[object.GetUID()], version = event.Object, object.GetResourceVersion(); event.Type == watch.Deleted {
					delete(all, object.GetUID())
				}
				see(all, event.Object)
			}
		}
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			version = ""
		}
	}
	stop = r.background(func(ctx context.Context) { wait.UntilWithContext(ctx, attempt, 100*time.Millisecond) })
	r.T.Cleanup(stop)
	return stop
}
