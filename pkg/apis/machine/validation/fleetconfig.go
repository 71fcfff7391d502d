package validation

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateFleetConfig checks a FleetConfig.
func ValidateFleetConfig(config *v1beta1.FleetConfig) field.ErrorList {
	var c checker
	c.check(config.Name == v1beta1.FleetConfigName, field.NewPath("metadata", "name"), config.Name, "must be "+v1beta1.FleetConfigName)
	c.add(validateJoin(&config.Spec.Join, specPath.Child("join"))...)
	c.countOrPercent(specPath.Child("disruption", "maxConcurrent"), config.Spec.Disruption.MaxConcurrent)
	c.delay(specPath.Child("disruption", "doNotDisruptTimeout"), config.Spec.Disruption.DoNotDisruptTimeout)
	c.countOrPercent(specPath.Child("remediation", "maxQuietNodes"), config.Spec.Remediation.MaxQuietNodes)
	keys := specPath.Child("tenancy", "allowedNodeKeys")
	c.stringSet(keys, config.Spec.Tenancy.AllowedNodeKeys)
	for i, key := range config.Spec.Tenancy.AllowedNodeKeys {
		c.check(!strings.Contains(strings.TrimSuffix(key, "*"), "*"), keys.Index(i), key, "may have a * only at its end")
	}
	return c.errs
}
