package healthcheck

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestANodeThatSwingsBetweenUnhealthyStatesIsUnhealthyThroughout(t *testing.T) {
	check := fc.Make[v1beta1.MachineHealthCheck]("all", "spec: {unhealthyConditions: [{type: Ready, status: 'False', timeout: 4m}, {type: Ready, status: Unknown, timeout: 3m}]}")
	// Each state lasts a minute. A change to one in brackets brings no event.
	for states, want := range map[string]health{
		"False Unknown False":                      unhealthy,
		"False Unknown False Unknown":              due,
		"Unknown False Unknown":                    unhealthy,
		"False Unknown True False Unknown False":   unhealthy,
		"False Unknown False Unknown True":         healthy,
		"False Unknown False (Unknown)":            unhealthy,
		"False Unknown (True) (Unknown) False":     unhealthy,
		"True Unknown False Unknown False Unknown": due,
	} {
		var history swings
		p, now := &target{Machine: fc.Make[v1beta1.Machine]("one", "status: {nodeRef: {name: one}}")}, epoch
		for state := range strings.FieldsSeq(states) {
			node := fc.Make[corev1.Node]("one", "status: {conditions: [{type: Ready, status: %q, lastTransitionTime: %q}]}", strings.Trim(state, "()"), now.Format(time.RFC3339))
			if !strings.HasPrefix(state, "(") {
				history.follow(p.node, node, []*v1beta1.MachineHealthCheck{check})
			}
			p.node, p.swings, now = node, history.of(node), now.Add(time.Minute)
		}
		if got := diagnose(check, p, now); got.health != want {
			t.Errorf("%s: got %+v, want %v", states, got, want)
		}
		if history.follow(p.node, nil, nil); len(history.byNode) > 0 {
			t.Errorf("%s: a deleted Node is remembered", states)
		}
	}
}

func TestWhatIsNeverDueForStartingSlowly(t *testing.T) {
	const (
		provisioned = "provisionedAt: '2029-01-01T00:00:00Z'"
		linked      = provisioned + ", nodeRef: {name: one}"
	)
	check := fc.Make[v1beta1.MachineHealthCheck]("all", "")
	for name, test := range map[string]struct {
		status string
		ready  corev1.ConditionStatus
		want   health
	}{
		"a Host that waits for a person": {provisioned + ", conditions: [{type: Usable, status: 'False', reason: AwaitingJoinCommand}]", "", starting},
		"one that does not":              {provisioned + ", conditions: [{type: Usable, status: 'False', reason: WaitingForNode}]", "", due},
		"one that has just joined": {
			linked + ", conditions: [{type: Joined, status: 'True', lastTransitionTime: '2030-01-01T00:00:00Z'}, {type: Ready, status: 'False', reason: NodeStarting}]", corev1.ConditionFalse, starting,
		},
		"a Ready Node that is not usable": {linked + ", conditions: [{type: Usable, status: 'False', reason: NeverUsable}]", corev1.ConditionTrue, starting},
	} {
		p := &target{Machine: fc.Make[v1beta1.Machine]("one", "spec: {provider: {userProvisioned: {}}}, status: {%s}", test.status)}
		if test.ready != "" {
			p.node = &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: test.ready, LastTransitionTime: metav1.NewTime(epoch)}}}}
		}
		if got := diagnose(check, p, epoch.Add(time.Minute)); got.health != test.want {
			t.Errorf("%s: got %+v, want %v", name, got, test.want)
		}
	}
}
