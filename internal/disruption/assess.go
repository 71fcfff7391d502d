package disruption

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Evidence is what Assess reads beside a Machine.
type Evidence struct {
	// Node is the Machine's, or nil.
	Node *corev1.Node
	// NodeError is why Remuda could not write the Node.
	NodeError error
	// Checks are the health checks that select the Machine.
	Checks []*v1beta1.MachineHealthCheck
	// StartupKeys are the ClusterAutoscaler's startupTaints.
	StartupKeys []string
}

// Assess defines usable. It returns the status, reason and message of the Usable condition for a Machine whose Ready
// condition is up to date.
func Assess(m *v1beta1.Machine, e Evidence) metav1.Condition {
	ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionReady)
	var found metav1.Condition
	switch {
	case ready == nil || (e.Node == nil && ready.Status == metav1.ConditionTrue):
		found = finding(metav1.ConditionUnknown, v1beta1.ReasonWaitingForNode, "its Node has not been read yet")
	case ready.Status == metav1.ConditionUnknown && m.Status.InstanceState == v1beta1.InstanceStopped:
		found = finding(metav1.ConditionFalse, ready.Reason, "%s", ready.Message)
	case ready.Status != metav1.ConditionTrue:
		found = finding(ready.Status, ready.Reason, "%s", ready.Message)
	default:
		found = assessReadyNode(m, e)
	}
	switch {
	case e.NodeError == nil:
	case found.Status == metav1.ConditionTrue:
		found = finding(metav1.ConditionUnknown, v1beta1.ReasonNodeUpdateFailed, "%v", e.NodeError)
	default:
		found.Message += "; " + e.NodeError.Error()
	}
	return found
}

func assessReadyNode(m *v1beta1.Machine, e Evidence) metav1.Condition {
	node, wasUsable := e.Node, m.Status.FirstUsableAt != nil
	taint := autoscale.StartupTaint(node, m.NodeSettings().StartupTaints, e.StartupKeys)
	last := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionUsable)
	upgraded := wasUsable && (last == nil || last.Reason == v1beta1.ReasonReadyBeforeUpgrade)
	switch {
	case taint != nil && !upgraded:
		return finding(metav1.ConditionFalse, v1beta1.ReasonStartupTaint, "Node %s has the taint %s; check the agent that removes it", node.Name, taint.Key)
	case node.Spec.Unschedulable && !wasUsable:
		// A later cordon is someone's maintenance of a working machine.
		return finding(metav1.ConditionFalse, v1beta1.ReasonNodeCordoned, "Node %s is cordoned; uncordon it", node.Name)
	case conditionOf(node, corev1.NodeNetworkUnavailable).Status == corev1.ConditionTrue:
		return finding(metav1.ConditionFalse, v1beta1.ReasonNetworkUnavailable, "the network of Node %s is unavailable; kubectl describe node says why", node.Name)
	}
	for _, check := range e.Checks {
		if symptoms := Symptoms(&check.Spec, node); len(symptoms) > 0 {
			return finding(metav1.ConditionFalse, v1beta1.ReasonNodeUnhealthy, "the %s condition of Node %s is %s, which MachineHealthCheck %s counts as unhealthy",
				symptoms[0].Type, node.Name, symptoms[0].Status, check.Name)
		}
	}

	found := finding(metav1.ConditionTrue, v1beta1.ReasonNodeUsable, "")
	if taint != nil {
		found = finding(metav1.ConditionTrue, v1beta1.ReasonReadyBeforeUpgrade, "Node %s has the taint %s, with which a new Machine would not be usable", node.Name, taint.Key)
	}
	balanced := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionLoadBalanced)
	if !wasUsable && m.Spec.Role != v1beta1.RoleControlPlane && m.Spec.Provider.NamesLoadBalancers() && (balanced == nil || balanced.Status != metav1.ConditionTrue) {
		found = finding(metav1.ConditionUnknown, v1beta1.ReasonJoiningLoadBalancers, "the instance is not in its load balancers yet")
	}
	for _, gate := range m.Spec.Node.ReadinessGates {
		switch conditionOf(node, gate.ConditionType).Status {
		case corev1.ConditionTrue:
		case corev1.ConditionFalse:
			return finding(metav1.ConditionFalse, v1beta1.ReasonReadinessGate, "the %s condition of Node %s is False", gate.ConditionType, node.Name)
		default:
			// A gate that is added to a pool must not make its working machines expendable while the agent is on its way.
			found = finding(metav1.ConditionUnknown, v1beta1.ReasonReadinessGate, "the %s condition of Node %s is missing or Unknown; check the agent that sets it", gate.ConditionType, node.Name)
		}
	}
	return found
}

func finding(status metav1.ConditionStatus, reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: v1beta1.ConditionUsable, Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func conditionOf(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == conditionType }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}

// Symptom is one of a health check's unhealthyConditions that a Node has.
type Symptom struct {
	v1beta1.UnhealthyCondition
	Since time.Time
}

// Symptoms returns all that a health check finds wrong with a Node, however briefly.
func Symptoms(check *v1beta1.MachineHealthCheckSpec, node *corev1.Node) []Symptom {
	var symptoms []Symptom
	if len(check.UnhealthyConditions) == 0 {
		check = v1beta1.WithDefaults(check)
	}
	for _, rule := range check.UnhealthyConditions {
		if condition := conditionOf(node, rule.Type); condition.Status == rule.Status {
			symptoms = append(symptoms, Symptom{rule, condition.LastTransitionTime.Time})
		}
	}
	return symptoms
}
