package validation

import (
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/window"
)

const (
	maxWindows   = 32
	maxRevisions = 100
	maxSoak      = 720 * time.Hour
)

// ValidateMachineDeployment checks a MachineDeployment whose server-set fields are filled in.
func ValidateMachineDeployment(d *v1beta1.MachineDeployment) field.ErrorList {
	var c checker
	spec := &d.Spec
	// The name labels the deployment's sets.
	c.messages(field.NewPath("metadata", "name"), d.Name, content.IsLabelValue(d.Name))
	c.add(validatePoolSpec(&spec.PoolSpec, d.Namespace, specPath)...)
	_, hashed := spec.Template.Metadata.Labels[v1beta1.TemplateHashLabel]
	c.forbid(hashed, specPath.Child("template", "metadata", "labels").Key(v1beta1.TemplateHashLabel), "the deployment sets it for each revision")
	c.strategy(specPath.Child("strategy"), &spec.Strategy)

	if age := spec.MaxAge; age != nil {
		c.check(age.Duration >= time.Minute, specPath.Child("maxAge"), age.String(), "must be at least 1m")
	}
	if limit := spec.RevisionHistoryLimit; limit != nil {
		c.between(specPath.Child("revisionHistoryLimit"), *limit, 0, maxRevisions)
	}
	// The default stands beside any minReadySeconds, whether or not it is written out.
	if deadline := spec.ProgressDeadlineSeconds; deadline != nil && *deadline != v1beta1.DefaultProgressDeadlineSeconds {
		c.check(*deadline > spec.MinReadySeconds, specPath.Child("progressDeadlineSeconds"), *deadline, "must be greater than minReadySeconds")
	}
	return c.errs
}

// ValidateMachineDeploymentUpdate checks what may not change in a MachineDeployment.
func ValidateMachineDeploymentUpdate(d, old *v1beta1.MachineDeployment) field.ErrorList {
	return validatePoolSpecUpdate(&d.Spec.PoolSpec, &old.Spec.PoolSpec, specPath)
}

func (c *checker) strategy(path *field.Path, strategy *v1beta1.DeploymentStrategy) {
	c.add(oneOf(path.Child("type"), strategy.Type, v1beta1.DeploymentRollingUpdate, v1beta1.DeploymentOnDelete)...)
	if budgets, at := strategy.RollingUpdate, path.Child("rollingUpdate"); budgets != nil {
		c.forbid(strategy.Type == v1beta1.DeploymentOnDelete, at, "may not be given when type is OnDelete")
		surge := c.countOrPercent(at.Child("maxSurge"), budgets.MaxSurge)
		unavailable := c.countOrPercent(at.Child("maxUnavailable"), budgets.MaxUnavailable)
		c.check(budgets.MaxSurge == nil || surge != 0 || unavailable != 0, at.Child("maxUnavailable"), 0, "must be greater than zero when maxSurge is zero")
	}
	if canary, at := strategy.Canary, path.Child("canary"); canary != nil {
		c.forbid(strategy.Type == v1beta1.DeploymentOnDelete, at, "may not be given when type is OnDelete")
		if replicas := canary.Replicas; replicas != nil {
			c.check(*replicas > 0, at.Child("replicas"), *replicas, "must be at least 1")
		}
		if soak := canary.Soak; soak != nil {
			c.check(0 <= soak.Duration && soak.Duration <= maxSoak, at.Child("soak"), soak.String(), "must be between 0s and 720h")
		}
	}
	seen := map[string]bool{}
	for i, reason := range strategy.ReplaceOn {
		at := path.Child("replaceOn").Index(i)
		c.required(at, string(reason))
		c.add(oneOf(at, reason, v1beta1.DriftBootImage, v1beta1.DriftClass, v1beta1.DriftProfile, v1beta1.DriftJoin, v1beta1.DriftMaxAge, v1beta1.DriftAdopted)...)
		c.distinct(at, string(reason), seen)
	}
	c.maintenanceWindows(path.Child("maintenanceWindows"), strategy.MaintenanceWindows)
}

func (c *checker) maintenanceWindows(path *field.Path, windows []v1beta1.MaintenanceWindow) {
	if c.maxItems(path, len(windows), maxWindows); len(windows) > maxWindows {
		return
	}
	for i := range windows {
		c.window(path.Index(i), &windows[i])
	}
}

func (c *checker) window(path *field.Path, w *v1beta1.MaintenanceWindow) {
	if _, err := window.ParseSchedule(w.Schedule); err != nil {
		c.add(field.Invalid(path.Child("schedule"), w.Schedule, `must be five cron fields, such as "0 2 * * SAT": `+err.Error()))
	}
	if _, err := window.ParseTimeZone(w.TimeZone); err != nil {
		c.add(field.Invalid(path.Child("timeZone"), w.TimeZone, "must be an IANA name, such as Europe/Berlin"))
	}
	c.check(time.Minute <= w.Duration.Duration && w.Duration.Duration <= 366*24*time.Hour,
		path.Child("duration"), w.Duration.String(), "must be between a minute and a year")
}

// countOrPercent checks an optional number or percentage, and returns its figure, or -1 if it has none.
func (c *checker) countOrPercent(path *field.Path, value *intstr.IntOrString) int {
	switch {
	case value == nil:
		return 0
	case value.Type == intstr.Int:
		c.add(apivalidation.ValidateNonnegativeField(int64(value.IntVal), path)...)
		return int(value.IntVal)
	}
	percent, err := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%"))
	if err != nil || percent > 100 || len(utilvalidation.IsValidPercent(value.StrVal)) > 0 {
		c.add(field.Invalid(path, value.StrVal, "must be a number without quotes, or a percentage from 0% to 100%"))
		return -1
	}
	return percent
}
