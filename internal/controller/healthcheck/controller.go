// Package healthcheck remediates unhealthy Machines, within the maxUnhealthy limits of their MachineHealthChecks, and
// has the short-circuit that stops all remediation when the Nodes' silence cannot be trusted.
package healthcheck

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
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
	env          *framework.Env
	checks       listers.MachineHealthCheckLister
	shortCircuit *shortCircuit
	external     *external

	// The names in namespaces have only a namespace.
	namespaces, shortCircuitWorker *framework.Worker
}

// New returns the MachineHealthCheck controller.
func New(env *framework.Env, controlPlane ControlPlane) (framework.Controller, error) {
	client, err := dynamic.NewForConfig(env.Config)
	if err != nil {
		return nil, err
	}
	r := &reconciler{
		env: env, controlPlane: controlPlane, checks: env.Informers.Machine().V1beta1().MachineHealthChecks().Lister(),
		shortCircuit: &shortCircuit{env: env}, external: &external{client: client, discovery: env.Kube.Discovery(), created: utilcache.NewExpiringWithClock(env.Clock)},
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

	framework.Watch(informers.MachineHealthChecks().Informer(), func(before, after *v1beta1.MachineHealthCheck) { soon(cmp.Or(after, before).Namespace) })
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) { soon(cmp.Or(after, before).Namespace) })
	framework.Watch(informers.FleetConfigs().Informer(), func(_, _ *v1beta1.FleetConfig) { testShortCircuit() })
	framework.Watch(r.env.KubeInformers.Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if before != nil && after != nil && slices.EqualFunc(before.Status.Conditions, after.Status.Conditions, sameState) {
			return
		}
		if (before != nil && unreachable(before)) || (after != nil && unreachable(after)) {
			testShortCircuit()
		}
		for _, m := range r.env.Machines(framework.ByNodeName, cmp.Or(after, before).Name) {
			soon(m.Namespace)
		}
	})
	pool.WatchDependencies(r.env, soon)
}

func sameState(a, b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status }

func (r *reconciler) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	checks, _ := r.checks.MachineHealthChecks(name.Namespace).List(labels.Everything()) // a lister's List cannot fail
	if len(checks) == 0 {
		return 0, nil
	}
	slices.SortFunc(checks, func(a, b *v1beta1.MachineHealthCheck) int { return cmp.Compare(a.Name, b.Name) })

	v := decide(r.observe(name.Namespace, checks, r.shortCircuit.current()))
	if len(r.outstanding(v.remediations)) > 0 {
		var err error
		if v, err = r.decideOnLiveReads(ctx, name.Namespace, checks); err != nil {
			return 0, err
		}
	}
	for _, record := range v.recovered {
		if err := r.external.end(ctx, name.Namespace, record); err != nil {
			return 0, err
		}
	}
	// A remediation is recorded before it is applied, so that it counts against maxUnhealthy even after a crash.
	if err := r.record(ctx, checks, v); err != nil {
		return 0, err
	}
	var errs []error
	for _, remediation := range r.outstanding(v.remediations) {
		errs = append(errs, r.apply(ctx, remediation))
	}

	if slices.ContainsFunc(v.checks, busy) {
		v.requeueAfter = framework.MinRequeue(v.requeueAfter, poll)
	}
	return v.requeueAfter, errors.Join(errs...)
}

func busy(check *v1beta1.MachineHealthCheck) bool {
	return len(check.Status.Remediations) > 0 || check.Status.CurrentHealthy < check.Status.ExpectedMachines
}

// outstanding leaves out the External remediations whose objects are known to exist.
func (r *reconciler) outstanding(remediations []remediation) []remediation {
	return slices.DeleteFunc(slices.Clone(remediations), func(o remediation) bool { return r.external.begun(o.record) })
}

func (r *reconciler) record(ctx context.Context, checks []*v1beta1.MachineHealthCheck, v plan) error {
	for i, check := range v.checks {
		if equality.Semantic.DeepEqual(checks[i].Status, check.Status) {
			continue
		}
		if _, err := patch.Status(ctx, r.env.Remuda.MachineV1beta1().MachineHealthChecks(check.Namespace), checks[i], check); err != nil {
			return err
		}
	}
	return nil
}
