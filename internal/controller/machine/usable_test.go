package machine

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func readyNode(name string) *corev1.Node {
	return fc.Make[corev1.Node](name, "status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: %q}]}", time.Now().UTC().Format(time.RFC3339))
}

// running creates a Machine with a Ready Node of the same name.
func (r *rig) running(name string, edits ...func(*v1beta1.Machine)) {
	r.T.Helper()
	r.create(name, edits...)
	r.Put(readyNode(name))
	r.Pass(5 * time.Second)
	r.wantCondition(name, v1beta1.ConditionUsable, v1beta1.ReasonNodeUsable, "")
}

func (r *rig) node(name string) *corev1.Node { return fc.Get[corev1.Node](r.Cluster, name) }

func (r *rig) editNode(name string, edit func(*corev1.Node)) {
	node := r.node(name)
	edit(node)
	r.Put(node)
	r.Pass(5 * time.Second)
}

func (r *rig) edit(name string, edit func(*v1beta1.Machine)) {
	m := r.get(name)
	edit(m)
	r.Put(m)
	r.Pass(5 * time.Second)
}

func (r *rig) statusWrites() int {
	return len(slices.DeleteFunc(r.Writes(), func(write string) bool { return !strings.Contains(write, "machines/status") }))
}

// rejectNodeWrites has a webhook reject them while the switch is on, in other words each time.
func (r *rig) rejectNodeWrites() (on *atomic.Bool, calls *atomic.Int32) {
	on, calls = &atomic.Bool{}, &atomic.Int32{}
	on.Store(true)
	react(&r.Kube.Fake, "patch", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		return on.Load(), nil, apierrors.NewForbidden(corev1.Resource("nodes"), "one", fmt.Errorf("reserved (request %d)", calls.Add(1)))
	})
	return on, calls
}

var agentTaint = corev1.Taint{Key: "example.com/agent", Effect: corev1.TaintEffectNoSchedule}

func awaitingAgent(m *v1beta1.Machine) { m.Spec.Node.StartupTaints = []corev1.Taint{agentTaint} }

func TestUsableSharesTheWritesOfReady(t *testing.T) {
	inRig(t, func(r *rig) {
		r.create("one")
		r.Writes()
		r.Put(fc.Make[corev1.Node]("one", "spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}"))
		r.Pass(5 * time.Second)
		r.editNode("one", func(node *corev1.Node) { node.Status = readyNode("one").Status })
		r.editNode("one", func(node *corev1.Node) { node.Spec.Taints = nil })
		if writes := r.statusWrites(); writes != 2 || !disruption.Available(r.get("one"), 0, time.Now()) {
			r.T.Errorf("after %d writes, want one for the link and one for Ready, the status is %+v", writes, r.get("one").Status)
		}
		r.WantIdle()
	})
}

func TestUsableFollowsHealthChecksAsTheyComeAndGo(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		r.editNode("one", func(node *corev1.Node) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: "ReadonlyFilesystem", Status: corev1.ConditionTrue})
		})
		const spec = "spec: {selector: {%s}, unhealthyConditions: [{type: ReadonlyFilesystem, status: 'True', timeout: 1h}]}"
		r.Put(fc.Make[v1beta1.MachineHealthCheck]("team/others", spec, "matchLabels: {a: b}"), fc.Make[v1beta1.MachineHealthCheck]("elsewhere/all", spec, ""))
		r.Settle()
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeUsable, "")
		check := fc.Make[v1beta1.MachineHealthCheck]("team/all", spec, "")
		r.Put(check)
		r.Settle()
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeUnhealthy, "ReadonlyFilesystem")
		r.Remove(check)
		r.Settle()
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeUsable, "")
	})
}

