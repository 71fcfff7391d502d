// Package machinedeployment keeps one MachineSet for each revision of a deployment's template, and
// moves the deployment's Machines to the current one.
package machinedeployment

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/summary"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const workers = 8

var deploymentKind = v1beta1.SchemeGroupVersion.WithKind("MachineDeployment")

type reconciler struct {
	env         *framework.Env
	syncer      *pool.Syncer
	deployments listers.MachineDeploymentLister
	sets        listers.MachineSetLister
	wake        func(cache.ObjectName)
}

// New returns the MachineDeployment controller.
func New(env *framework.Env, syncer *pool.Syncer) (framework.Controller, error) {
	informers := env.Informers.Machine().V1beta1()
	r := &reconciler{
		env: env, syncer: syncer,
		deployments: informers.MachineDeployments().Lister(), sets: informers.MachineSets().Lister(),
	}
	worker := framework.NewWorker("machinedeployment", workers, r.reconcile)
	r.wake = worker.Add
	soon := func(d *v1beta1.MachineDeployment) {
		worker.AddAfter(cache.MetaObjectToName(d), framework.BatchDelay(pool.Size(&d.Spec.PoolSpec, &d.Status.PoolStatus)))
	}
	all := func(namespace string) {
		deployments, _ := r.deployments.MachineDeployments(namespace).List(labels.Everything()) // a lister's List cannot fail
		for _, d := range deployments {
			soon(d)
		}
	}
	ownerOf := func(set *v1beta1.MachineSet) {
		if owner := pool.ControllerRef(set, deploymentKind.Kind); owner != nil {
			if d, err := r.deployments.MachineDeployments(set.Namespace).Get(owner.Name); err == nil {
				soon(d)
			}
		}
	}

	framework.Watch(informers.MachineDeployments().Informer(), func(before, after *v1beta1.MachineDeployment) {
		switch {
		case after == nil:
			worker.Enqueue(before)
		case before == nil || before.Generation != after.Generation:
			worker.Enqueue(after)
		default:
			soon(after)
		}
	})
	framework.Watch(informers.MachineSets().Informer(), func(before, after *v1beta1.MachineSet) {
		if before != nil {
			ownerOf(before)
		}
		if after == nil {
			return
		}
		ownerOf(after)
		if metav1.GetControllerOfNoCopy(after) == nil && (before == nil || !labels.Equals(before.Labels, after.Labels)) {
			all(after.Namespace)
		}
	})
	pool.WatchMachines(env, ownerOf)
	pool.WatchDependencies(env, all)
	return worker, nil
}

// scope is one look at a deployment.
type scope struct {
	*reconciler
	pool.Pool
	// deployment is the cached object, and updated a copy that takes the new status.
	deployment, updated *v1beta1.MachineDeployment
	now                 time.Time
	// neighbours are all the sets of the namespace, as the reconcile first saw them.
	neighbours []*v1beta1.MachineSet
	// pending is true while the template has no set, so that Current is an earlier revision, or nil.
	pending bool
}

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	d, err := r.deployments.MachineDeployments(name.Namespace).Get(name.Name)
	if err != nil || d.DeletionTimestamp != nil {
		r.syncer.Withdraw(disruption.Key{Kind: deploymentKind.Kind, Namespace: name.Namespace, Name: name.Name})
	}
	if err != nil {
		return 0, nil // the garbage collector sees to its sets
	}
	client := r.env.Remuda.MachineV1beta1().MachineDeployments(name.Namespace)
	p := &scope{reconciler: r, deployment: d, updated: d.DeepCopy(), now: r.env.Clock.Now()}
	p.Pool = pool.Pool{
		Object: d, Spec: &d.Spec.PoolSpec, Status: &p.updated.Status.PoolStatus,
		Wake: func() { r.wake(name) },
		Live: func(ctx context.Context) (pool.Object, error) { return client.Get(ctx, name.Name, metav1.GetOptions{}) },
	}
	if d.DeletionTimestamp != nil {
		p.countRemains()
		return 0, p.writeStatus(ctx)
	}

	if err := p.claimSets(ctx); err != nil {
		return 0, err
	}
	if err := p.recoverSets(ctx); err != nil {
		return 0, err
	}
	if err := p.findCurrent(ctx); err != nil {
		return 0, err
	}
	if err := p.updateSets(ctx); err != nil {
		return 0, err
	}
	requeueAfter, err := p.roll(ctx)
	err = errors.Join(err, p.writeStatus(ctx))
	if p.Blocked != nil {
		requeueAfter = framework.MinRequeue(requeueAfter, pool.CreateRetryDelay)
	}
	return requeueAfter, err
}

