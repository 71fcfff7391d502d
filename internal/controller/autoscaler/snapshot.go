package autoscaler

import (
	"cmp"
	"slices"
	"strings"
	"time"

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
	"github.com/remuda-io/remuda/pkg/apis/machine/window"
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
	machines     map[*autoscale.Machine]*v1beta1.Machine
	staying      map[types.UID]bool
	requeueAfter time.Duration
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
	r.snapshot.Instances = make(map[string]autoscale.Instance, len(r.nodes))
	for _, m := range list[*v1beta1.Machine](a.env.Informers.Machine().V1beta1().Machines().Informer()) {
		if name := framework.NodeName(m); r.nodes[name] != nil && !isCopy(m) {
			r.snapshot.Instances[name] = autoscale.Instance{Capacity: m.Status.Capacity, MayBeDown: disruption.ExplainsSilence(m, r.snapshot.Now)}
		}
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
	p.Namespace, p.Quota = t.GetNamespace(), pool.FreeQuota(sc.env, t.GetNamespace())
	p.Wanted, p.Shares = pool.Wanted(t.GetAnnotations()), pool.Shares(t.Status.Sizes)
	var overrides v1beta1.ShapeOverrides
	var served *metav1.LabelSelector
	if c != nil {
		overrides, served = c.Spec.Shape, c.Spec.PodNamespaces
		p.Autoscaled, p.Min, p.Max, p.Priority = true, int(c.least), int(c.most), c.Spec.Priority
		p.Spare, p.Delays, p.Backoffs = c.Spec.Spare, c.Spec.ScaleDown, c.Status.Backoffs
		p.Consolidating = strings.FieldsFunc(t.GetAnnotations()[v1beta1.ConsolidatingAnnotation], func(r rune) bool { return r == ',' })
		p.Unsettled = sc.unsettled(t)
	}
	p.Shape, p.PodNamespaces = autoscale.WithOverrides(t.Status.Shape, overrides), podNamespaces(p.Namespace, served)
	if p.Shape != nil && p.Namespace == v1beta1.SystemNamespace {
		autoscale.TrustDevices(p.Shape, overrides)
	}

	spec, class := sc.targets.Building(t)
	sites := pool.SitesOf(sc.env, spec, class)
	if p.Blocker = sc.blocker(t); sites.Blocker != nil {
		p.Blocker = cmp.Or(p.Blocker, sites.Blocker.Message)
		if sites.Blocker.Reason == v1beta1.ReasonPaused && p.Autoscaled {
			p.Autoscaled, sc.frozen[p.UID] = false, sites.Blocker.Message
		}
	}
	offered, _ := resolve.Offered(spec, class)
	p.Closed = autoscale.Closed{Zones: without(offered.ZoneNames(), sites.Zones), Sizes: without(offered.SizeNames(), sites.Sizes), Fallbacks: without(offered.FallbackNames(), sites.Fallbacks)}
	for _, entry := range t.Status.Exhausted {
		if entry.Until.After(sc.snapshot.Now) {
			p.Exhausted = append(p.Exhausted, entry.Placement())
		}
	}

	for _, m := range sc.targets.Machines(t) {
		if described := sc.describeMachine(t, m); described != nil {
			p.Machines, sc.counted[m.UID] = append(p.Machines, described), p.Shape != nil
			sc.machines[described], sc.staying[m.UID] = m, !described.Leaving
		}
	}
	return p
}

func without(all, open []string) []string {
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(open, name) })
}

// briefSurge is how long a pool may wait for deleted Machines to make way, before it counts as unable to deliver.
const briefSurge = 2 * time.Minute

