package healthcheck

import (
	"cmp"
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
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// probeEvery is how often the short-circuit makes sure that Nodes can be read, and probeWhileActive how often while
	// it is active.
	probeEvery   = time.Minute
	probeActive  = 5 * time.Second
	probeTimeout = 20 * time.Second
)

// shortCircuitState is where remediations are stopped, and since when they have not been.
type shortCircuitState struct {
	// fleet stops everyone, because Nodes cannot be read or for the pause.
	fleet   *framework.Blocker
	outages outages
	// clearedAt starts at the controller's own start, before which it saw nothing.
	clearedAt time.Time
	released  map[place]time.Time
}

// stopped returns why a namespace may remediate in no zone, or nil.
func (s *shortCircuitState) stopped(namespace string) *framework.Blocker {
	return cmp.Or(s.outages.at(place{namespace: namespace}), s.fleet)
}

func (s *shortCircuitState) clockStart(p place) time.Time {
	start := s.clearedAt
	for _, around := range p.within() {
		if at := s.released[around]; at.After(start) {
			start = at
		}
	}
	return start
}

// shortCircuit stops remediations while the Nodes' silence is more likely the observer's fault, or the network's.
type shortCircuit struct {
	env *framework.Env
	// changed is called when the short-circuit activates or clears anywhere.
	changed func()
	confine func(disruption.Confinement)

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
	next := shortCircuitState{clearedAt: last.clearedAt, released: maps.Clone(last.released)}

	var settings v1beta1.RemediationSettings
	if config, err := s.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName); err == nil {
		settings = config.Spec.Remediation
	}
	if stale, err := s.probe(ctx, readLeases); err != nil {
		next.fleet = &framework.Blocker{Reason: v1beta1.ReasonNodesUnreadable, Message: fmt.Sprintf("Nodes cannot be read, so nothing is remediated until they can: %v", err)}
	} else {
		next.outages = tooManyUnreachable(s.countNodes(stale), settings.MaxQuietNodes)
	}
	s.byLeases = readLeases && (next.fleet != nil || len(next.outages) > 0)
	if next.fleet == nil && settings.Paused {
		next.fleet = &framework.Blocker{Reason: v1beta1.ReasonPaused, Message: "All remediations are paused; unset spec.remediation.paused in the FleetConfig to continue"}
	}

	now := s.env.Clock.Now()
	if last.fleet != nil && next.fleet == nil && next.outages[place{}] == nil {
		next.clearedAt, next.released = now, nil
	}
	for p := range last.outages {
		if next.outages[p] == nil {
			if next.released == nil {
				next.released = map[place]time.Time{}
			}
			next.released[p] = now
		}
	}
	s.mu.Lock()
	s.state = next
	s.mu.Unlock()
	same := func(a, s *framework.Blocker) bool { return ptr.Equal(a, s) }
	if !same(last.fleet, next.fleet) || !maps.EqualFunc(last.outages, next.outages, same) {
		s.confine(next.outages.confinement())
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

// countNodes counts the Nodes of each zone and namespace, apart from those whose silence is explained.
func (s *shortCircuit) countNodes(staleLeases map[string]bool) map[place]tally {
	counts := map[place]tally{}
	explainsSilence := func(m *v1beta1.Machine) bool { return disruption.ExplainsSilence(m, s.env.Clock.Now()) }
	nodes, _ := s.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything()) // a lister's List cannot fail
	for _, node := range nodes {
		machines, count := s.env.Machines(framework.ByNodeName, node.Name), tally{all: 1}
		if unreachable(node) || staleLeases[node.Name] {
			if slices.ContainsFunc(machines, explainsSilence) {
				continue
			}
			count.unreachable++
		}
		p := place{zone: zoneOf(node)}
		if len(machines) == 1 {
			p.namespace = machines[0].Namespace
		}
		counts[p] = counts[p].plus(count)
	}
	return counts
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

// reconcile tests the short-circuit, and shows it on the FleetConfig.
func (s *shortCircuit) reconcile(ctx context.Context, _ cache.ObjectName) (time.Duration, error) {
	state, requeueAfter := s.test(ctx, false), probeEvery
	condition := metav1.Condition{Type: v1beta1.ConditionRemediationStopped, Status: metav1.ConditionFalse, Reason: v1beta1.ReasonNodesReporting}
	if shown := cmp.Or(state.outages.inCluster(), state.fleet); shown != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, shown.Reason, shown.Message
	}
	if state.fleet != nil || len(state.outages) > 0 {
		requeueAfter = probeActive
	}
	cached, err := s.env.Informers.Machine().V1beta1().FleetConfigs().Lister().Get(v1beta1.FleetConfigName)
	if err != nil {
		return requeueAfter, nil // its creation is an event
	}
	config := cached.DeepCopy()
	condition.ObservedGeneration = config.Generation
	config.Status.QuietZones = state.outages.zones()
	if meta.SetStatusCondition(&config.Status.Conditions, condition) || !slices.Equal(config.Status.QuietZones, cached.Status.QuietZones) {
		_, err = patch.Status(ctx, s.env.Remuda.MachineV1beta1().FleetConfigs(), cached, config)
	}
	return requeueAfter, err
}
