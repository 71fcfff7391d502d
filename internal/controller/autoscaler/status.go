package autoscaler

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/price"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (a *autoscaler) report(ctx context.Context, config *v1beta1.ClusterAutoscaler, claims []*claim, outcome outcome) error {
	working := framework.Blocker{Reason: v1beta1.ReasonAutoscaling}
	if config != nil && config.Spec.Engine == v1beta1.EngineExternal {
		working = framework.Blocker{Reason: v1beta1.ReasonExternalEngine, Message: "Bounds and node templates are published for the upstream cluster-autoscaler, which you run yourself"}
	}
	api := a.env.Remuda.MachineV1beta1()
	var errs []error
	if config != nil {
		updated := config.DeepCopy()
		updated.Status.ObservedGeneration = config.Generation
		setReady(&updated.Status.Conditions, config.Generation, outcome.halted, working)
		if !equality.Semantic.DeepEqual(updated.Status, config.Status) {
			_, err := patch.Status(ctx, api.ClusterAutoscalers(), config, updated)
			errs = append(errs, err)
		}
	}
	for _, c := range claims {
		updated := c.DeepCopy()
		updated.Status = c.status(outcome, working)
		if c.idle == nil {
			if backoffs, known := a.engine.Backoffs(c.target.GetUID()); known {
				updated.Status.Backoffs = backoffs
			}
		}
		if !equality.Semantic.DeepEqual(updated.Status, c.Status) {
			_, err := patch.Status(ctx, api.MachineAutoscalers(c.Namespace), c.MachineAutoscaler, updated)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (c *claim) status(outcome outcome, working framework.Blocker) v1beta1.MachineAutoscalerStatus {
	status := *c.Status.DeepCopy()
	status.ObservedGeneration = c.Generation
	var conflict, blocked *framework.Blocker
	unready := c.idle
	switch {
	case c.conflict:
		conflict = c.idle
	case c.idle != nil:
	case outcome.halted != nil:
		unready = outcome.halted
	case outcome.blocked[c.target.GetUID()] != "":
		blocked = &framework.Blocker{Reason: v1beta1.ReasonCannotGrow, Message: "The pool gets no new machines: " + outcome.blocked[c.target.GetUID()]}
	}
	setReady(&status.Conditions, c.Generation, unready, working)
	var limited *framework.Blocker
	if c.idle != nil {
		status.Saving = ""
	} else if unready == nil {
		limited = c.limited(outcome)
		if saving, known := outcome.savings[c.target.GetUID()]; known {
			if status.Saving = price.Format(saving); saving == 0 {
				status.Saving = ""
			}
		}
	}
	setWhile(&status.Conditions, c.Generation, v1beta1.ConditionScalingLimited, limited)
	setWhile(&status.Conditions, c.Generation, v1beta1.ConditionConflict, conflict)
	setWhile(&status.Conditions, c.Generation, v1beta1.ConditionBlocked, blocked)
	return status
}

func (c *claim) limited(outcome outcome) *framework.Blocker {
	waiting, limited := outcome.atMaximum[c.target.GetUID()]
	switch {
	case !limited:
		return nil
	case waiting > 0:
		return framework.Blockerf(v1beta1.ReasonAtMaximum, "The pool is at its maximum of %d, and pods wait that it could run; raise maxReplicas", c.most)
	}
	return framework.Blockerf(v1beta1.ReasonAtMaximum, "The pool is at its maximum of %d", c.most)
}

func setReady(conditions *[]metav1.Condition, generation int64, blocker *framework.Blocker, otherwise framework.Blocker) {
	why := otherwise
	if blocker != nil {
		why = *blocker
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v1beta1.ConditionReady, Status: framework.StatusOf(blocker == nil), Reason: why.Reason, Message: why.Message, ObservedGeneration: generation,
	})
}

// setWhile keeps a condition true while there is a blocker, and absent otherwise.
func setWhile(conditions *[]metav1.Condition, generation int64, conditionType string, blocker *framework.Blocker) {
	if blocker == nil {
		meta.RemoveStatusCondition(conditions, conditionType)
		return
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: conditionType, Status: metav1.ConditionTrue, Reason: blocker.Reason, Message: blocker.Message, ObservedGeneration: generation,
	})
}
