// Package healthcheck remediates unhealthy Machines, within the maxUnhealthy limits of their MachineHealthChecks, and
// has the short-circuit that stops all remediation when the Nodes' silence cannot be trusted.
package healthcheck

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const (
	workers = 4
	// poll is how often a namespace is looked at while a remediation is under way or delayed.
	poll = 10 * time.Second
)

// ControlPlane says what the ControlPlaneMachineSet would do after a remediation.
type ControlPlane interface {
	// CreateBlocker returns why a deleted Machine would not be replaced, or nil.
	CreateBlocker() *framework.Blocker
	// Refilling reports whether the set is about to add to so many Machines.
	Refilling(living int) bool
}

type reconciler struct {
	controlPlane ControlPlane
	gate         disruption.Gate
	syncer       *pool.Syncer
	env          *framework.Env
	checks       listers.MachineHealthCheckLister
	shortCircuit *shortCircuit
	external     *external
	swings       swings

	// The names in namespaces have only a namespace.
	namespaces, shortCircuitWorker *framework.Worker
}

// New returns the MachineHealthCheck controller.
func New(env *framework.Env, gate disruption.Gate, syncer *pool.Syncer, controlPlane ControlPlane) (framework.Controller, error) {
	client, err := dynamic.NewForConfig(env.Config)
	if err != nil {
		return nil, err
	}
	r := &reconciler{
		env: env, gate: gate, syncer: syncer, controlPlane: controlPlane, checks: env.Informers.Machine().V1beta1().MachineHealthChecks().Lister(),
		shortCircuit: &shortCircuit{env: env, confine: gate.Confine}, external: &external{client: client, discovery: env.Kube.Discovery(), created: utilcache.NewExpiringWithClock(env.Clock)},
	}
	r.namespaces = framework.NewWorker("healthcheck", workers, r.reconcile)
	r.shortCircuitWorker = framework.NewWorker("healthcheck/shortcircuit", 1, r.shortCircuit.reconcile)
	r.watch()
	return r, nil
}

// Run implements controller.Controller.
func (r *reconciler) Run(ctx context.Context) {
	var loops sync.WaitGroup
	r.shortCircuitWorker.Add(cache.ObjectName{})
	loops.Go(func() { r.shortCircuitWorker.Run(ctx) })
	r.namespaces.Run(ctx)
	loops.Wait()
}

func (r *reconciler) watch() {
	informers := r.env.Informers.Machine().V1beta1()
	informers.MachineSets().Informer()
	informers.MachineDeployments().Informer()
	soon := func(namespace string) {
		checks, _ := r.checks.MachineHealthChecks(namespace).List(labels.Everything()) // a lister's List cannot fail
		for _, check := range checks {
			r.namespaces.AddAfter(cache.ObjectName{Namespace: check.Namespace}, framework.BatchDelay(check.Status.ExpectedMachines))
		}
	}
	testShortCircuit := func() { r.shortCircuitWorker.AddAfter(cache.ObjectName{}, time.Second) }
	r.shortCircuit.changed = func() {
		r.shortCircuitWorker.Add(cache.ObjectName{})
		soon(metav1.NamespaceAll)
	}

	framework.Watch(informers.MachineHealthChecks().Informer(), func(before, after *v1beta1.MachineHealthCheck) {
		if after == nil {
			r.namespaces.Add(cache.ObjectName{Namespace: before.Namespace})
		}
		soon(cmp.Or(after, before).Namespace)
	})
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) { soon(cmp.Or(after, before).Namespace) })
	framework.Watch(informers.FleetConfigs().Informer(), func(_, _ *v1beta1.FleetConfig) { testShortCircuit() })
	framework.Watch(r.env.KubeInformers.Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if before != nil && after != nil && slices.EqualFunc(before.Status.Conditions, after.Status.Conditions, sameState) {
			return
		}
		if (before != nil && unreachable(before)) || (after != nil && unreachable(after)) {
			testShortCircuit()
		}
		machines := r.env.Machines(framework.ByNodeName, cmp.Or(after, before).Name)
		var checks []*v1beta1.MachineHealthCheck
		for _, m := range machines {
			inNamespace, _ := r.checks.MachineHealthChecks(m.Namespace).List(labels.Everything()) // a lister's List cannot fail
			checks = append(checks, inNamespace...)
		}
		r.swings.follow(before, after, checks)
		for _, m := range machines {
			soon(m.Namespace)
		}
	})
	pool.WatchDependencies(r.env, soon)
}

func sameState(a, b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status }

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	checks, _ := r.checks.MachineHealthChecks(name.Namespace).List(labels.Everything()) // a lister's List cannot fail
	if len(checks) == 0 {
		r.gate.Withdraw(keyOf(name.Namespace))
		return 0, nil
	}
	slices.SortFunc(checks, func(a, b *v1beta1.MachineHealthCheck) int { return cmp.Compare(a.Name, b.Name) })

	p := &scope{reconciler: r, namespace: name.Namespace, stored: checks, confirmed: map[types.UID]bool{}, creations: map[types.UID]*disruption.Creation{}}
	v, err := p.run(ctx, r.observe(name.Namespace, checks, r.shortCircuit.current()))
	if slices.ContainsFunc(v.checks, busy) {
		v.requeueAfter = framework.MinRequeue(v.requeueAfter, poll)
	}
	return v.requeueAfter, err
}

func busy(check *v1beta1.MachineHealthCheck) bool {
	return len(check.Status.Remediations) > 0 || check.Status.CurrentHealthy < check.Status.ExpectedMachines
}
