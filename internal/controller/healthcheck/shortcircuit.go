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

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// probeEvery is how often the short-circuit makes sure that Nodes can be read, and probeWhileActive how often while
	// it is active.
	probeEvery   = time.Minute
	probeActive  = 5 * time.Second
	probeTimeout = 20 * time.Second
	// minUnreachable keeps a percentage from stopping remediation in a small cluster or zone.
	minUnreachable = 3
)

// shortCircuitState is where remediations are stopped, and since when they have not been.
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

// shortCircuit stops remediations while the Nodes' silence is more likely the observer's fault, or the network's.
type shortCircuit struct {
	env *framework.Env
	// changed is called when the short-circuit activates or clears anywhere.
	changed func()

	// testing serialises tests, so that an older result never replaces a newer one.
	testing sync.Mutex
	// byLeases is true if the last test read leases, and activated the short-circuit.
	byLeases bool

	mu    sync.Mutex
	state shortCircuitState
}

func (s *shortCircuit) current() shortCircuitState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.clearedAt.IsZero() {
		s.state.clearedAt = s.env.Clock.Now()
	}
	return s.state
}

// test updates the short-circuit. Leases show that Nodes are unreachable before their conditions do, one by
// one, but change too often to watch: they are read just before a remediation.
func (s *shortCircuit) test(ctx context.Context, readLeases bool) shortCircuitState {
	s.testing.Lock()
	defer s.testing.Unlock()
	last, readLeases := s.current(), readLeases || s.byLeases
	next := shortCircuitState{clearedAt: last.clearedAt, zonesReleased: maps.Clone(last.zonesReleased)}

	var settings v1beta1.RemediationSettings
	if config, err := s.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		settings = config.Spec.Remediation
	}
	if stale, err := s.probe(ctx, readLeases); err != nil {
		next.fleet = &framework.Blocker{Reason: v1beta1.ReasonNodesUnreadable, Message: fmt.Sprintf("Nodes cannot be read, so nothing is remediated until they can: %v", err)}
	} else {
		next.fleet, next.zones = tooManyUnreachable(s.countNodes(stale), settings.MaxQuietNodes)
	}
	s.byLeases = readLeases && (next.fleet != nil || len(next.zones) > 0)
	if next.fleet == nil && settings.Paused {
		next.fleet = &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: "All remediations are paused; unset spec.remediation.paused in the FleetConfig to continue"}
	}

	now := s.env.Clock.Now()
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
	s.mu.Lock()
	s.state = next
	s.mu.Unlock()
	same := func(a, s *framework.Blocker) bool { return ptr.Equal(a, s) }
	if !same(last.fleet, next.fleet) || !maps.EqualFunc(last.zones, next.zones, same) {
		s.changed()
	}
	return next
}

// probe reads from the server, and returns the Nodes whose leases are more than half spent.
func (s *shortCircuit) probe(ctx context.Context, readLeases bool) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := s.env.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); err != nil || !readLeases {
		return nil, err
	}
	asked := s.env.Clock.Now()
	leases, err := s.env.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{})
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
func (s *shortCircuit) countNodes(staleLeases map[string]bool) map[string]tally {
	zones := map[string]tally{}
	explainsSilence := func(m *v1beta1.Machine) bool { return disruption.ExplainsSilence(m, s.env.Clock.Now()) }
	nodes, _ := s.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything()) // a lister's List cannot fail
	for _, node := range nodes {
		count := zones[zoneOf(node)]
		if unreachable(node) || staleLeases[node.Name] {
			if slices.ContainsFunc(s.env.Machines(framework.ByNodeName, node.Name), explainsSilence) {
				continue
			}
			count.unreachable++
		}
		count.all++
		zones[zoneOf(node)] = count
	}
	return zones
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

// tooManyUnreachable returns why remediations stop everywhere, and why in single zones. A number limits only the
// whole cluster.
func tooManyUnreachable(counts map[string]tally, limit *intstr.IntOrString) (fleet *framework.Blocker, zones map[string]*framework.Blocker) {
	share := *v1beta1.WithDefaults(&v1beta1.RemediationSettings{MaxQuietNodes: limit}).MaxQuietNodes
	judge := func(count tally, where string) *framework.Blocker {
		allowed := rollout.Scaled(&share, count.all, false, 0)
		if share.Type == intstr.String {
			allowed = max(allowed, minUnreachable-1)
		}
		if count.unreachable <= allowed {
			return nil
		}
		return &framework.Blocker{Reason: v1beta1.ReasonTooManyQuietNodes, Message: fmt.Sprintf(
			"%d of %d Nodes%s have stopped reporting, which points to the network or the control plane; "+
				"remediations continue when at most %d are unreachable, or FleetConfig's spec.remediation.maxQuietNodes is raised", count.unreachable, count.all, where, allowed)}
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

// reconcile tests the short-circuit, and shows it on the FleetConfig.
func (s *shortCircuit) reconcile(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
	state, requeueAfter := s.test(ctx, false), probeEvery
	condition := metav1.Condition{Type: v1beta1.ConditionRemediationStopped, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonNodesReporting}
	if state.fleet != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, state.fleet.Reason, state.fleet.Message
	}
	if state.fleet != nil || len(state.zones) > 0 {
		requeueAfter = probeActive
	}
	cached, err := s.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName)
	if err != nil {
		return requeueAfter, nil // its creation is an event
	}
	config := cached.DeepCopy()
	condition.ObservedGeneration = config.Generation
	config.Status.QuietZones = slices.Sorted(maps.Keys(state.zones))
	if meta.SetStatusCondition(&config.Status.Conditions, condition) || !slices.Equal(config.Status.QuietZones, cached.Status.QuietZones) {
		_, err = patch.Status(ctx, s.env.Remuda.MachineV1beta1().FleetConfigs(), cached, config)
	}
	return requeueAfter, err
}
