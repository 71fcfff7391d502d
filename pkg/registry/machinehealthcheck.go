package registry

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func machineHealthCheckKind() anyKind {
	type check = *v1beta1.MachineHealthCheck
	return &kind[check]{
		resource:   "machinehealthchecks",
		namespaced: true,
		shortNames: []string{"rmhc", "mhc"},
		columns: []column[check]{
			numberColumn("Machines", "The selected Machines.", func(c check) int32 { return c.Status.ExpectedMachines }),
			numberColumn("Healthy", "Those with a healthy Node.", func(c check) int32 { return c.Status.CurrentHealthy }),
			numberColumn("Repairing", "Remediations under way.", func(c check) int32 { return int32(len(c.Status.Remediations)) }),
			textColumn("Status", "The reason of the RemediationAllowed condition.", func(c check) string {
				return conditionOf(c.Status.Conditions, v1beta1.ConditionRemediationAllowed).Reason
			}),
			textColumn("Selector", "What the check selects.", func(c check) string { return metav1.FormatLabelSelector(c.Spec.Selector) }).wide(),
		},
		privileges: func(c check) []Privilege {
			if c.Spec.RemediationTemplate == nil {
				return nil
			}
			return []Privilege{{Path: "spec.remediationTemplate", Value: fmt.Sprintf("%q", *c.Spec.RemediationTemplate)}}
		},
		validate:    validation.ValidateMachineHealthCheck,
		warnOnWrite: forecastRemediations,
	}
}