// blocker returns why a pool cannot get the Machines that it lacks, or "". A lack of capacity is the engine's to get round.
func (sc *scope) blocker(t *scale.Target) string {
	blocked := meta.FindStatusCondition(t.Status.Conditions, v1beta1.ConditionBlocked)
	switch {
	case blocked == nil || blocked.Status != metav1.ConditionTrue:
	case blocked.Reason == v1beta1.ReasonNoCapacity, blocked.Reason == v1beta1.ReasonQuota && len(t.Status.Sizes) > 0:
	case blocked.Reason == v1beta1.ReasonSurgeLimit && sc.before(blocked.LastTransitionTime.Add(briefSurge)):
	default:
		return blocked.Message
	}
	return ""
}

// unsettled says why no consolidation may begin in a pool, or returns "".
func (sc *scope) unsettled(t *scale.Target) string {
	if t.Status.Backoff != nil || t.Status.Failure != nil {
		return "its new Machines have been failing"
	}
	d, rolls := t.Object.(*v1beta1.MachineDeployment)
	if !rolls {
		return ""
	}
	open, until, _ := window.Open(d.Spec.Strategy.MaintenanceWindows, sc.snapshot.Now) // one that cannot be read is closed
	switch sc.before(until); {
	case d.Spec.Paused:
		return "it is paused"
	case !open:
		return "its maintenance windows are closed"
	case d.Status.ReplacingReplicas > 0 || (d.Status.OutdatedReplicas > 0 && d.Spec.Strategy.Type != v1beta1.DeploymentOnDelete):
		return "it is rolling out"
	}
	return ""
}

// before reports whether a time is still to come, and if so asks for another decision then.
func (sc *scope) before(moment time.Time) bool {
	wait := moment.Sub(sc.snapshot.Now)
	sc.requeueAfter = framework.MinRequeue(sc.requeueAfter, wait)
	return wait > 0
}

func podNamespaces(own string, given *metav1.LabelSelector) labels.Selector {
	switch selector, err := metav1.LabelSelectorAsSelector(given); {
	case err == nil && given != nil:
		return selector
	case err == nil && own == v1beta1.SystemNamespace:
		return labels.Everything()
	}
	return labels.SelectorFromValidatedSet(labels.Set{corev1.LabelMetadataName: own})
}

// describeMachine returns nil for a Machine that is of no account, because its pool is about to create another in
// its place.
func (sc *scope) describeMachine(t *scale.Target, m *v1beta1.Machine) *autoscale.Machine {
	described := &autoscale.Machine{
		Name: m.Name, Placement: m.Spec.Placement(), Created: m.CreationTimestamp.Time, StartupTaints: m.NodeSettings().StartupTaints,
		Leaving:  leaving(t, m) || m.Status.FailureReason != "" || meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionInterrupted),
		Unusable: disruption.Usable(m).Status != metav1.ConditionTrue, Untried: !disruption.WasUsable(m),
		Outlives: m.Spec.Deletion.Instance == v1beta1.InstanceRelease, LacksCapacity: pool.LacksCapacity(m),
		Cordoned: pool.Cordoned(sc.env, m),
		Warming:  !disruption.Available(m, time.Duration(t.Spec.MinReadySeconds)*time.Second, sc.snapshot.Now) && disruption.Usable(m).Status == metav1.ConditionTrue,
	}
	if joined := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionJoined); joined != nil && joined.Reason == v1beta1.ReasonNodeGone {
		described.NodeGone = joined.LastTransitionTime.Time
	}
	// The caches of Machines and Nodes learn of a join at different moments. Either way round, it is one machine.
	name := framework.NodeName(m)
	if sc.nodes[name] != nil || (m.Status.NodeRef != nil && !meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionJoined)) {
		described.NodeName = name
	}
	if isCopy(m) || m.Preserved() || (described.Leaving && described.NodeName == "") {
		return nil
	}

	instance := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
	if instance == nil || instance.Status == metav1.ConditionTrue || m.Status.ProvisionedAt != nil {
		return described
	}
	switch instance.Reason {
	case v1beta1.ReasonCreating, v1beta1.ReasonQueued, v1beta1.ReasonThrottled:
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
