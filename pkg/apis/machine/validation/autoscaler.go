package validation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateClusterAutoscaler checks a ClusterAutoscaler.
func ValidateClusterAutoscaler(autoscaler *v1beta1.ClusterAutoscaler) field.ErrorList {
	var c checker
	spec := &autoscaler.Spec
	c.check(autoscaler.Name == v1beta1.ClusterAutoscalerName, field.NewPath("metadata", "name"), autoscaler.Name, "must be "+v1beta1.ClusterAutoscalerName)
	c.add(oneOf(specPath.Child("engine"), spec.Engine, v1beta1.EngineBuiltIn, v1beta1.EngineExternal)...)
	c.resourceLimits(specPath.Child("resourceLimits"), &spec.ResourceLimits)
	c.delay(specPath.Child("scaleUp", "newPodScaleUpDelay"), spec.ScaleUp.NewPodScaleUpDelay)
	c.scaleDown(specPath.Child("scaleDown"), &spec.ScaleDown)
	if grace := spec.MaxPodGracePeriod; grace != nil {
		c.check(*grace > 0, specPath.Child("maxPodGracePeriod"), *grace, "must be greater than zero")
	}
	c.positiveDuration(specPath.Child("maxNodeProvisionTime"), spec.MaxNodeProvisionTime)
	c.add(oneOf(specPath.Child("enforceNodeGroupMinSize"), spec.EnforceNodeGroupMinSize, v1beta1.AutoscalerEnabled, v1beta1.AutoscalerDisabled)...)
	c.add(apivalidation.ValidateNonnegativeField(int64(spec.LogVerbosity), specPath.Child("logVerbosity"))...)

	seen := map[string]bool{}
	for i, expander := range spec.Expanders {
		path := specPath.Child("expanders").Index(i)
		c.required(path, string(expander))
		c.add(oneOf(path, expander, v1beta1.ExpanderLeastWaste, v1beta1.ExpanderPriority, v1beta1.ExpanderRandom)...)
		c.distinct(path, string(expander), seen)
	}
	c.labelKeys(specPath.Child("balancingIgnoredLabels"), spec.BalancingIgnoredLabels)
	c.labelKeys(specPath.Child("startupTaints"), spec.StartupTaints)
	return c.errs
}

func (c *checker) resourceLimits(path *field.Path, limits *v1beta1.ResourceLimits) {
	if total := limits.MaxNodesTotal; total != nil {
		c.check(*total > 0, path.Child("maxNodesTotal"), *total, "must be greater than zero; leave it out for no limit")
	}
	bounds := func(path *field.Path, bounds *v1beta1.ResourceRange) {
		if bounds != nil {
			c.add(apivalidation.ValidateNonnegativeField(int64(bounds.Min), path.Child("min"))...)
			c.check(bounds.Max >= bounds.Min, path.Child("max"), bounds.Max, "must be at least min")
		}
	}
	bounds(path.Child("cores"), limits.Cores)
	bounds(path.Child("memory"), limits.Memory)
	c.maxItems(path.Child("gpus"), len(limits.GPUs), maxNodeKeys)
	seen := map[string]bool{}
	for i := range limits.GPUs {
		gpu, path := &limits.GPUs[i], path.Child("gpus").Index(i)
		c.add(metavalidation.ValidateLabelName(gpu.Type, path.Child("type"))...)
		c.distinct(path.Child("type"), gpu.Type, seen)
		bounds(path, &gpu.ResourceRange)
	}
}

func (c *checker) scaleDown(path *field.Path, config *v1beta1.ScaleDownConfig) {
	c.delay(path.Child("delayAfterAdd"), config.DelayAfterAdd)
	c.delay(path.Child("delayAfterDelete"), config.DelayAfterDelete)
	c.delay(path.Child("delayAfterFailure"), config.DelayAfterFailure)
	c.delay(path.Child("unneededTime"), config.UnneededTime)
	if config.UtilizationThreshold != "" {
		c.fraction(path.Child("utilizationThreshold"), config.UtilizationThreshold)
	}
	c.add(oneOf(path.Child("consolidation"), config.Consolidation, v1beta1.AutoscalerEnabled, v1beta1.AutoscalerDisabled)...)
	c.add(oneOf(path.Child("cordonNodeBeforeTerminating"), config.CordonNodeBeforeTerminating, v1beta1.AutoscalerEnabled, v1beta1.AutoscalerDisabled)...)
}

func (c *checker) fraction(path *field.Path, text string) {
	value, err := strconv.ParseFloat(text, 64)
	c.check(err == nil && value >= 0 && value <= 1, path, text, `must be a number from 0 to 1, such as "0.5"`)
}