func TestAnUpgradeKeepsMachinesAvailableAndTrustsNoMarkOnTheNode(t *testing.T) {
	inRig(t, func(r *rig) {
		node := readyNode("one")
		node.Labels = map[string]string{v1beta1.NamespaceLabel: "team", "pool": "a", "untrusted": "true"}
		node.Annotations = map[string]string{v1beta1.MachineAnnotation: "team/one", v1beta1.ManagedAnnotation: `{"labels":["pool","untrusted"]}`}
		node.Spec = corev1.NodeSpec{Taints: []corev1.Taint{agentTaint}, ProviderID: r.Cloud.Plant(cloud.Identity{Installation: "ours", Key: "one"}).ProviderID}
		r.Put(node)
		since := node.Status.Conditions[0].LastTransitionTime
		r.Pass(time.Hour)
		r.create("one", awaitingAgent, func(m *v1beta1.Machine) {
			m.Spec.Node.Labels, m.Spec.ProviderID = map[string]string{"pool": "a"}, node.Spec.ProviderID
			m.Status = v1beta1.MachineStatus{
				CreateRequestedAt: &since, ProvisionedAt: &since, NodeRef: &v1beta1.NodeReference{Name: "one", UID: node.UID},
				Conditions: []metav1.Condition{{Type: v1beta1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1beta1.ReasonNodeReady, LastTransitionTime: since}},
			}
		})
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonReadyBeforeUpgrade, agentTaint.Key)
		if !disruption.Available(r.get("one"), time.Hour, time.Now()) {
			r.T.Errorf("it is not available: %+v", r.get("one").Status)
		}
		if events := r.Events(); len(events) != 1 || !strings.Contains(events[0], "names untrusted,") {
			r.T.Errorf("the events are %q", events)
		}
		if writes := r.Writes(); len(writes) != 1 || !strings.Contains(writes[0], "machines/status") {
			r.T.Errorf("the writes are %q", writes)
		}
		r.WantIdle()

		r.edit("one", func(m *v1beta1.Machine) { m.Spec.Node.Labels = nil })
		if node := r.node("one"); node.Labels["pool"] != "" || node.Labels["untrusted"] == "" || node.Annotations[v1beta1.ManagedAnnotation] != "" {
			r.T.Errorf("the Node has %v and %v", node.Labels, node.Annotations)
		}
	})
}

func TestAKubeletCannotHaveRemudaRemoveAnything(t *testing.T) {
	inRig(t, func(r *rig) {
		r.running("one")
		r.editNode("one", func(node *corev1.Node) {
			node.Spec.Taints, node.Labels["untrusted"], node.Annotations["note"] = []corev1.Taint{agentTaint}, "true", "kept"
			node.Annotations[v1beta1.ManagedAnnotation] = `{"labels":["untrusted"],"annotations":["note"],"taints":["example.com/agent:NoSchedule"]}`
		})
		r.edit("one", func(m *v1beta1.Machine) { m.Spec.Node.Labels = map[string]string{"new": "1"} })
		if node := r.node("one"); node.Labels["new"] == "" || len(node.Spec.Taints) != 1 || node.Labels["untrusted"] == "" || node.Annotations["note"] == "" {
			r.T.Errorf("the Node is %+v", node)
		}
	})
}

func TestARejectedWriteToTheNodeIsReportedAndFreezesNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		rejecting, calls := r.rejectNodeWrites()
		r.create("one")
		r.Put(readyNode("one"))
		r.Pass(10 * time.Second)
		r.wantCondition("one", v1beta1.ConditionJoined, v1beta1.ReasonLinked, "")
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeUpdateFailed, "reserved")
		if usable := disruption.Usable(r.get("one")); usable.Status != metav1.ConditionUnknown {
			r.T.Errorf("it is %+v", usable)
		}

		r.editNode("one", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionFalse })
		r.wantCondition("one", v1beta1.ConditionReady, v1beta1.ReasonNodeNotReady, "")
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeNotReady, "reserved")
		if r.Pass(5 * time.Minute); calls.Load() > 60 {
			r.T.Errorf("it tried %d times", calls.Load())
		}

		rejecting.Store(false)
		r.editNode("one", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionTrue })
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeUsable, "")
	})
}

