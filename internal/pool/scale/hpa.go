package scale

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	listers "k8s.io/client-go/listers/autoscaling/v2"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// TargetsRemuda reports whether a HorizontalPodAutoscaler scales an object of Remuda's API.
func TargetsRemuda(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return schema.FromAPIVersionAndKind(hpa.Spec.ScaleTargetRef.APIVersion, "").Group == v1beta1.GroupName
}

// HPAsOf returns the HorizontalPodAutoscalers that scale a pool, by name.
func HPAsOf(lister listers.HorizontalPodAutoscalerLister, kind, namespace, name string) []*autoscalingv2.HorizontalPodAutoscaler {
	hpas, _ := lister.HorizontalPodAutoscalers(namespace).List(labels.Everything()) // listing a cache cannot fail
	hpas = slices.DeleteFunc(hpas, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		return !TargetsRemuda(hpa) || hpa.Spec.ScaleTargetRef.Kind != kind || hpa.Spec.ScaleTargetRef.Name != name
	})
	slices.SortFunc(hpas, func(a, b *autoscalingv2.HorizontalPodAutoscaler) int { return cmp.Compare(a.Name, b.Name) })
	return hpas
}