// delay checks an optional duration that may be zero.
func (c *checker) delay(path *field.Path, duration *v1beta1.Duration) {
	if duration != nil {
		c.check(duration.Duration >= 0, path, duration.String(), "may not be negative")
	}
}

func (c *checker) labelKeys(path *field.Path, keys []string) {
	c.maxItems(path, len(keys), maxNodeKeys)
	seen := map[string]bool{}
	for i, key := range keys {
		c.add(metavalidation.ValidateLabelName(key, path.Index(i))...)
		c.distinct(path.Index(i), key, seen)
	}
}

// ValidateMachineAutoscaler checks a MachineAutoscaler.
func ValidateMachineAutoscaler(autoscaler *v1beta1.MachineAutoscaler) field.ErrorList {
	var c checker
	spec, path := &autoscaler.Spec, specPath.Child("scaleTargetRef")
	c.add(oneOf(path.Child("apiVersion"), spec.ScaleTargetRef.APIVersion, v1beta1.SchemeGroupVersion.String())...)
	c.required(path.Child("kind"), spec.ScaleTargetRef.Kind)
	c.add(oneOf(path.Child("kind"), spec.ScaleTargetRef.Kind, "MachineSet", "MachineDeployment")...)
	c.required(path.Child("name"), spec.ScaleTargetRef.Name)
	c.objectName(path.Child("name"), spec.ScaleTargetRef.Name)

	c.between(specPath.Child("minReplicas"), spec.MinReplicas, 0, MaxReplicas)
	c.check(spec.MaxReplicas >= max(1, spec.MinReplicas) && spec.MaxReplicas <= MaxReplicas, specPath.Child("maxReplicas"), spec.MaxReplicas,
		fmt.Sprintf("must be at least 1 and at least minReplicas, and at most %d", MaxReplicas))
	c.labelSelector(specPath.Child("podNamespaces"), spec.PodNamespaces)

	path = specPath.Child("shape")
	c.amounts(path.Child("allocatable"), spec.Shape.Allocatable)
	c.maxItems(path.Child("labels"), len(spec.Shape.Labels), maxNodeKeys)
	c.add(metavalidation.ValidateLabels(spec.Shape.Labels, path.Child("labels"))...)
	c.nodeTaints(path.Child("taints"), spec.Shape.Taints, map[string]bool{})

	path = specPath.Child("spare")
	c.between(path.Child("machines"), spec.Spare.Machines, 0, MaxReplicas)
	c.amounts(path.Child("resources"), spec.Spare.Resources)
	c.forbid(spec.Spare.Machines > 0 && len(spec.Spare.Resources) > 0, path, "give either machines or resources")
	path = specPath.Child("scaleDown")
	c.delay(path.Child("delayAfterAdd"), spec.ScaleDown.DelayAfterAdd)
	c.delay(path.Child("delayAfterDelete"), spec.ScaleDown.DelayAfterDelete)
	c.delay(path.Child("unneededTime"), spec.ScaleDown.UnneededTime)
	c.schedules(specPath.Child("schedules"), spec)
	return c.errs
}

func (c *checker) amounts(path *field.Path, amounts corev1.ResourceList) {
	c.maxItems(path, len(amounts), maxNodeKeys)
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount, path := amounts[name], path.Key(string(name))
		c.add(metavalidation.ValidateLabelName(string(name), path)...)
		c.check(amount.Sign() >= 0 && amount.CmpInt64(maxAllocatable) <= 0, path, amount.String(), "must be between 0 and 256Ti")
	}
}

func (c *checker) schedules(path *field.Path, spec *v1beta1.MachineAutoscalerSpec) {
	if c.maxItems(path, len(spec.Schedules), maxWindows); len(spec.Schedules) > maxWindows {
		return
	}
	for i, schedule := range spec.Schedules {
		path, most := path.Index(i), ptr.Deref(schedule.MaxReplicas, spec.MaxReplicas)
		c.window(path, &schedule.MaintenanceWindow)
		if schedule.MaxReplicas != nil {
			c.between(path.Child("maxReplicas"), most, 0, MaxReplicas)
		}
		if least := schedule.MinReplicas; least != nil {
			c.between(path.Child("minReplicas"), *least, 0, MaxReplicas)
			c.check(*least <= most, path.Child("minReplicas"), *least, fmt.Sprintf("exceeds the pool's maximum of %d", most))
		} else if schedule.MaxReplicas == nil {
			c.add(field.Required(path, "give minReplicas, maxReplicas or both"))
		}
	}
}

// maxAllocatable keeps the sum over a pool's machines within 64 bits.
const maxAllocatable = 1 << 48