func TestANodeThatIsNeverUsableIsAFailureAndStays(t *testing.T) {
	inRig(t, func(r *rig) {
		r.create("one", awaitingAgent)
		node := readyNode("one")
		node.Spec.Taints = []corev1.Taint{agentTaint}
		r.Put(node)
		r.Pass(defaultStartupTimeout - time.Minute)
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonStartupTaint, agentTaint.Key)
		r.joiner.expired.Store(true)
		r.Pass(2 * time.Minute)
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNeverUsable, agentTaint.Key)
		r.WantIdle()

		r.edit("one", func(m *v1beta1.Machine) { m.Spec.Node.StartupTimeout = &v1beta1.Duration{Duration: 24 * time.Hour} })
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonStartupTaint, "")
		r.editNode("one", func(node *corev1.Node) { node.Spec.Taints = nil })
		r.wantCondition("one", v1beta1.ConditionUsable, v1beta1.ReasonNodeUsable, "")
	})
}

func TestOnlyAMachineThatCanNeverJoinFails(t *testing.T) {
	for name, test := range map[string]struct {
		edit         func(*v1beta1.Machine)
		tokenIsValid bool
		foreignNode  bool
		want         string
	}{
		"its token has expired": {edit: func(*v1beta1.Machine) {}, want: v1beta1.ReasonNeverJoined},
		"its token is valid":    {edit: func(*v1beta1.Machine) {}, tokenIsValid: true, want: v1beta1.ReasonNeverUsable},
		"a Node has its name":   {edit: func(*v1beta1.Machine) {}, foreignNode: true, want: v1beta1.ReasonNeverUsable},
		"it is kept":            {edit: func(m *v1beta1.Machine) { m.Annotations = map[string]string{v1beta1.SkipRemediationAnnotation: ""} }, want: v1beta1.ReasonNeverUsable},
		"of the control plane":  {edit: func(m *v1beta1.Machine) { m.Spec.Role = v1beta1.RoleControlPlane }, want: v1beta1.ReasonNeverUsable},
	} {
		inRig(t, func(r *rig) {
			if test.foreignNode {
				r.Put(fc.Make[corev1.Node]("one", "spec: {providerID: 'fake://other'}"))
			}
			r.joiner.expired.Store(!test.tokenIsValid)
			r.create("one", test.edit)
			if r.Pass(defaultStartupTimeout - time.Minute); disruption.NeverUsable(r.get("one")) {
				r.T.Errorf("%s: it failed early", name)
			}
			r.Pass(3 * time.Hour)
			m := r.get("one")
			if got := disruption.Usable(m).Reason; got != test.want || (m.Status.FailureReason != "") != (test.want == v1beta1.ReasonNeverJoined) {
				r.T.Errorf("%s: the status is %+v", name, m.Status)
			}
		})
	}
}

func TestOnlyAHostThatWaitsForAPersonHasNoStartupTimeout(t *testing.T) {
	for ssh, want := range map[*v1beta1.HostSSH]string{nil: v1beta1.ReasonAwaitingJoinCommand, {}: v1beta1.ReasonNeverJoined} {
		inRig(t, func(r *rig) {
			host := fc.Make[v1beta1.Host]("host", "spec: {account: lab}, status: {claim: {key: one}}")
			host.Spec.SSH = ssh
			r.Put(host)
			r.connect("hosts", "userProvisioned")
			r.joiner.expired.Store(true)
			r.create("one", func(m *v1beta1.Machine) {
				m.Spec.Account, m.Spec.Provider = "hosts", v1beta1.ProviderSpec{UserProvisioned: &v1beta1.UserProvisionedSpec{}}
			})
			r.Pass(3 * time.Hour)
			r.wantCondition("one", v1beta1.ConditionUsable, want, "")
		})
	}
}
