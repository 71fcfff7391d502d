// Package fakecluster runs controllers in unit tests: on fake clients and real informers, with a clock that
// moves only when all of them wait.
package fakecluster

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeinformers "k8s.io/client-go/informers"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset/fake"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

// Cluster is an API server without admission or garbage collection. Its methods fail the test.
type Cluster struct {
	T      *testing.T
	Env    *framework.Env
	Kube   *kubefake.Clientset
	Remuda *fake.Clientset

	events chan string
}

// Test runs a subtest in a bubble of package synctest, with a Cluster of its own.
func Test(t *testing.T, name string, test func(*testing.T, *Cluster)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, New(t)) }) })
}

// New returns a Cluster with the installation "ours", which is not on hold. Only one from Test can Start.
func New(t *testing.T, objects ...Object) *Cluster {
	recorder := record.NewFakeRecorder(1000)
	c := &Cluster{T: t, Kube: kubefake.NewClientset(), Remuda: fake.NewSimpleClientset(), events: recorder.Events}
	Serve(&c.Kube.Fake, c.Kube.Tracker())
	Serve(&c.Remuda.Fake, c.Remuda.Tracker())
	c.Env = &framework.Env{
		Kube: c.Kube, Remuda: c.Remuda, Recorder: recorder, History: &record.FakeRecorder{}, Clock: clock.RealClock{}, Leading: func() bool { return true },
		Informers:       informers.NewSharedInformerFactory(c.Remuda, 0),
		KubeInformers:   kubeinformers.NewSharedInformerFactory(c.Kube, 0),
		SystemInformers: kubeinformers.NewSharedInformerFactoryWithOptions(c.Kube, 0, kubeinformers.WithNamespace(v1beta1.SystemNamespace)),
	}
	c.Must(c.Env.Register())
	c.Put(Installation(""))
	c.Put(objects...)
	return c
}

// Installation returns the ConfigMap of the installation "ours", with a hold unless that is empty.
func Installation(hold string) *corev1.ConfigMap {
	return Make[corev1.ConfigMap]("remuda-system/remuda-installation", "data: {installationID: ours, storeID: our-store, hold: %q}", hold)
}

// Must fails the test on an error.
func (c *Cluster) Must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// Start fills the caches, runs controllers until the test ends, and lets them settle.
func (c *Cluster) Start(controllers ...framework.Controller) {
	ctx, cancel := context.WithCancel(c.T.Context())
	var running sync.WaitGroup
	c.T.Cleanup(func() {
		cancel()
		running.Wait()
	})
	c.Env.Informers.StartWithContext(ctx)
	c.Env.KubeInformers.StartWithContext(ctx)
	c.Env.SystemInformers.StartWithContext(ctx)
	c.Settle()
	for _, controller := range controllers {
		running.Go(func() { controller.Run(ctx) })
	}
	c.Settle()
}

// Run starts what a controller's constructor has returned.
func (c *Cluster) Run(controller framework.Controller, err error) {
	c.T.Helper()
	c.Must(err)
	c.Start(controller)
}

// Settle outlasts the delays in which controllers collect events. Whatever has not happened by then waits for a timer.
func (c *Cluster) Settle() { c.Pass(3 * time.Second) }

// Pass moves the clock, and returns when every controller has done all that was due.
func (c *Cluster) Pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *Cluster) storeOf(object Object) (clienttesting.ObjectTracker, schema.GroupVersionResource) {
	kinds, _, err := scheme.ObjectKinds(object)
	c.Must(err)
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	if resource.Group == v1beta1.GroupName {
		return c.Remuda.Tracker(), resource
	}
	return c.Kube.Tracker(), resource
}

// Put creates or replaces objects, with their status. It counts as no write.
func (c *Cluster) Put(objects ...Object) {
	c.T.Helper()
	for _, object := range objects {
		object = object.DeepCopyObject().(Object)
		store, resource := c.storeOf(object)
		if stored, err := store.Get(resource, object.GetNamespace(), object.GetName()); err == nil {
			stamp(object, stored.(Object))
			c.Must(store.Update(resource, object, object.GetNamespace()))
		} else {
			stamp(object, nil)
			c.Must(store.Create(resource, object, object.GetNamespace()))
		}
	}
}

// Remove takes an object away at once. It counts as no write.
func (c *Cluster) Remove(object Object) {
	c.T.Helper()
	store, resource := c.storeOf(object)
	c.Must(store.Delete(resource, object.GetNamespace(), object.GetName()))
}

// Get returns a copy of the object named "NAME" or "NAMESPACE/NAME".
func Get[T any, P Pointer[T]](c *Cluster, name string) P {
	c.T.Helper()
	named := Make[T, P](name, "")
	store, resource := c.storeOf(named)
	stored, err := store.Get(resource, named.GetNamespace(), named.GetName())
	c.Must(err)
	return stored.(P)
}

// WantWrites fails unless the clients have been asked for exactly these writes since the last call, in any order
// and however often each. They have the form of Writes.
func (c *Cluster) WantWrites(want ...string) {
	c.T.Helper()
	got := slices.Compact(slices.Sorted(slices.Values(c.Writes())))
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		c.T.Errorf("the writes are %q, want %q", got, want)
	}
}

// Writes returns the writes to Kubernetes and then those to Remuda, since the last call.
func (c *Cluster) Writes() []string { return append(Writes(&c.Kube.Fake), Writes(&c.Remuda.Fake)...) }

// WantIdle fails if an hour in which nothing changes brings a write.
func (c *Cluster) WantIdle() {
	c.T.Helper()
	c.Writes()
	c.Pass(time.Hour)
	c.WantWrites()
}

// Events returns the events since the last call, each as "TYPE REASON MESSAGE".
func (c *Cluster) Events() (events []string) {
	for len(c.events) > 0 {
		events = append(events, <-c.events)
	}
	return events
}
