// Package machine turns each Machine into one instance and one Node, and takes both away again.
package machine

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/account"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/join"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

const (
	byProviderID framework.MachineIndex = "providerID"
	// byAddress contains the Machines that may be linked by an InternalIP, under each such address.
	byAddress framework.MachineIndex = "address"

	nodesByProviderID = "providerID"
	nodesByAddress    = "address"
	attachmentsByNode = "node"
)

// Joiner gives an instance what it needs to join the cluster, and takes it back.
type Joiner interface {
	Prepare(context.Context, *v1beta1.Machine, cloud.Traits) (join.Prepared, error)
	Extend(context.Context, *v1beta1.Machine) (time.Duration, error)
	Revoke(context.Context, *v1beta1.Machine) error
	Release(context.Context, *v1beta1.Machine) error
}

// Controller reconciles the Machines of the providers that its pool serves.
type Controller struct {
	env         *framework.Env
	connections *account.Manager
	joiner      Joiner
	guard       ControlPlaneGuard
	queues      *accountQueues
	states      stateCache

	evictor         *evictor
	doomed          doomedPods
	liveAttachments sharedRead[map[string][]string]
	liveHalt        sharedRead[*framework.Blocker]
	// storeVolumes maps the UIDs of the API server's pods to their volumes.
	storeVolumes *utilcache.Expiring

	machines    listers.MachineLister
	accounts    listers.CloudAccountLister
	sets        listers.MachineSetLister
	classes     listers.MachineClassLister
	fleet       listers.FleetConfigLister
	checks      listers.MachineHealthCheckLister
	autoscalers listers.ClusterAutoscalerLister
	namespaces  corelisters.NamespaceLister
	nodes       corelisters.NodeLister
	systemPods  corelisters.PodLister
	nodeCache   cache.SharedIndexInformer
	attachments cache.SharedIndexInformer
}

// New returns the controller. Without a guard, control-plane Machines are treated like workers.
func New(env *framework.Env, connections *account.Manager, joiner Joiner, guard ControlPlaneGuard) (framework.Controller, error) {
	informers := env.Informers.Machine().V1beta1()
	c := &Controller{
		env: env, connections: connections, joiner: joiner, guard: guard, evictor: newEvictor(env), storeVolumes: utilcache.NewExpiring(),
		machines:    informers.Machines().Lister(),
		accounts:    informers.CloudAccounts().Lister(),
		sets:        informers.MachineSets().Lister(),
		classes:     informers.MachineClasses().Lister(),
		fleet:       informers.FleetConfigs().Lister(),
		checks:      informers.MachineHealthChecks().Lister(),
		autoscalers: informers.ClusterAutoscalers().Lister(),
		namespaces:  env.KubeInformers.Core().V1().Namespaces().Lister(),
		nodes:       env.KubeInformers.Core().V1().Nodes().Lister(),
		systemPods:  env.SystemInformers.Core().V1().Pods().Lister(),
		nodeCache:   env.KubeInformers.Core().V1().Nodes().Informer(),
		attachments: env.KubeInformers.Storage().V1().VolumeAttachments().Informer(),
	}
	c.queues = newAccountQueues(c.machines, c.accounts, c.reconcile)
	c.watch()
	c.watchPrices()
	return c, errors.Join(
		env.IndexMachines(byProviderID, func(m *v1beta1.Machine) string { return connections.NormalizeProviderID(m.Spec.ProviderID) }),
		framework.Index(c.nodeCache, nodesByProviderID, func(node *corev1.Node) string { return connections.NormalizeProviderID(node.Spec.ProviderID) }),
		framework.Index(c.attachments, attachmentsByNode, func(attachment *storagev1.VolumeAttachment) string { return attachment.Spec.NodeName }),
		informers.Machines().Informer().AddIndexers(cache.Indexers{string(byAddress): func(m any) ([]string, error) {
			return internalIPs(m.(*v1beta1.Machine).Status.Addresses), nil
		}}),
		c.nodeCache.AddIndexers(cache.Indexers{nodesByAddress: func(node any) ([]string, error) {
			return internalIPs(node.(*corev1.Node).Status.Addresses), nil
		}}),
	)
}

// Run implements controller.Controller.
func (c *Controller) Run(ctx context.Context) {
	defer c.exportPhases()()
	c.queues.run(ctx)
}

func (c *Controller) reconcile(ctx context.Context, cached *v1beta1.Machine) (time.Duration, error) {
	if !c.connections.Serves(cached.Spec.Provider.Name()) {
		return 0, nil
	}
	p := c.newScope(cached)
	if p.state.finished {
		return 0, nil
	}
	err := p.run(ctx)
	return p.requeueAfter, errors.Join(p.save(ctx), err)
}

// run takes a Machine one step on. Each step changes p.machine's status, which is saved at the end.
func (sc *scope) run(ctx context.Context) error {
	m := sc.machine
	if original := sc.original(); original != nil {
		return sc.reconcileConflict(ctx, original)
	}
	sc.clear(v1beta1.ConditionConflict)

	if m.DeletionTimestamp != nil {
		return sc.reconcileDelete(ctx)
	}
	if m.Status.FailureReason == "" && m.Status.ProvisionedAt == nil {
		if err := sc.provision(ctx); err != nil {
			return err
		}
	}
	var err error
	if m.Status.FailureReason == "" && m.Status.ProvisionedAt != nil {
		sc.observe(ctx)
		sc.setPrice(ctx)
		err = errors.Join(sc.followNode(ctx), sc.reboot(ctx))
	}
	if m.Status.FailureReason != "" {
		sc.set(v1beta1.ConditionUsable, metav1.ConditionFalse, m.Status.FailureReason, m.Status.FailureMessage)
		return errors.Join(err, sc.revokeToken(ctx))
	}
	return errors.Join(err, sc.extendToken(ctx))
}
