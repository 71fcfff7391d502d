package registry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func fleetConfigKind() anyKind {
	type config = *v1beta1.FleetConfig
	return &kind[config]{
		resource: "fleetconfigs",
		columns: []column[config]{
			textColumn("Version", "Remuda's release.", func(c config) string { return c.Status.Version }),
			readyColumn(func(c config) []metav1.Condition { return c.Status.Conditions }),
			textColumn("Hold", "Whether creates and deletes are stopped by a hold.", func(c config) string {
				return string(conditionOf(c.Status.Conditions, v1beta1.ConditionHold).Status)
			}),
			textColumn("Installation", "The ID that tags every instance.", func(c config) string { return c.Status.InstallationID }).wide(),
		},
		validate: validation.ValidateFleetConfig,
	}
}
