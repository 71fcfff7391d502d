package autoscale

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// PodAnnotations are all the annotations of a pod that a decision depends on.
var PodAnnotations = []string{
	v1beta1.SafeToEvictAnnotation, v1beta1.SafeToEvictVolumesAnnotation, v1beta1.DoNotDisruptAnnotation, v1beta1.KarpenterDoNotDisruptAnnotation, corev1.MirrorPodAnnotationKey,
}

// budget is a PodDisruptionBudget, with the disruptions that the plan has not spent.
type budget struct {
	name     string
	selector labels.Selector
	left     int32
}

// budgets are by namespace.
type budgets map[string][]*budget

func budgetsOf(objects []*policyv1.PodDisruptionBudget) budgets {
	all := budgets{}
	for _, object := range objects {
		selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
		if err != nil {
			continue // the eviction API, too, takes a malformed selector to match nothing
		}
		b := &budget{name: object.Name, selector: selector}
		if object.Status.ObservedGeneration >= object.Generation {
			b.left = object.Status.DisruptionsAllowed
		}
		all[object.Namespace] = append(all[object.Namespace], b)
	}
	return all
}

func (all budgets) covering(pod *corev1.Pod) []*budget {
	var covering []*budget
	for _, b := range all[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, b)
		}
	}
	return covering
}

func (all budgets) spend(pods []*fit.Pod) {
	for _, pod := range pods {
		if Evicted(pod.Pod) {
			for _, b := range all.covering(pod.Pod) {
				b.left--
			}
		}
	}
}

// Evicted reports whether a drain would have to evict a pod.
func Evicted(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !fit.BelongsToNode(pod) && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// needsANode reports whether a pod must be rescheduled if its node is removed.
func (p *plan) needsANode(pod *fit.Pod) bool { return Evicted(pod.Pod) && !p.expendable(pod.Pod) }

// evictionBlocker says why a pod keeps its node, or returns "".
func (p *plan) evictionBlocker(pod *fit.Pod, all budgets) string {
	if !Evicted(pod.Pod) {
		return ""
	}
	covering := all.covering(pod.Pod)
	if len(covering) > 1 {
		return "has several PodDisruptionBudgets, so it cannot be evicted"
	}
	if len(covering) == 1 && covering[0].left < 1 {
		return fmt.Sprintf("has the PodDisruptionBudget %s, which allows no disruption", covering[0].name)
	}
	switch key := v1beta1.DoNotDisruptKey(pod.Annotations); {
	case key != "":
		return fmt.Sprintf("is annotated %s=%.20s", key, pod.Annotations[key])
	case pod.Annotations[v1beta1.SafeToEvictAnnotation] == "true" || p.expendable(pod.Pod):
		return ""
	}
	const wayOut = "; annotate it " + v1beta1.SafeToEvictAnnotation + "=true to allow its eviction"
	switch volume := localVolume(pod.Pod); {
	case metav1.GetControllerOfNoCopy(pod) == nil:
		return "has no controller that would recreate it" + wayOut
	case pod.Namespace == metav1.NamespaceSystem && len(covering) == 0:
		return "is a system pod without a PodDisruptionBudget" + wayOut
	case volume != "" && p.Policy.KeepLocalStorage:
		return "has the local volume " + volume + wayOut
	}
	return ""
}

// localVolume names a volume whose data would be lost with the node, or returns "".
func localVolume(pod *corev1.Pod) string {
	safe := strings.Split(pod.Annotations[v1beta1.SafeToEvictVolumesAnnotation], ",")
	for _, volume := range pod.Spec.Volumes {
		local := volume.HostPath != nil || (volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory)
		if local && !slices.Contains(safe, volume.Name) {
			return volume.Name
		}
	}
	return ""
}
