// Package nodeshape publishes, in the status of each set and deployment, what a new Node of it will look like.
package nodeshape

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

// retryDelay is when a cloud that gave no size is asked again.
const retryDelay = 35 * time.Second

type publisher struct {
	env         *framework.Env
	connections *account.Manager
	targets     *scale.Store
	accounts    listers.CloudAccountLister
	profiles    listers.OperatingSystemProfileLister
	autoscalers listers.ClusterAutoscalerLister
	worker      *framework.Worker
}

// New returns the controller.
func New(env *framework.Env, connections *account.Manager) (framework.Controller, error) {
	targets, err := scale.NewStore(env)
	if err != nil {
		return nil, err
	}
	informers := env.Informers.Machine().V1beta1()
	p := &publisher{
		env: env, connections: connections, targets: targets, accounts: informers.CloudAccounts().Lister(),
		profiles: informers.OperatingSystemProfiles().Lister(), autoscalers: informers.ClusterAutoscalers().Lister(),
	}
	p.worker = framework.NewWorker("nodeshape", 4, p.reconcile)

	targets.Watch(func(before, after *scale.Target) {
		if after != nil && (before == nil || before.GetGeneration() != after.GetGeneration() || before.Deployment() != after.Deployment() ||
			!equality.Semantic.DeepEqual(before.Status.Shape, after.Status.Shape) || usingLastGood(before) != usingLastGood(after)) {
			p.enqueue(after)
		}
	})
	framework.Watch(env.KubeInformers.Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if after != nil && (before == nil || autoscale.NodeChanged(before, after)) {
			for _, m := range env.Machines(framework.ByNodeName, after.Name) {
				p.enqueue(targets.PoolOf(m))
			}
		}
	})
	framework.Watch(informers.Machines().Informer(), func(before, after *v1beta1.Machine) {
		if after != nil && after.Status.NodeRef != nil && (before == nil || before.Status.NodeRef == nil) {
			p.enqueue(targets.PoolOf(after))
		}
	})
	pool.WatchDependencies(env, func(namespace string) {
		if namespace == metav1.NamespaceAll {
			p.enqueueAll()
		}
	})
	connections.Listen(func(_, key string) {
		if key == "" {
			p.enqueueAll()
		}
	})
	return p.worker, nil
}

func usingLastGood(t *scale.Target) bool {
	return meta.IsStatusConditionTrue(t.Status.Conditions, v1beta1.ConditionUsingLastGood)
}

func (p *publisher) enqueue(t *scale.Target) {
	if t != nil {
		p.worker.AddAfter(cache.MetaObjectToName(t), framework.BatchDelay(4*t.Status.Replicas))
	}
}

func (p *publisher) enqueueAll() {
	for _, t := range p.targets.Pools() {
		p.enqueue(t)
	}
}

// reconcile serves both the set and the deployment of a name.
func (p *publisher) reconcile(ctx context.Context, name cache.ObjectName) (requeueAfter time.Duration, err error) {
	for _, kind := range []string{scale.KindSet, scale.KindDeployment} {
		if t := p.targets.Get(kind, name.Namespace, name.Name); t != nil && t.Deployment() == "" && t.GetDeletionTimestamp() == nil {
			after, failure := p.publish(ctx, t)
			requeueAfter, err = framework.MinRequeue(requeueAfter, after), cmp.Or(err, failure)
		}
	}
	return requeueAfter, err
}

func (p *publisher) publish(ctx context.Context, t *scale.Target) (requeueAfter time.Duration, err error) {
	spec, class := p.targets.Building(t)
	specs := placements(spec, class, t.GetNamespace())
	if len(specs) == 0 || specs[0].Account == "" || !p.connections.Serves(specs[0].Provider.Name()) {
		return 0, nil
	}
	shape, err := p.estimate(ctx, specs, t.GetNamespace())
	switch {
	case errors.Is(err, account.ErrConnecting):
		return 0, nil
	case cloud.KindOf(err) == cloud.InvalidConfig:
		requeueAfter = retryDelay // and the node template of an earlier revision is dropped
	case err != nil:
		klog.FromContext(ctx).V(2).Info("The size of a pool's machines is unknown", "pool", t.String(), "cause", err)
		return retryDelay, nil
	case shape != nil:
		labelPool(shape, t.GetName(), spec, class)
		shape = correct(shape, t.Status.Shape, specs, p.sampleNodes(t, specs), p.startupKeys())
	}
	if equality.Semantic.DeepEqual(shape, t.Status.Shape) {
		return requeueAfter, nil
	}
	return requeueAfter, p.targets.SetShape(ctx, t, shape)
}

// estimate returns nil for machines whose size their provider cannot know.
func (p *publisher) estimate(ctx context.Context, specs []*v1beta1.MachineSpec, namespace string) (*v1beta1.NodeShape, error) {
	owner, err := p.accounts.Get(specs[0].Account)
	if err != nil {
		return nil, err
	}
	// A cloud that is down would keep a worker from the pools of other accounts.
	if !meta.IsStatusConditionTrue(owner.Status.Conditions, v1beta1.ConditionReady) {
		return nil, account.ErrConnecting
	}
	var sizes []cloud.Shape
	for _, spec := range specs {
		size, err := p.connections.Shape(ctx, spec.Account, &spec.Provider)
		if err != nil || size.CPUs == 0 || size.MemoryBytes == 0 {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	var settings *v1beta1.OperatingSystemProfileSpec
	if name := specs[0].OS.ProfileName(); name != "" {
		profile, err := resolve.Profile(name, p.profiles.Get)
		if profile == nil {
			return nil, err
		}
		settings = &profile.Spec
	}
	return estimate(specs, sizes, settings, namespace, owner.Spec.Region)
}

// sampleNodes leaves out the machines of earlier templates and of fallbacks, which may be of any other size.
func (p *publisher) sampleNodes(t *scale.Target, specs []*v1beta1.MachineSpec) []sampleNode {
	var sampleNodes []sampleNode
	for _, m := range p.targets.Machines(t) {
		node := p.env.NodeOf(m)
		if node != nil && m.Spec.Fallback == "" && slices.ContainsFunc(specs, func(spec *v1beta1.MachineSpec) bool { return createdFrom(m, spec) }) {
			sampleNodes = append(sampleNodes, sampleNode{&m.Spec, node})
		}
	}
	return sampleNodes
}

// createdFrom compares what decides on a Node's size and labels. The provider as a whole would differ in a resolved boot image.
func createdFrom(m *v1beta1.Machine, spec *v1beta1.MachineSpec) bool {
	if m.Spec.Zone != spec.Zone || !maps.Equal(m.NodeSettings().Labels, spec.Node.Labels) {
		return false
	}
	return len(rollout.Deviations(&m.Spec, spec)) == 0
}

func (p *publisher) startupKeys() []string {
	if autoscaler, err := p.autoscalers.Get(v1beta1.ClusterAutoscalerName); err == nil {
		return autoscaler.Spec.StartupTaints
	}
	return nil
}