func (sc *scope) writeStatus(ctx context.Context) error {
	d := sc.deployment
	if sc.updated == d {
		return nil // nothing was decided
	}
	if summary.Pool(&sc.updated.Status.Conditions, d.Generation); equality.Semantic.DeepEqual(d.Status, sc.updated.Status) {
		return nil
	}
	_, err := patch.Status(ctx, sc.env.Remuda.MachineV1beta1().MachineDeployments(d.Namespace), d, sc.updated)
	return err
}

// countRemains updates the status of a deployment that is being deleted.
func (sc *scope) countRemains() {
	sets, _ := sc.sets.MachineSets(sc.deployment.Namespace).List(labels.Everything()) // a lister's List cannot fail
	sc.Sets = slices.DeleteFunc(sets, func(set *v1beta1.MachineSet) bool { return !metav1.IsControlledBy(set, sc.deployment) })
	// No revision is current any more, and no count that is kept depends on one.
	sc.Current = &v1beta1.MachineSet{}
	sc.syncer.Observe(&sc.Pool)
	status := &sc.updated.Status
	status.UpdatedReplicas, status.OutdatedReplicas = min(status.UpdatedReplicas, status.Replicas), 0
	status.ReplacingReplicas, status.LastProgressAt = 0, nil
	meta.RemoveStatusCondition(&status.Conditions, v1beta1.ConditionProgressing)
	sc.SetCondition(v1beta1.ConditionAvailable, false, *framework.Blockerf(v1beta1.ReasonPoolDeleting, "The pool is being deleted"))
}

// roll creates and deletes Machines, and updates the status to match.
func (sc *scope) roll(ctx context.Context) (time.Duration, error) {
	if sc.Current == nil {
		sc.Status.ObservedGeneration = sc.deployment.Generation
		sc.SetCondition(v1beta1.ConditionReady, false, *sc.Blocked)
		sc.SetCondition(v1beta1.ConditionBlocked, true, *sc.Blocked)
		return 0, nil
	}

	spec := &sc.deployment.Spec
	wait, recheck := sc.closed()
	surge, unavailable := rollout.Budgets(spec)
	sc.Rollout = &pool.Rollout{
		MaxSurge: surge, MaxUnavailable: unavailable, Closed: wait, Stalled: stalled(sc.deployment),
		Rolling: spec.Strategy.Type != v1beta1.DeploymentOnDelete, Replacing: sc.deployment.Status.ReplacingReplicas > 0,
	}

	if spec.RebalanceAt != nil && !spec.RebalanceAt.Equal(sc.deployment.Status.RebalancedAt) {
		sc.Rollout.RebalanceAt = spec.RebalanceAt.Time
	}
	wanted := sc.Current
	outcome, err := sc.syncer.Sync(ctx, &sc.Pool)
	if outcome == nil {
		sc.updated = sc.deployment
		return 0, err
	}
	if outcome.Balanced {
		sc.updated.Status.RebalancedAt = spec.RebalanceAt
	}
	if wait == nil {
		wait = outcome.Wait
	}
	deadline := sc.report(outcome, wait)
	return framework.MinRequeue(outcome.RequeueAfter, recheck, deadline), errors.Join(err, sc.tidySets(ctx, wanted, outcome))
}

func stalled(d *v1beta1.MachineDeployment) bool {
	return meta.IsStatusConditionFalse(d.Status.Conditions, v1beta1.ConditionProgressing)
}
