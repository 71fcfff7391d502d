package autoscaler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// scope is one decision, from its snapshot to its last write.
type scope struct {
	*autoscaler
	config   *v1beta1.ClusterAutoscaler
	snapshot autoscale.Snapshot
	// objects are the pools as the snapshot saw them, or as this reconcile has since written them.
	objects map[types.UID]*scale.Target
	// frozen says why each autoscaled pool that may not change at all may not.
	frozen map[types.UID]string
	nodes  map[string]*corev1.Node
	// counted contains the Machines that the pools account for.
	counted map[types.UID]bool
	// machines are the objects behind the engine's Machines, and staying those that it does not know to be leaving.
	machines map[*autoscale.Machine]*v1beta1.Machine
	staying  map[types.UID]bool
}

func (a *autoscaler) newScope(config *v1beta1.ClusterAutoscaler, pools []*scale.Target, claims []*claim) *scope {
	nodes := a.env.KubeInformers.Core().V1().Nodes().Informer()
	r := &scope{
		autoscaler: a, config: config, snapshot: autoscale.Snapshot{Now: a.env.Clock.Now(), Policy: autoscale.PolicyOf(&config.Spec)},
		objects: map[types.UID]*scale.Target{}, frozen: map[types.UID]string{}, nodes: byName[*corev1.Node](nodes), counted: map[types.UID]bool{},
		machines: map[*autoscale.Machine]*v1beta1.Machine{}, staying: map[types.UID]bool{},
	}
	for _, node := range r.nodes {
		r.snapshot.Nodes = append(r.snapshot.Nodes, node)
	}
	a.workloads.fill(&r.snapshot)

	claimed := effective(claims)
	for _, t := range pools {
		r.objects[t.GetUID()] = t
		r.snapshot.Pools = append(r.snapshot.Pools, r.describe(t, claimed[t.GetUID()]))
	}
	for _, m := range list[*v1beta1.Machine](a.env.Informers.Machine().V1beta1().Machines().Informer()) {
		if !r.counted[m.UID] && r.nodes[framework.NodeName(m)] == nil && m.Status.FailureReason == "" && m.DeletionTimestamp == nil && !isCopy(m) {
			r.snapshot.Unpooled = append(r.snapshot.Unpooled, m.Status.Capacity)
		}
	}
	return r
}

func isCopy(m *v1beta1.Machine) bool {
	return meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict)
}

// describe puts a pool in the engine's terms. The claim is nil unless it is autoscaled.
func (sc *scope) describe(t *scale.Target, c *claim) *autoscale.Pool {
	p := &autoscale.Pool{UID: t.GetUID(), Name: t.String(), Replicas: int(ptr.Deref(t.Spec.Replicas, 0))}
	if t.GetDeletionTimestamp() != nil {
		p.Replicas = 0
	}
	p.WantedZones = pool.WantedZones(t.GetAnnotations())
	var overrides v1beta1.ShapeOverrides
	if c != nil {
		overrides = c.Spec.Shape
		p.Autoscaled, p.Min, p.Max, p.Priority = true, int(c.Spec.MinReplicas), int(c.Spec.MaxReplicas), c.Spec.Priority
		p.PodNamespaces = podNamespaces(c.MachineAutoscaler)
	}
	p.Shape = autoscale.WithOverrides(t.Status.Shape, overrides)

	accountName, fallbacks := t.Spec.Template.Spec.Account, t.Spec.Fallbacks
	if spec, class := sc.targets.Building(t); class != nil {
		accountName = class.Spec.Account
		_, fallbacks = resolve.Offered(spec, &class.Spec)
	}
	if blocked := meta.FindStatusCondition(t.Status.Conditions, v1beta1.ConditionBlocked); blocked != nil && blocked.Status == metav1.ConditionTrue {
		p.Blocker = blocked.Message
	}
	if accountBlocker := pool.AccountBlocker(sc.env, accountName); accountBlocker != nil {
		p.Blocker = cmp.Or(p.Blocker, accountBlocker.Message)
		if accountBlocker.Reason == v1beta1.ReasonPaused && p.Autoscaled {
			p.Autoscaled, sc.frozen[p.UID] = false, accountBlocker.Message
		}
	}
	p.ClosedZones = sc.closedZones(t, p.Shape, accountName, len(fallbacks))

	for _, m := range sc.targets.Machines(t) {
		if described := sc.describeMachine(t, p, m); described != nil {
			p.Machines, sc.counted[m.UID] = append(p.Machines, described), p.Shape != nil
			sc.machines[described], sc.staying[m.UID] = m, !described.Leaving
		}
	}
	return p
}

