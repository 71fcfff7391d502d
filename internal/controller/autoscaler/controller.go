// Package autoscaler serves the ClusterAutoscaler and the MachineAutoscalers: it feeds the built-in
// engine and applies its decisions, or publishes what the upstream autoscaler needs.
package autoscaler

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	autoscalinglisters "k8s.io/client-go/listers/autoscaling/v2"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

// The cluster is decided as a whole, so the controller has one key and one goroutine.
var theCluster = cache.ObjectName{Name: v1beta1.ClusterAutoscalerName}

type autoscaler struct {
	env      *framework.Env
	gate     disruption.Gate
	targets  *scale.Store
	configs  listers.ClusterAutoscalerLister
	bounds   listers.MachineAutoscalerLister
	accounts listers.CloudAccountLister
	hpas     autoscalinglisters.HorizontalPodAutoscalerLister
	batcher  *batcher

	// The rest belongs to the worker. workloads is nil unless the built-in engine is on.
	workloads *workloads
	engine    *autoscale.Engine
	// written contains the resourceVersion to which each pool was last written, until the cache shows it.
	written map[types.UID]string
	told    map[eventKey]bool
}

// New returns the controller.
func New(env *framework.Env, gate disruption.Gate) (framework.Controller, error) {
	targets, err := scale.NewStore(env)
	if err != nil {
		return nil, err
	}
	informers, hpas := env.Informers.Machine().V1beta1(), env.KubeInformers.Autoscaling().V2().HorizontalPodAutoscalers()
	a := &autoscaler{
		env: env, gate: gate, targets: targets, configs: informers.ClusterAutoscalers().Lister(), bounds: informers.MachineAutoscalers().Lister(),
		accounts: informers.CloudAccounts().Lister(), hpas: hpas.Lister(),
		engine: autoscale.NewEngine(rand.Uint64()), written: map[types.UID]string{},
	}
	worker := framework.NewWorker("autoscaler", 1, a.reconcile)
	a.batcher = &batcher{clock: env.Clock, after: func(delay time.Duration) { worker.AddAfter(theCluster, delay) }}

	framework.Watch(informers.ClusterAutoscalers().Informer(), func(_, _ *v1beta1.ClusterAutoscaler) { a.batcher.soon() })
	framework.Watch(informers.MachineAutoscalers().Informer(), func(_, _ *v1beta1.MachineAutoscaler) { a.batcher.soon() })
	framework.Watch(hpas.Informer(), func(before, after *autoscalingv2.HorizontalPodAutoscaler) {
		if before == nil || after == nil || before.Spec.ScaleTargetRef != after.Spec.ScaleTargetRef {
			a.batcher.later()
		}
	})
	targets.Watch(func(_, _ *scale.Target) { a.batcher.later() })
	pool.WatchDependencies(env, func(string) { a.batcher.later() })
	framework.Watch(informers.Machines().Informer(), func(_, _ *v1beta1.Machine) { a.batcher.laterIfDeciding() })
	framework.Watch(env.KubeInformers.Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if before == nil || after == nil || autoscale.NodeChanged(before, after) {
			a.batcher.laterIfDeciding()
		}
	})
	return worker, nil
}

func (a *autoscaler) reconcile(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
	if wait := a.batcher.restOfBatch(); wait > 0 {
		return wait, nil
	}
	pools := a.targets.Pools()
	if a.behind(pools) {
		return batchIdle, nil
	}
	config, _ := a.configs.Get(v1beta1.ClusterAutoscalerName) // a lister's only error is "not found"
	claims := a.claims(config)
	changed, startErr := a.startAtMinimums(ctx, claims)
	if changed {
		return batchIdle, startErr
	}
	if err := a.watchWorkloads(ctx, config != nil && config.Spec.Engine != v1beta1.EngineExternal); err != nil {
		return 0, err
	}
	errs := []error{startErr, a.unmarkStaying(ctx)}

	var outcome outcome
	switch hold := a.env.Installation().Hold; {
	case a.workloads == nil:
		a.gate.Withdraw(filingKey)
		errs = append(errs, a.avoid(ctx, nil))
	case hold != "":
		outcome.halted = &framework.Blocker{Reason: v1beta1.ReasonHold, Message: "Remuda is on hold: " + hold}
	case !a.workloads.synced():
		outcome.halted = &framework.Blocker{Reason: v1beta1.ReasonAutoscalerStarting, Message: "Reading the cluster's pods and volumes; the log says why if this lasts"}
		outcome.requeueAfter = batchIdle
	default:
		var err error
		outcome, err = a.decide(ctx, config, pools, claims)
		errs = append(errs, err)
	}

	errs = append(errs, a.annotate(ctx, config, pools, claims), a.report(ctx, config, claims, outcome))
	for _, c := range claims {
		outcome.requeueAfter = framework.MinRequeue(outcome.requeueAfter, c.boundsUntil.Sub(a.env.Clock.Now()))
	}
	return outcome.requeueAfter, errors.Join(errs...)
}

// behind reports whether the cache lacks one of our own writes. Deciding without it would repeat the decision.
func (a *autoscaler) behind(pools []*scale.Target) bool {
	for _, t := range pools {
		if order, err := resourceversion.CompareResourceVersion(t.GetResourceVersion(), a.written[t.GetUID()]); err == nil && order < 0 {
			return true
		}
	}
	clear(a.written)
	return false
}

// outcome is what the statuses need to know of a decision.
type outcome struct {
	halted *framework.Blocker
	// The maps are by pool, and are those of autoscale.Decision.
	blocked      map[types.UID]string
	atMaximum    map[types.UID]int
	savings      map[types.UID]float64
	requeueAfter time.Duration
}

func (a *autoscaler) decide(ctx context.Context, config *v1beta1.ClusterAutoscaler, pools []*scale.Target, claims []*claim) (outcome, error) {
	started := a.env.Clock.Now()
	r := a.newScope(config, pools, claims)
	decision := a.engine.Decide(&r.snapshot)
	a.batcher.decisionTook(a.env.Clock.Since(started))

	result := outcome{
		requeueAfter: a.batcher.paced(framework.MinRequeue(decision.RequeueAfter, r.requeueAfter)), blocked: r.frozen, atMaximum: byUID(decision.AtMaximum), savings: byUID(decision.Savings),
	}
	if decision.Halted != "" {
		result.halted = &framework.Blocker{Reason: v1beta1.ReasonTooManyUnreadyNodes, Message: decision.Halted}
	}
	maps.Copy(result.blocked, byUID(decision.Blocked))
	err := r.apply(ctx, &decision)
	if untold := r.tell(ctx, decision.Events); untold {
		result.requeueAfter = framework.MinRequeue(result.requeueAfter, 5*time.Second)
	}
	return result, err
}

func byUID[T any](byPool map[*autoscale.Pool]T) map[types.UID]T {
	keyed := map[types.UID]T{}
	for p, value := range byPool {
		keyed[p.UID] = value
	}
	return keyed
}
