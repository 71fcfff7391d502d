// Package machineset keeps each MachineSet's Machines and status. The Machines of a set that a
// deployment owns are created and deleted by the deployment's controller.
package machineset

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/summary"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const workers = 8

type reconciler struct {
	env    *framework.Env
	syncer *pool.Syncer
	sets   listers.MachineSetLister
	wake   func(cache.ObjectName)
}

// New returns the MachineSet controller.
func New(env *framework.Env, syncer *pool.Syncer) (framework.Controller, error) {
	informer := env.Informers.Machine().V1beta1().MachineSets()
	r := &reconciler{env: env, syncer: syncer, sets: informer.Lister()}
	worker := framework.NewWorker("machineset", workers, r.reconcile)
	r.wake = worker.Add
	soon := func(set *v1beta1.MachineSet) {
		worker.AddAfter(cache.MetaObjectToName(set), framework.BatchDelay(pool.Size(&set.Spec.PoolSpec, &set.Status.PoolStatus)))
	}

	framework.Watch(informer.Informer(), func(before, after *v1beta1.MachineSet) {
		switch {
		case after == nil:
			r.wake(cache.MetaObjectToName(before))
		case before == nil || before.Generation != after.Generation:
			worker.Enqueue(after)
		default:
			soon(after)
		}
	})
	pool.WatchMachines(env, soon)
	pool.WatchDependencies(env, func(namespace string) {
		sets, _ := r.sets.MachineSets(namespace).List(labels.Everything()) // a lister's List cannot fail
		for _, set := range sets {
			soon(set)
		}
	})
	return worker, nil
}

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	set, err := r.sets.MachineSets(name.Namespace).Get(name.Name)
	key := disruption.Key{Kind: "MachineSet", Namespace: name.Namespace, Name: name.Name}
	if err != nil {
		r.syncer.Withdraw(key)
		return 0, nil // it is gone, and the garbage collector sees to its Machines
	}
	client := r.env.Remuda.MachineV1beta1().MachineSets(name.Namespace)
	updated := set.DeepCopy()
	p := &pool.Pool{
		Object: set, Spec: &set.Spec.PoolSpec, Status: &updated.Status.PoolStatus, Sets: []*v1beta1.MachineSet{set}, Current: set,
		Wake: func() { r.wake(name) },
		Live: func(ctx context.Context) (pool.Object, error) { return client.Get(ctx, name.Name, metav1.GetOptions{}) },
	}

	settingsErr := r.syncer.CopySettings(ctx, set)

	var requeueAfter time.Duration
	if set.DeletionTimestamp != nil || pool.ControllerRef(set, "MachineDeployment") != nil {
		r.syncer.Withdraw(key)
		requeueAfter = r.syncer.Observe(p)
	} else {
		var outcome *pool.Outcome
		if outcome, err = r.syncer.Sync(ctx, p); outcome == nil {
			return 0, err
		}
		requeueAfter = outcome.RequeueAfter
	}

	summary.Pool(&updated.Status.Conditions, set.Generation)
	var statusErr error
	if !equality.Semantic.DeepEqual(set.Status, updated.Status) {
		_, statusErr = patch.Status(ctx, client, set, updated)
	}
	return requeueAfter, errors.Join(err, settingsErr, statusErr)
}
