package autoscaler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/pool/scale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// capacityKeys are the annotations, after CapacityAnnotationPrefix, that are derived from a node template.
var capacityKeys = []string{"cpu", "memory", "ephemeral-disk", "maxPods", "gpu-count", "gpu-type", "labels", "taints"}

// annotate keeps the pools' annotations in step: the upstream autoscaler's, and those of the built-in engine
// that are over.
func (a *autoscaler) annotate(ctx context.Context, config *v1beta1.ClusterAutoscaler, pools []*scale.Target, claims []*claim) error {
	claimed := effective(claims)
	var errs []error
	for _, t := range pools {
		if _, justWritten := a.written[t.GetUID()]; justWritten || t.GetDeletionTimestamp() != nil {
			continue
		}
		wanted := maps.Clone(t.GetAnnotations())
		c := claimed[t.GetUID()]
		external := c != nil && config.Spec.Engine == v1beta1.EngineExternal
		if c == nil || external {
			delete(wanted, v1beta1.ConsolidatingAnnotation)
		}
		if c == nil || external || zonesDelivered(t) {
			delete(wanted, v1beta1.WantedZonesAnnotation)
		}
		if external || wanted[v1beta1.PublishedAnnotation] != "" {
			maps.DeleteFunc(wanted, func(key, _ string) bool { return isPublished(key) })
		}
		if external {
			wanted = labels.Merge(wanted, upstreamAnnotations(c, t.Status.Shape))
			errs = append(errs, a.showRollouts(ctx, t))
		}
		if !maps.Equal(wanted, t.GetAnnotations()) {
			annotated := t.Copy()
			annotated.SetAnnotations(wanted)
			_, err := a.targets.Update(ctx, t, annotated)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// zonesDelivered reports whether a pool has all its machines. Later ones are then placed by balance alone.
func zonesDelivered(t *scale.Target) bool {
	return t.Status.ObservedGeneration == t.GetGeneration() && t.Status.ReadyReplicas >= ptr.Deref(t.Spec.Replicas, 0)
}

func isPublished(key string) bool {
	name, aboutCapacity := strings.CutPrefix(key, v1beta1.CapacityAnnotationPrefix)
	return (aboutCapacity && slices.Contains(capacityKeys, name)) ||
		key == v1beta1.PublishedAnnotation || key == v1beta1.MinSizeAnnotation || key == v1beta1.MaxSizeAnnotation
}

// upstreamAnnotations gives allocatable amounts as the capacity, since the upstream autoscaler takes the two to be equal.
func upstreamAnnotations(bounds *claim, shape *v1beta1.NodeShape) map[string]string {
	annotations := map[string]string{
		v1beta1.PublishedAnnotation: bounds.Name,
		v1beta1.MinSizeAnnotation:   strconv.Itoa(int(bounds.least)),
		v1beta1.MaxSizeAnnotation:   strconv.Itoa(int(bounds.most)),
	}
	if shape = autoscale.WithOverrides(shape, bounds.Spec.Shape); shape == nil {
		return annotations
	}
	set := func(key, value string) {
		if value != "" {
			annotations[v1beta1.CapacityAnnotationPrefix+key] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shape.Allocatable)) {
		switch amount := shape.Allocatable[name]; {
		case name == corev1.ResourceCPU, name == corev1.ResourceMemory:
			set(string(name), amount.String())
		case name == corev1.ResourceEphemeralStorage:
			set("ephemeral-disk", amount.String())
		case name == corev1.ResourcePods:
			set("maxPods", strconv.FormatInt(amount.Value(), 10))
		case autoscale.IsGPU(name) && !amount.IsZero():
			set("gpu-type", string(name))
			set("gpu-count", strconv.FormatInt(amount.Value(), 10))
		}
	}
	// It gets the first size, in any zone.
	if len(shape.Variants) > 0 && len(shape.Variants[0].Zones) == 0 {
		maps.Copy(shape.Labels, shape.Variants[0].Labels)
	}
	// It cannot ask for a zone, so it is promised one only if the pool has no other.
	if len(shape.Zones) == 1 {
		maps.Copy(shape.Labels, shape.Zones[0].Labels)
	}
	set("labels", labels.Set(shape.Labels).String())
	var taints []string
	for _, taint := range shape.Taints {
		taints = append(taints, taint.ToString())
	}
	set("taints", strings.Join(taints, ","))
	return annotations
}

func (a *autoscaler) showRollouts(ctx context.Context, t *scale.Target) error {
	if t.Kind != scale.KindDeployment {
		return nil
	}
	var errs []error
	for _, set := range a.targets.Sets(t) {
		revision := set.GetAnnotations()[v1beta1.RevisionAnnotation]
		if set.GetLabels()[v1beta1.ClusterAPIDeploymentLabel] == t.GetName() && set.GetAnnotations()[v1beta1.ClusterAPIRevisionAnnotation] == revision {
			continue
		}
		marked := set.Copy()
		marked.SetLabels(labels.Merge(set.GetLabels(), labels.Set{v1beta1.ClusterAPIDeploymentLabel: t.GetName()}))
		setAnnotation(marked, v1beta1.ClusterAPIRevisionAnnotation, revision)
		_, err := a.targets.Update(ctx, set, marked)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// setAnnotation removes one whose value is empty.
func setAnnotation(t *scale.Target, key, value string) {
	annotations := labels.Merge(t.GetAnnotations(), labels.Set{key: value})
	if value == "" {
		delete(annotations, key)
	}
	t.SetAnnotations(annotations)
}
