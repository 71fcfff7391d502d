package disruption_test

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestAssess(t *testing.T) {
	const (
		ready    = "conditions: [{type: Ready, status: 'True'}]"
		proven   = "firstUsableAt: '2030-01-01T00:00:00Z', conditions: [{type: Ready, status: 'True'}, {type: Usable, status: 'True'}]"
		silent   = "conditions: [{type: Ready, status: Unknown, reason: NodeNotReady}]"
		agent    = "node: {startupTaints: [{key: agent, effect: NoSchedule}]}"
		gate     = "node: {readinessGates: [{conditionType: GPU}]}"
		balanced = "provider: {simulated: {loadBalancers: [web]}}"
	)
	tainted := func(key string) string { return "spec: {taints: [{key: " + key + ", effect: NoSchedule}]}" }
	has := func(kind, status string) string {
		return "status: {conditions: [{type: " + kind + ", status: '" + status + "'}]}"
	}
	check := fc.Make[v1beta1.MachineHealthCheck]("disks", "spec: {unhealthyConditions: [{type: Readonly, status: 'True', timeout: 1h}]}")
	for _, test := range []struct {
		name, spec, status, node string
		err                      error
		want                     string
	}{
		{"Ready", "", ready, "", nil, "True/NodeUsable"},
		{"with a taint that is meant to stay", agent, ready, tainted("dedicated"), nil, "True/NodeUsable"},
		{"a startup taint", agent, ready, tainted("agent"), nil, "False/StartupTaint"},
		{"a startup taint that is back", agent, proven, tainted("agent"), nil, "False/StartupTaint"},
		{"uninitialized", "", ready, tainted(v1beta1.UninitializedTaint), nil, "False/StartupTaint"},
		{"the autoscaler's prefix", "", ready, tainted(v1beta1.StartupTaintPrefix + "a"), nil, "False/StartupTaint"},
		{"the autoscaler's list", "", ready, tainted("listed"), nil, "False/StartupTaint"},
		{"cordoned from the start", "", ready, "spec: {unschedulable: true}", nil, "False/NodeCordoned"},
		{"cordoned later", "", proven, "spec: {unschedulable: true}", nil, "True/NodeUsable"},
		{"no network", "", proven, has("NetworkUnavailable", "True"), nil, "False/NetworkUnavailable"},
		{"a network", "", ready, has("NetworkUnavailable", "False"), nil, "True/NodeUsable"},
		{"a true gate", gate, ready, has("GPU", "True"), nil, "True/NodeUsable"},
		{"a false gate", gate, ready, has("GPU", "False"), nil, "False/ReadinessGate"},
		{"a missing gate", gate, proven, "", nil, "Unknown/ReadinessGate"},
		{"unhealthy", "", proven, has("Readonly", "True"), nil, "False/NodeUnhealthy"},
		{"not written", "", proven, "", errors.New("no"), "Unknown/NodeUpdateFailed"},
		{"not written, and unhealthy", "", proven, has("Readonly", "True"), errors.New("no"), "False/NodeUnhealthy"},
		{"unreachable", "", silent, "", nil, "Unknown/NodeNotReady"},
		{"unreachable and off", "", "instanceState: Stopped, " + silent, "", nil, "False/NodeNotReady"},
		{"not in its load balancer yet", balanced, ready, "", nil, "Unknown/Joining"},
		{"in use before it joined one", balanced, proven, "", nil, "True/NodeUsable"},
	} {
		m := fc.Make[v1beta1.Machine]("one", "spec: {%s}, status: {%s}", test.spec, test.status)
		found := disruption.Assess(m, disruption.Evidence{
			Node: fc.Make[corev1.Node]("one", "%s", test.node), NodeError: test.err, Checks: []*v1beta1.MachineHealthCheck{check}, StartupKeys: []string{"listed"},
		})
		if got := fc.Condition([]metav1.Condition{found}, v1beta1.ConditionUsable); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestAvailable(t *testing.T) {
	now := time.Date(2030, 1, 1, 1, 0, 0, 0, time.UTC)
	const (
		ready  = "{type: Ready, status: 'True', lastTransitionTime: '2030-01-01T00:00:00Z'}"
		usable = "{type: Usable, status: 'True', lastTransitionTime: '2030-01-01T00:59:00Z'}"
	)
	for _, test := range []struct {
		name, metadata, conditions string
		minReady                   time.Duration
		want                       bool
	}{
		{"new", "", "", 0, false},
		{"usable for long enough", "", ready + "," + usable, time.Minute, true},
		{"only Ready for long enough", "", ready + "," + usable, 2 * time.Minute, false},
		{"Unknown", "", ready + ", {type: Usable, status: Unknown}", 0, false},
		{"being deleted", "deletionTimestamp: '2030-01-01T00:00:00Z'", ready + "," + usable, 0, false},
		{"as v0.1.0 wrote it", "", ready, time.Hour, true},
		{"found not Ready by v0.1.0", "", "{type: Ready, status: 'False'}," + usable, 0, false},
	} {
		m := fc.Make[v1beta1.Machine]("one", "metadata: {%s}, status: {conditions: [%s]}", test.metadata, test.conditions)
		if got := disruption.Available(m, test.minReady, now); got != test.want {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}
