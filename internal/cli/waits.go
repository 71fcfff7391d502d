package cli

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// wait is one reason why an object is not as it should be.
type wait struct {
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Since   metav1.Time `json:"since,omitzero"`
	// Advice is what the caller of why can do, where the message does not say.
	Advice string `json:"advice,omitempty"`

	// condition is the type of the one that reports it, if any does.
	condition string
}

var unseen = wait{Reason: v1beta1.ReasonNotSeen, Message: "the controller-manager has not acted on the latest spec"}

// waitConditions lists, the most telling first, the conditions that can report a wait, with the status that does not.
var waitConditions = []struct {
	condition string
	fine      metav1.ConditionStatus
}{
	{v1beta1.ConditionDeleting, metav1.ConditionFalse},
	{v1beta1.ConditionConflict, metav1.ConditionFalse},
	{v1beta1.ConditionOverdue, metav1.ConditionFalse},
	{v1beta1.ConditionDegraded, metav1.ConditionFalse},
	{v1beta1.ConditionUsingLastGood, metav1.ConditionFalse},
	{v1beta1.ConditionBlocked, metav1.ConditionFalse},
	{v1beta1.ConditionHPAMisconfigured, metav1.ConditionFalse},
	{v1beta1.ConditionDisruptionBlocked, metav1.ConditionFalse},
	{v1beta1.ConditionInterrupted, metav1.ConditionFalse},
	{v1beta1.ConditionInstanceReady, metav1.ConditionTrue},
	{v1beta1.ConditionJoined, metav1.ConditionTrue},
	{v1beta1.ConditionProgressing, ""},
	{v1beta1.ConditionReady, metav1.ConditionTrue},
	{v1beta1.ConditionLoadBalanced, metav1.ConditionTrue},
	{v1beta1.ConditionUsable, metav1.ConditionTrue},
	{v1beta1.ConditionDrifted, metav1.ConditionFalse},
}

func waitsOf(conditions []metav1.Condition) []wait {
	var waits []wait
	for _, kind := range waitConditions {
		c := meta.FindStatusCondition(conditions, kind.condition)
		if c == nil || c.Status == kind.fine || c.Message == "" || c.Reason == v1beta1.ReasonRolloutComplete {
			continue
		}
		if !slices.ContainsFunc(waits, func(w wait) bool { return w.Message == c.Message }) {
			waits = append(waits, wait{Reason: c.Reason, Message: c.Message, Since: c.LastTransitionTime, condition: c.Type})
		}
	}
	return waits
}

// machineWaits adds what a Machine's conditions do not say.
func machineWaits(m *v1beta1.Machine, waits []wait) []wait {
	if m.DeletionTimestamp != nil {
		if meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDeleting) != nil && slices.Contains(m.Finalizers, v1beta1.MachineFinalizer) {
			// The rest is the expected decay.
			deleting := waits[:min(1, len(waits))]
			return append(deleting, slices.DeleteFunc(waits[len(deleting):], func(w wait) bool { return w.Reason != v1beta1.ReasonDeadlinePassed })...)
		}
		return []wait{{Reason: v1beta1.ReasonFinalizers, Message: "waiting for the finalizers " + strings.Join(m.Finalizers, ", "), Since: *m.DeletionTimestamp}}
	}
	if boot := m.Status.Boot; boot != nil && m.Status.NodeRef == nil {
		report := wait{Reason: v1beta1.ReasonBooting, Message: "the boot script is at " + boot.Step, Since: boot.ReportedAt}
		if boot.Failed {
			report.Reason, report.Message = v1beta1.ReasonBootFailed, fmt.Sprintf("failed at %s: %s", boot.Step, strings.TrimSpace(boot.Output))
		}
		waits = append([]wait{report}, slices.DeleteFunc(waits, func(w wait) bool { return w.Reason == v1beta1.ReasonWaitingForNode })...)
	}
	if at := m.Status.ReplaceRequestedAt; at != nil {
		waits = append(waits, wait{Reason: v1beta1.ReasonReplaceRequested, Message: "it is deleted when its replacement is available", Since: *at})
	}
	if len(m.Status.Conditions) == 0 {
		waits = append(waits, unseen)
	}
	return waits
}
