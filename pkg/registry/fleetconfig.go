package registry

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func fleetConfigKind() anyKind {
	type config = *v1beta1.FleetConfig
	return &kind[config]{
		resource:   "fleetconfigs",
		shortNames: []string{"rfleet"},
		columns: []column[config]{
			textColumn("Version", "Remuda's release.", func(c config) string { return c.Status.Version }),
			readyColumn(func(c config) []metav1.Condition { return c.Status.Conditions }),
			textColumn("Hold", "Whether creates and deletes are stopped by a hold.", func(c config) string {
				return string(conditionOf(c.Status.Conditions, v1beta1.ConditionHold).Status)
			}),
			textColumn("Installation", "The ID that tags every instance.", func(c config) string { return c.Status.InstallationID }).wide(),
		},
		validate:     validation.ValidateFleetConfig,
		warnOnUpdate: warnOfJoinDrift,
		// Remuda would create it again at once, with the defaults.
		validateDelete: func(c config) error {
			settings := meaning.Differences("spec", v1beta1.FleetConfigSpec{}, c.Spec)
			if len(settings) == 0 {
				return nil
			}
			return apierrors.NewForbidden(v1beta1.Resource("fleetconfigs"), c.Name, fmt.Errorf(
				`deleting it would reset %s for the whole fleet; to do that, run: kubectl patch rfleet %s --type=merge -p '{"spec":null}'`, strings.Join(settings, ", "), c.Name))
		},
	}
}
