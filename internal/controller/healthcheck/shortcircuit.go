package healthcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// probeEvery is how often the brake makes sure that Nodes can be read, and probeEngaged how often while it is on.
	probeEvery   = time.Minute
	probeActive  = 5 * time.Second
	probeTimeout = 20 * time.Second
	// fewestQuiet keeps a percentage from stopping repair in a small cluster or zone.
	fewestQuiet = 3
)

// shortCircuitState is where repairs are stopped, and since when they have not been.
type shortCircuitState struct {
	fleet *framework.Blocker
	zones map[string]*framework.Blocker
	// clearedAt starts at the controller's own start, before which it saw nothing.
	clearedAt     time.Time
	zonesReleased map[string]time.Time
}

func (s *shortCircuitState) clockStart(zone string) time.Time {
	if at := s.zonesReleased[zone]; at.After(s.clearedAt) {
		return at
	}
	return s.clearedAt
}

// shortCircuit stops repairs while the Nodes' silence is more likely the observer's fault, or the network's.
type shortCircuit struct {
	env *framework.Env
	// changed is called when the brake goes on or off anywhere.
	changed func()

	// testing serialises tests, so that an older result never replaces a newer one.
	testing sync.Mutex
	// byLeases is true if the last test read leases, and engaged the brake.
	byLeases bool

	mu    sync.Mutex
	state shortCircuitState
}

func (b *shortCircuit) current() shortCircuitState {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state.clearedAt.IsZero() {
		b.state.clearedAt = b.env.Clock.Now()
	}
	return b.state
}

// test updates the brake. Leases show that Nodes have gone quiet before their conditions do, one by
// one, but change too often to watch: they are read just before a repair.
func (b *shortCircuit) test(ctx context.Context, readLeases bool) shortCircuitState {
	b.testing.Lock()
	defer b.testing.Unlock()
	last, readLeases := b.current(), readLeases || b.byLeases
	next := shortCircuitState{clearedAt: last.clearedAt, zonesReleased: maps.Clone(last.zonesReleased)}

	var settings v1beta1.RemediationSettings
	if config, err := b.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		settings = config.Spec.Remediation
	}
	if stale, err := b.probe(ctx, readLeases); err != nil {
		next.fleet = &framework.Blocker{Reason: v1beta1.ReasonNodesUnreadable, Message: fmt.Sprintf("Nodes cannot be read, so nothing is repaired until they can: %v", err)}
	} else {
		next.fleet, next.zones = tooQuiet(b.countNodes(stale), settings.MaxQuietNodes)
	}
	b.byLeases = readLeases && (next.fleet != nil || len(next.zones) > 0)
	if next.fleet == nil && settings.Paused {
		next.fleet = &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: "All repairs are paused; unset spec.remediation.paused in the FleetConfig to go on"}
	}

	now := b.env.Clock.Now()
	if last.fleet != nil && next.fleet == nil {
		next.clearedAt, next.zonesReleased = now, nil
	}
	for zone := range last.zones {
		if next.zones[zone] == nil {
			if next.zonesReleased == nil {
				next.zonesReleased = map[string]time.Time{}
			}
			next.zonesReleased[zone] = now
		}
	}
	b.mu.Lock()
	b.state = next
	b.mu.Unlock()
	same := func(a, b *framework.Blocker) bool { return ptr.Equal(a, b) }
	if !same(last.fleet, next.fleet) || !maps.EqualFunc(last.zones, next.zones, same) {
		b.changed()
	}
	return next
}

// probe reads from the server, and returns the Nodes whose leases are more than half spent.
func (b *shortCircuit) probe(ctx context.Context, readLeases bool) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := b.env.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); err != nil || !readLeases {
		return nil, err
	}
	asked := b.env.Clock.Now()
	leases, err := b.env.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	stale := map[string]bool{}
	for _, lease := range leases.Items {
		if spec := lease.Spec; spec.RenewTime != nil && spec.LeaseDurationSeconds != nil {
			stale[lease.Name] = asked.Sub(spec.RenewTime.Time) > time.Duration(*spec.LeaseDurationSeconds)*time.Second/2
		}
	}
	return stale, nil
}

// tally counts Nodes.
type tally struct{ unreachable, all int }

// countNodes counts the Nodes of each zone, apart from those whose silence is explained.
func (b *shortCircuit) countNodes(staleLeases map[string]bool) map[string]tally {
	zones := map[string]tally{}
	nodes, _ := b.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything()) // a lister's List cannot fail
	for _, node := range nodes {
		count := zones[zoneOf(node)]
		if unreachable(node) || staleLeases[node.Name] {
			if slices.ContainsFunc(b.env.Machines(framework.ByNodeName, node.Name), leaving) {
				continue
			}
			count.unreachable++
		}
		count.all++
		zones[zoneOf(node)] = count
	}
	return zones
}

func leaving(m *v1beta1.Machine) bool {
	return (m.DeletionTimestamp != nil || m.Status.FailureReason != "") && m.Status.NodeRef != nil
}

func zoneOf(node *corev1.Node) string {
	if node == nil {
		return ""
	}
	return node.Labels[corev1.LabelTopologyZone]
}

func unreachable(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}

// tooQuiet returns why repairs stop everywhere, and why in single zones. A number limits only the whole cluster.
func tooQuiet(counts map[string]tally, limit *intstr.IntOrString) (fleet *framework.Blocker, zones map[string]*framework.Blocker) {
	share := *v1beta1.WithDefaults(&v1beta1.RemediationSettings{MaxQuietNodes: limit}).MaxQuietNodes
	judge := func(count tally, where string) *framework.Blocker {
		allowed := rollout.Scaled(&share, count.all, false, 0)
		if share.Type == intstr.String {
			allowed = max(allowed, fewestQuiet-1)
		}
		if count.unreachable <= allowed {
			return nil
		}
		return &framework.Blocker{Reason: v1beta1.ReasonTooManyQuietNodes, Message: fmt.Sprintf(
			"%d of %d Nodes%s have stopped reporting, which points to the network or the control plane; "+
				"repairs go on when at most %d are quiet, or FleetConfig's spec.remediation.maxQuietNodes is raised", count.unreachable, count.all, where, allowed)}
	}
	var total tally
	zones = map[string]*framework.Blocker{}
	for zone, count := range counts {
		total = tally{total.unreachable + count.unreachable, total.all + count.all}
		if blocker := judge(count, " in zone "+zone); blocker != nil && zone != "" && share.Type == intstr.String {
			zones[zone] = blocker
		}
	}
	return judge(total, ""), zones
}

// reconcile tests the brake, and shows it on the FleetConfig.
func (b *shortCircuit) reconcile(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
	state, requeueAfter := b.test(ctx, false), probeEvery
	condition := metav1.Condition{Type: v1beta1.ConditionRemediationStopped, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonNodesReporting}
	if state.fleet != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, state.fleet.Reason, state.fleet.Message
	}
	if state.fleet != nil || len(state.zones) > 0 {
		requeueAfter = probeActive
	}
	cached, err := b.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName)
	if err != nil {
		return requeueAfter, nil // its creation is an event
	}
	config := cached.DeepCopy()
	condition.ObservedGeneration = config.Generation
	if meta.SetStatusCondition(&config.Status.Conditions, condition) {
		_, err = patch.Status(ctx, b.env.Remuda.MachineV1beta1().FleetConfigs(), cached, config)
	}
	return requeueAfter, err
}
