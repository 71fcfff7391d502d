package main

import (
	"context"
	"log"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	apply "github.com/remuda-io/remuda/pkg/generated/applyconfigurations/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	"github.com/remuda-io/remuda/pkg/generated/informers"
)

const (
	// manager is the field manager, and the owner that the hook names.
	manager  = "hook-controller"
	hookName = "RecordAddresses"
)

type controller struct {
	remuda    clientset.Interface
	kube      kubernetes.Interface
	namespace string
}

// run reconciles each Machine whenever it changes, until the context ends.
func (c *controller) run(ctx context.Context) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	context.AfterFunc(ctx, queue.ShutDown)
	factory := informers.NewSharedInformerFactoryWithOptions(c.remuda, 0, informers.WithNamespace(c.namespace))
	machines := factory.Machine().V1beta1().Machines()
	enqueue := func(object any) { queue.Add(object.(*v1beta1.Machine).Name) }
	if _, err := machines.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }}); err != nil {
		return err
	}
	factory.Start(ctx.Done())

	for {
		name, stopped := queue.Get()
		if stopped {
			return nil
		}
		m, err := machines.Lister().Machines(c.namespace).Get(name)
		if err == nil {
			err = c.reconcile(ctx, m)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			log.Printf("Machine %s: %v", name, err)
			queue.AddRateLimited(name)
		} else {
			queue.Forget(name)
		}
		queue.Done(name)
	}
}

func (c *controller) reconcile(ctx context.Context, m *v1beta1.Machine) error {
	hooked := slices.ContainsFunc(m.Spec.LifecycleHooks.PreDrain, func(hook v1beta1.LifecycleHook) bool { return hook.Name == hookName })
	// An apply states all that this program wants of the Machine, and removes what it leaves out. With the UID, it
	// cannot create a Machine in place of one that has gone.
	wanted := apply.Machine(m.Name, m.Namespace).WithUID(m.UID)
	switch deleting := m.DeletionTimestamp != nil; {
	case !deleting && !hooked:
		wanted.WithSpec(apply.MachineSpec().WithLifecycleHooks(apply.LifecycleHooks().WithPreDrain(apply.LifecycleHook().WithName(hookName).WithOwner(manager))))
	case deleting && hooked:
		if err := c.record(ctx, m); err != nil {
			return err
		}
	default:
		return nil
	}
	_, err := c.remuda.MachineV1beta1().Machines(m.Namespace).Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: manager})
	return err
}

// record is the hook's work. It may run more than once for a Machine.
func (c *controller) record(ctx context.Context, m *v1beta1.Machine) error {
	record := applycorev1.ConfigMap("retired-"+m.Name, m.Namespace).WithData(map[string]string{"providerID": m.Spec.ProviderID})
	for _, address := range m.Status.Addresses {
		record.WithData(map[string]string{string(address.Type): address.Address})
	}
	_, err := c.kube.CoreV1().ConfigMaps(m.Namespace).Apply(ctx, record, metav1.ApplyOptions{FieldManager: manager})
	// A namespace that is being deleted takes no new objects, and must not wait for ever.
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}
