// Package machineclass publishes the size of each MachineClass, which tenants read and quota is charged by.
package machineclass

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const retry = 35 * time.Second

type classController struct {
	env         *framework.Env
	connections *account.Manager
	classes     listers.MachineClassLister
	worker      *framework.Worker
}

// New returns the controller.
func New(env *framework.Env, connections *account.Manager) (framework.Controller, error) {
	classes := env.Informers.Machine().V1beta1().MachineClasses()
	c := &classController{env: env, connections: connections, classes: classes.Lister()}
	c.worker = framework.NewWorker("machineclass", 4, c.reconcile)
	framework.Watch(classes.Informer(), func(before, after *v1beta1.MachineClass) { c.worker.Enqueue(cmp.Or(after, before)) })
	connections.Listen(func(name, key string) {
		if key != "" {
			return
		}
		all, _ := c.classes.List(labels.Everything()) // listing a cache cannot fail
		for _, class := range all {
			if slices.Contains(class.Spec.Variants().Accounts(class.Spec.Account), name) {
				c.worker.Enqueue(class)
			}
		}
	})
	return c.worker, nil
}

func (c *classController) reconcile(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	cached, err := c.classes.Get(name.Name)
	if err != nil || !c.connections.Serves(cached.Spec.Provider.Name()) {
		return 0, nil
	}
	// A size that is known stays known, so an outage of the cloud costs tenants nothing here.
	class, configs := cached.DeepCopy(), configsOf(cached)
	again := func() { c.worker.Add(name) }
	if cached.Status.ObservedGeneration != cached.Generation || !meta.IsStatusConditionTrue(cached.Status.Conditions, v1beta1.ConditionReady) {
		var shape cloud.Shape
		owner, provider := resolve.Measured(&cached.Spec)
		if shape, err = c.shape(ctx, owner, provider, again); errors.Is(err, account.ErrBusy) {
			return 0, nil
		}
		class.Status.Capacity, class.Status.Architecture = account.Capacity(shape), shape.Architecture
	}
	class.Status.ObservedGeneration, class.Status.Capacities = class.Generation, nil
	down := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		capacity, config := resolve.MeasuredAs(&cached.Status, key), configs[key]
		// One size that does not exist, or one account that is down, keeps no other from being measured.
		if capacity == nil && !down[config.account] {
			shape, failure := c.shape(ctx, config.account, &config.provider, again)
			if errors.Is(failure, account.ErrBusy) {
				return 0, nil
			}
			down[config.account] = failure != nil && cloud.KindOf(failure) != cloud.InvalidConfig
			if capacity = account.Capacity(shape); config.current {
				err = cmp.Or(err, failure)
			}
		}
		if capacity != nil {
			class.Status.Capacities = append(class.Status.Capacities, v1beta1.MeasuredCapacity{Key: key, Capacity: capacity})
		}
	}
	if errors.Is(err, account.ErrConnecting) {
		return 0, nil
	}
	ready := metav1.Condition{Type: v1beta1.ConditionReady, Status: framework.StatusOf(err == nil), Reason: v1beta1.ReasonMeasured, ObservedGeneration: class.Generation}
	var requeueAfter time.Duration
	if err != nil {
		ready.Reason, ready.Message, requeueAfter = string(cloud.KindOf(err)), "cannot find out the size: "+err.Error(), retry
	}
	meta.SetStatusCondition(&class.Status.Conditions, ready)
	if equality.Semantic.DeepEqual(cached.Status, class.Status) {
		return requeueAfter, nil
	}
	_, err = patch.Status(ctx, c.env.Remuda.MachineV1beta1().MachineClasses(), cached, class)
	return requeueAfter, err
}

// config is one of the sizes that a class gives. current is false if only its last good version does.
type config struct {
	account  string
	provider v1beta1.ProviderSpec
	current  bool
}

// configsOf returns them by their resolve.SizeKey.
func configsOf(class *v1beta1.MachineClass) map[string]config {
	configs := map[string]config{}
	for _, spec := range []*v1beta1.MachineClassSpec{class.Status.LastGood, &class.Spec} {
		if spec == nil {
			continue
		}
		for _, at := range spec.Variants().Placements() {
			owner, provider := spec.Variants().AccountIn(at.Zone, spec.Account), spec.Variants().Apply(&spec.Provider, at)
			configs[resolve.SizeKey(owner, &provider)] = config{owner, provider, spec == &class.Spec}
		}
	}
	return configs
}

// shape keeps slow accounts from taking all the workers. Only one call waits for each account.
func (c *classController) shape(ctx context.Context, owner string, config *v1beta1.ProviderSpec, again func()) (shape cloud.Shape, err error) {
	framework.MayWait(ctx, func() { shape, err = c.connections.Shape(ctx, owner, config, again) })
	return shape, err
}
