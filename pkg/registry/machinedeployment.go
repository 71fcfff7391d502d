package registry

import (
	"slices"
	"time"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func machineDeploymentKind() anyKind {
	type deployment = *v1beta1.MachineDeployment
	pool := func(d deployment) (*v1beta1.PoolSpec, *v1beta1.PoolStatus) {
		return &d.Spec.PoolSpec, &d.Status.PoolStatus
	}
	return &kind[deployment]{
		resource:   "machinedeployments",
		namespaced: true,
		shortNames: []string{"rmd", "md"},
		columns: append(poolColumns(pool),
			numberColumn("Up-to-date", "Machines that are as the template describes them, and have not drifted.", func(d deployment) int32 { return d.Status.UpdatedReplicas }),
			textColumn("Rollout", "The reason of the Progressing condition.", func(d deployment) string {
				return conditionOf(d.Status.Conditions, v1beta1.ConditionProgressing).Reason
			}),
		),
		pool:           pool,
		poolLabel:      v1beta1.DeploymentLabel,
		validate:       validation.ValidateMachineDeployment,
		validateUpdate: validation.ValidateMachineDeploymentUpdate,
		warnings:       deploymentWarnings,
		warnOnUpdate:   warnOfRollout,
	}
}

func deploymentWarnings(d *v1beta1.MachineDeployment) []string {
	switch replaces := slices.Contains(d.Spec.Strategy.ReplaceOn, v1beta1.DriftMaxAge); {
	case d.Spec.MaxAge == nil && replaces:
		return []string{"spec.strategy.replaceOn: MaxAge has no effect without spec.maxAge"}
	case d.Spec.MaxAge != nil && !replaces:
		return []string{"spec.maxAge: old Machines only show as Drifted, because spec.strategy.replaceOn does not list MaxAge"}
	case d.Spec.MaxAge != nil && d.Spec.MaxAge.Duration < time.Hour:
		return []string{"spec.maxAge: with less than an hour, the pool may never stop replacing Machines"}
	default:
		return nil
	}
}
