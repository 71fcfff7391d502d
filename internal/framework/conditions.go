package framework

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeCondition returns a Node's condition of a type. One that the Node lacks has an empty status.
func NodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.NodeCondition{Type: conditionType}
}

// NodeReady reports whether a Node exists and is Ready.
func NodeReady(node *corev1.Node) bool {
	return node != nil && NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// StatusOf turns a truth into a condition's status.
func StatusOf(truth bool) metav1.ConditionStatus {
	if truth {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}
