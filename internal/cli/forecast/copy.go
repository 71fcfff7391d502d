package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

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

	"github.com/remuda-io/remuda/internal/controller/drift"
	"github.com/remuda-io/remuda/internal/controller/machinedeployment"
	"github.com/remuda-io/remuda/internal/controller/machineset"
	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset/fake"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

// maxRounds bounds the reconciles of a pool. Each adopts at most one set.
const maxRounds = 50

// Fleet is a snapshot in memory, without the hold. The controllers' own code runs on it, and writes only to it.
type Fleet struct {
	*framework.Env
	memory *fake.Clientset
}

// shortlyAhead is the clock of a copy, for which a restart that has just been asked for has begun.
type shortlyAhead struct{ clock.RealClock }

func (shortlyAhead) Now() time.Time { return time.Now().Add(5 * time.Second) }

// Copy returns the fleet as it would be with some objects created or changed.
func (s *Snapshot) Copy(edited ...pool.Object) (*Fleet, error) {
	memory, kube := fake.NewSimpleClientset(), kubefake.NewSimpleClientset()
	memory.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(metav1.Object).SetUID(uuid.NewUUID())
		return false, nil, nil
	})
	f := &Fleet{memory: memory, Env: &framework.Env{
		Kube: kube, Remuda: memory, Recorder: &record.FakeRecorder{}, History: &record.FakeRecorder{}, Clock: shortlyAhead{},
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
	objects := map[Ref]pool.Object{}
	for _, object := range slices.Concat(s.objects, edited) {
		objects[RefTo(object)] = object
	}
	for _, object := range objects {
		if err := f.put(object); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Fleet) put(object pool.Object) error {
	switch object.(type) {
	case *corev1.Node:
		return f.KubeInformers.Core().V1().Nodes().Informer().GetStore().Add(object)
	case *corev1.ResourceQuota:
		return f.KubeInformers.Core().V1().ResourceQuotas().Informer().GetStore().Add(object)
	}
	resource, _ := meta.UnsafeGuessKindToResource(v1beta1.SchemeGroupVersion.WithKind(RefTo(object).Kind))
	informer, err := f.Informers.ForResource(resource)
	if err != nil {
		return err
	}
	return errors.Join(informer.Informer().GetStore().Add(object), f.memory.Tracker().Add(object))
}

// Ref names an object.
type Ref = installation.Ref

// RefTo takes the kind from the object's type, which also works for the items of a list.
func RefTo(object pool.Object) Ref {
	return installation.RefTo(reflect.TypeOf(object).Elem().Name(), object)
}

// Cached returns the objects in a cache, in the order of their names.
func Cached[T any](informer cache.SharedIndexInformer) (objects []*T) {
	for _, key := range slices.Sorted(slices.Values(informer.GetStore().ListKeys())) {
		object, _, _ := informer.GetStore().GetByKey(key) // it has just been listed
		objects = append(objects, object.(*T))
	}
	return objects
}

// Pool is a pool's plan, or why it has none.
type Pool struct {
	Ref
	pool.Forecast
	Err error
}

// findDrift does the drift controller's work, for edits that it has not seen. Those of a pool count too, such as maxAge.
func (f *Fleet) findDrift(ctx context.Context) error {
	return drift.Preview(ctx, f.Env, Cached[v1beta1.Machine](f.Informers.Machine().V1beta1().Machines().Informer()))
}

// Settle reconciles the pools until they have adopted what they will, and have the sets that they need. Occupancy is
// that of pool.NewPreview.
func (f *Fleet) Settle(ctx context.Context, occupancy func(*v1beta1.Machine) *disruption.Occupancy) (pools []Pool, err error) {
	var latest *pool.Forecast
	syncer, err := pool.NewPreview(f.Env, occupancy, func(_ pool.Object, forecast pool.Forecast) { latest = &forecast })
	if err != nil {
		return nil, err
	}
	reconcile := func(object pool.Object, preview func(context.Context, *framework.Env, *pool.Syncer, cache.ObjectName) error) {
		latest = nil
		switch err := preview(ctx, f.Env, syncer, cache.MetaObjectToName(object)); {
		case latest != nil:
			pools = append(pools, Pool{Ref: RefTo(object), Forecast: *latest})
		case err != nil:
			pools = append(pools, Pool{Ref: RefTo(object), Err: err})
		}
	}
	caches := f.Informers.Machine().V1beta1()
	for range maxRounds {
		if err := f.refresh(ctx); err != nil {
			return nil, fmt.Errorf("reading the copy of the fleet: %w", err)
		}
		pools = nil
		f.memory.ClearActions()
		for _, d := range Cached[v1beta1.MachineDeployment](caches.MachineDeployments().Informer()) {
			reconcile(d, machinedeployment.Preview)
		}
		for _, set := range Cached[v1beta1.MachineSet](caches.MachineSets().Informer()) {
			reconcile(set, machineset.Preview)
		}
		if !slices.ContainsFunc(f.memory.Actions(), changesPools) {
			break
		}
	}
	return pools, nil
}

// refresh shows the caches what has been written.
func (f *Fleet) refresh(ctx context.Context) (err error) {
	api, caches := f.memory.MachineV1beta1(), f.Informers.Machine().V1beta1()
	into := func(informer cache.SharedIndexInformer) func(pool.Object) {
		return func(object pool.Object) { err = cmp.Or(err, informer.GetStore().Add(object)) }
	}
	listing := errors.Join(
		from("machines", api.Machines("").List).each(ctx, into(caches.Machines().Informer())),
		from("machinesets", api.MachineSets("").List).each(ctx, into(caches.MachineSets().Informer())),
	)
	return errors.Join(listing, err)
}

func changesPools(action clienttesting.Action) bool {
	return slices.Contains([]string{"create", "patch"}, action.GetVerb()) && action.GetSubresource() == "" &&
		slices.Contains([]string{"machines", "machinesets"}, action.GetResource().Resource)
}
