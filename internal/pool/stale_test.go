package pool

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeinformers "k8s.io/client-go/informers"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/remuda-io/remuda/internal/controller/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset/fake"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

// syncerWith returns a Syncer whose cache contains some Machines, and whose server contains other objects.
func syncerWith(t *testing.T, cached []*v1beta1.Machine, stored ...runtime.Object) *Syncer {
	client, kube := fake.NewSimpleClientset(stored...), kubeinformers.NewSharedInformerFactory(nil, 0)
	env := &framework.Env{
		Remuda: client, Informers: informers.NewSharedInformerFactory(client, 0), KubeInformers: kube, SystemInformers: kube, Clock: clocktesting.NewFakeClock(epoch),
	}
	err := errors.Join(env.Register(), kube.Core().V1().ConfigMaps().Informer().GetStore().Add(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1beta1.SystemNamespace, Name: installation.ConfigMapName}, Data: map[string]string{installation.IDKey: "id"},
	}))
	gate := disruption.New(env)
	go gate.Run(t.Context())
	k, syncerErr := NewSyncer(env, gate)
	for _, m := range cached {
		err = errors.Join(err, env.Informers.Machine().V1beta1().Machines().Informer().GetStore().Add(m))
	}
	if err := errors.Join(err, syncerErr); err != nil {
		t.Fatal(err)
	}
	return k
}

func TestAScaleDownWaitsForTheMarkThatCameJustBeforeIt(t *testing.T) {
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pool", UID: "pool", Generation: 2}}
	set.Spec.Replicas, set.Spec.DeletePolicy, set.Status.ObservedGeneration = new(int32(1)), v1beta1.DeleteOldest, 1
	busy, drained := newMachine(set, placement{}, ""), newMachine(set, placement{}, "")
	busy.Name, busy.UID, drained.Name, drained.UID, drained.CreationTimestamp = "busy", "busy", "drained", "drained", metav1.NewTime(epoch)
	marked := drained.DeepCopy()
	annotate(marked, v1beta1.DeleteMachineAnnotation, "yes")

	for cached, want := range map[*v1beta1.Machine]int{drained: 2, marked: 1} {
		k := syncerWith(t, []*v1beta1.Machine{busy, cached}, set, busy, marked)
		_, err := k.Sync(t.Context(), &Pool{
			Object: set, Spec: &set.Spec.PoolSpec, Status: set.Status.PoolStatus.DeepCopy(), Sets: []*v1beta1.MachineSet{set}, Current: set,
			Wake: func() {},
			Live: func(context.Context) (Object, error) { return set, nil },
		})
		left, listErr := k.env.Remuda.MachineV1beta1().Machines("team").List(t.Context(), metav1.ListOptions{})
		if listErr != nil || len(left.Items) != want || left.Items[0].Name != "busy" || errors.Is(err, ErrStale) != (want == 2) {
			t.Errorf("with the annotations %v in the cache, it returned %v, and left %+v, %v", cached.Annotations, err, left, listErr)
		}
	}
}

func TestASetFromAStaleCacheDoesNotTakeAReleaseBack(t *testing.T) {
	stale := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pool", UID: "pool", Generation: 1}}
	current := stale.DeepCopy()
	current.Generation, current.Spec.Template.Spec.Deletion.Instance = 2, v1beta1.InstanceRelease
	m := newMachine(current, placement{}, "")
	m.Name, m.UID = "one", "one"

	k := syncerWith(t, []*v1beta1.Machine{m}, current, m)
	if err := k.CopySettings(t.Context(), stale); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
	stored, err := k.env.Remuda.MachineV1beta1().Machines("team").Get(t.Context(), "one", metav1.GetOptions{})
	if err != nil || stored.Spec.Deletion.Instance != v1beta1.InstanceRelease {
		t.Errorf("the Machine is %+v, %v", stored, err)
	}
}
