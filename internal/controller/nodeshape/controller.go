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
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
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
	namespaces  corelisters.NamespaceLister
	worker      *framework.Worker
}

// New returns the controller.
func New(env *framework.Env, connections *account.Manager) (framework.Controller, error) {
	targets, err := scale.NewStore(env)
	if err != nil {
		return nil, err
	}
	informers := env.Informers.Machine().V1beta1()
	namespaces := env.KubeInformers.Core().V1().Namespaces()
	p := &publisher{
		env: env, connections: connections, targets: targets, accounts: informers.CloudAccounts().Lister(),
		profiles: informers.OperatingSystemProfiles().Lister(), autoscalers: informers.ClusterAutoscalers().Lister(), namespaces: namespaces.Lister(),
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
	framework.Watch(namespaces.Informer(), func(before, after *corev1.Namespace) {
		if before != nil && after != nil && !maps.Equal(before.Labels, after.Labels) {
			p.enqueueIn(after.Name)
		}
	})
	pool.WatchDependencies(env, func(namespace string) {
		if namespace == metav1.NamespaceAll {
			p.enqueueIn(namespace)
		}
	})
	connections.Listen(func(_, key string) {
		if key == "" {
			p.enqueueIn(metav1.NamespaceAll)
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

func (p *publisher) enqueueIn(namespace string) {
	for _, t := range p.targets.Pools() {
		if namespace == metav1.NamespaceAll || namespace == t.GetNamespace() {
			p.enqueue(t)
		}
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
	offers, offered := offersOf(spec, class, t.GetNamespace())
	if len(offers) == 0 || offers[0].spec.Account == "" || !p.connections.Serves(offers[0].spec.Provider.Name()) {
		return 0, nil
	}
	namespace, err := p.namespaces.Get(t.GetNamespace())
	if err != nil {
		return 0, err
	}
	if offers = slices.DeleteFunc(offers, func(o offer) bool { return !p.granted(namespace, class, o.spec.Account) }); len(offers) == 0 {
		return 0, nil
	}
	from := &origin{namespace: t.GetNamespace(), pool: t.GetName(), zones: spec.Zones}
	if class != nil {
		from.zones = class.Spec.Zones
	}
	offers, err = p.measure(ctx, from, offers, offered)
	switch {
	case errors.Is(err, account.ErrConnecting), errors.Is(err, account.ErrBusy):
		return 0, nil
	case cloud.KindOf(err) == cloud.InvalidConfig:
		requeueAfter = retryDelay // and what an earlier revision offered is dropped
	case err != nil:
		klog.FromContext(ctx).V(2).Info("The size of a pool's machines is unknown", "pool", t.String(), "cause", err)
		return retryDelay, nil
	}
	var shape *v1beta1.NodeShape
	if len(offers) > 0 {
		zones, variants, err := from.estimate(offers)
		if err != nil {
			klog.FromContext(ctx).V(2).Info("What a pool's kubelets reserve is unknown", "pool", t.String(), "cause", err)
			return retryDelay, nil
		}
		if shape, err = p.teacher(ctx, t).correct(zones, variants, t.Status.Shape); err != nil {
			return 0, err
		}
	}
	if equality.Semantic.DeepEqual(shape, t.Status.Shape) {
		return requeueAfter, nil
	}
	return requeueAfter, p.targets.SetShape(ctx, t, shape)
}

// granted says whether a namespace may have an account's credential used for it. A class grants its own accounts.
// Admission asks too, but the class or the account may have been created or changed since.
func (p *publisher) granted(namespace *corev1.Namespace, class *v1beta1.MachineClass, accountName string) bool {
	if class != nil {
		return resolve.Admits(class.Spec.AllowedNamespaces, namespace)
	}
	owner, err := p.accounts.Get(accountName)
	return err == nil && resolve.Admits(owner.Spec.AllowedNamespaces, namespace)
}

// measure completes the origin and the offers. It leaves out those whose size their provider cannot know, and with an
// InvalidConfig error those that the cloud does not have.
func (p *publisher) measure(ctx context.Context, from *origin, offers []offer, offered v1beta1.Variants) (measured []offer, invalid error) {
	// A cloud that is down would keep a worker from the pools of other accounts. Its zones take no Machines meanwhile.
	offers = slices.DeleteFunc(offers, func(o offer) bool {
		owner, err := p.accounts.Get(o.spec.Account)
		return err != nil || !meta.IsStatusConditionTrue(owner.Status.Conditions, v1beta1.ConditionReady)
	})
	if len(offers) == 0 {
		return nil, account.ErrConnecting
	}
	from.regions = map[string]string{}
	if name := offers[0].spec.OS.ProfileName(); name != "" {
		profile, err := resolve.Profile(name, p.profiles.Get)
		if profile == nil {
			return nil, err
		}
		from.profile = &profile.Spec
	}
	retry := func() { p.worker.Add(cache.NewObjectName(from.namespace, from.pool)) }
	for _, o := range offers {
		owner, err := p.accounts.Get(o.spec.Account)
		if err != nil {
			return nil, err
		}
		from.regions[owner.Name] = owner.Spec.Region
		// Only one call waits for each account, but there may be more slow accounts than workers.
		framework.MayWait(ctx, func() { o.size, err = p.connections.Shape(ctx, owner.Name, &o.spec.Provider, retry) })
		switch {
		case cloud.KindOf(err) == cloud.InvalidConfig:
			invalid = err
		case err != nil:
			return nil, err
		case account.Capacity(o.size) != nil:
			o.price = price.Of(price.Inputs{Variants: offered, Spec: o.spec, Cloud: o.size.Price, Rates: owner.Spec.Rates, Capacity: account.Capacity(o.size)})
			measured = append(measured, o)
		}
	}
	return measured, invalid
}

func (p *publisher) teacher(ctx context.Context, pool *scale.Target) *teacher {
	// The cache has no managed fields.
	t := &teacher{byHand: func(node *corev1.Node) (sets.Set[string], error) {
		live, err := p.env.Kube.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return setByHand(live), nil
	}}
	if autoscaler, err := p.autoscalers.Get(v1beta1.ClusterAutoscalerName); err == nil {
		t.startupKeys = autoscaler.Spec.StartupTaints
	}
	for _, m := range p.targets.Machines(pool) {
		if node := p.env.NodeOf(m); node != nil && m.DeletionTimestamp == nil {
			t.samples = append(t.samples, sampleNode{m, node})
		}
	}
	return t
}
