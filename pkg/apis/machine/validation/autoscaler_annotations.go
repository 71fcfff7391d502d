package validation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/bounds"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// ValidateAutoscalerAnnotations checks the annotations of a set or deployment that the upstream
// cluster-autoscaler reads. One malformed bound would stop it from scaling any pool of any tenant.
func ValidateAutoscalerAnnotations(annotations map[string]string) field.ErrorList {
	var c checker
	path := field.NewPath("metadata", "annotations")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		value, path := annotations[key], path.Key(key)
		if name, found := strings.CutPrefix(key, v1beta1.CapacityAnnotationPrefix); found {
			c.capacityAnnotation(path, name, value)
		} else if name, found := strings.CutPrefix(key, v1beta1.AutoscalingOptionAnnotationPrefix); found {
			c.autoscalingOption(path, name, value)
		} else if key == v1beta1.MinSizeAnnotation || key == v1beta1.MaxSizeAnnotation {
			c.wholeNumber(path, value)
		}
	}
	// A missing bound reads as 0.
	low, lowErr := strconv.Atoi(cmp.Or(annotations[v1beta1.MinSizeAnnotation], "0"))
	high, highErr := strconv.Atoi(cmp.Or(annotations[v1beta1.MaxSizeAnnotation], "0"))
	c.check(lowErr != nil || highErr != nil || low <= high, path.Key(v1beta1.MinSizeAnnotation), annotations[v1beta1.MinSizeAnnotation],
		"may not be greater than "+v1beta1.MaxSizeAnnotation)
	return c.errs
}

func (c *checker) wholeNumber(path *field.Path, text string) {
	number, err := strconv.Atoi(text)
	c.check(err == nil && number >= 0 && number <= MaxReplicas, path, text, fmt.Sprintf("must be a whole number from 0 to %d", MaxReplicas))
}

func (c *checker) capacityAnnotation(path *field.Path, name, value string) {
	if value == "" {
		return
	}
	switch name {
	case "cpu", "memory", "ephemeral-disk":
		amount, err := bounds.ParseQuantity(value)
		c.check(err == nil && amount.Sign() >= 0, path, value, "must be a quantity, such as 4 or 16Gi")
	case "maxPods", "gpu-count":
		c.wholeNumber(path, value)
	case "gpu-type":
		c.add(metavalidation.ValidateLabelName(value, path)...)
	case "labels":
		_, err := labels.ConvertSelectorToLabelsMap(value)
		c.check(err == nil, path, value, "must be labels in the form key=value,key=value")
	case "taints":
		var taints []corev1.Taint
		for entry := range strings.SplitSeq(value, ",") {
			pair, effect, _ := strings.Cut(entry, ":")
			key, value, _ := strings.Cut(pair, "=")
			taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
		c.nodeTaints(path, taints, map[string]bool{})
	case "csi-driver":
		for entry := range strings.SplitSeq(value, ",") {
			driver, limit, _ := strings.Cut(strings.TrimSpace(entry), "=")
			volumes, err := strconv.Atoi(limit)
			c.check(driver != "" && err == nil && volumes >= 0, path, value, "must have the form driver=limit,driver=limit")
		}
	}
}

func (c *checker) autoscalingOption(path *field.Path, name, value string) {
	switch name {
	case "scaledownutilizationthreshold", "scaledowngpuutilizationthreshold":
		c.fraction(path, value)
	case "scaledownunneededtime", "scaledownunreadytime", "maxnodeprovisiontime", "maxnodestartuptime":
		duration, err := time.ParseDuration(value)
		c.check(err == nil && duration >= 0, path, value, "must be a duration, such as 10m")
	}
}