func podNamespaces(bounds *v1beta1.MachineAutoscaler) labels.Selector {
	switch selector, err := metav1.LabelSelectorAsSelector(bounds.Spec.PodNamespaces); {
	case err == nil && bounds.Spec.PodNamespaces != nil:
		return selector
	case err == nil && bounds.Namespace == v1beta1.SystemNamespace:
		return labels.Everything()
	}
	return labels.SelectorFromValidatedSet(labels.Set{corev1.LabelMetadataName: bounds.Namespace})
}

// closedZones are those that are cordoned, or have capacity for neither the template nor a fallback.
func (sc *scope) closedZones(t *scale.Target, shape *v1beta1.NodeShape, accountName string, fallbacks int) []string {
	if shape == nil {
		return nil
	}
	account, _ := sc.accounts.Get(accountName) // "not found" is nil
	var closed []string
	for _, zone := range shape.Zones {
		exhausted := 0
		for _, entry := range t.Status.Exhausted {
			if entry.Zone == zone.Name && entry.Until.After(sc.snapshot.Now) {
				exhausted++
			}
		}
		if exhausted > fallbacks || (account != nil && slices.Contains(account.Spec.CordonedZones, zone.Name)) {
			closed = append(closed, zone.Name)
		}
	}
	return closed
}

// describeMachine returns nil for a Machine that is of no account, because its pool is about to create another in
// its place.
func (sc *scope) describeMachine(t *scale.Target, p *autoscale.Pool, m *v1beta1.Machine) *autoscale.Machine {
	described := &autoscale.Machine{
		Name: m.Name, Zone: m.Spec.Zone, Created: m.CreationTimestamp.Time, StartupTaints: m.NodeSettings().StartupTaints,
		Leaving:  leaving(t, m) || m.Status.FailureReason != "" || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionInterrupted),
		Unusable: disruption.Usable(m).Status != metav1.ConditionTrue, Untried: !disruption.WasUsable(m),
		Outlives: m.Spec.Deletion.Instance == v1beta1.InstanceRelease,
	}
	// The caches of Machines and Nodes learn of a join at different moments. Either way round, it is one machine.
	name := framework.NodeName(m)
	if sc.nodes[name] != nil || (m.Status.NodeRef != nil && !meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionJoined)) {
		described.NodeName = name
	}
	if isCopy(m) || (described.Leaving && described.NodeName == "") {
		return nil
	}

	instance := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
	if instance == nil || instance.Status == metav1.ConditionTrue || m.Status.ProvisionedAt != nil {
		return described
	}
	switch instance.Reason {
	case v1beta1.ReasonCreating, v1beta1.ReasonQueued, v1beta1.ReasonThrottled:
	case v1beta1.ReasonNoCapacity:
		if elsewhere := len(t.Spec.Fallbacks) > 0 || (p.Shape != nil && len(p.Shape.Zones) > 1); elsewhere && p.Blocker == "" {
			sc.counted[m.UID] = true
			return nil
		}
		fallthrough
	default:
		described.Blocker = "Machine " + m.Name + ": " + instance.Message
	}
	return described
}

// leaving reports whether a Machine's removal has been asked for. Its pool may be nil.
func leaving(t *scale.Target, m *v1beta1.Machine) bool {
	return m.DeletionTimestamp != nil ||
		(t != nil && slices.ContainsFunc(t.Status.PendingRemovals, func(removal v1beta1.PendingRemoval) bool { return removal.UID == m.UID }))
}
