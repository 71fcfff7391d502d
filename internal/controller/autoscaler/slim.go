package autoscaler

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/remuda-io/remuda/internal/autoscale"
)

// rememberedWorkloads is enough, since a list has the replicas of one workload next to each other.
const rememberedWorkloads = 4096

// slimmer makes the cached objects small.
type slimmer struct {
	// latest contains a pod of each workload, by the UID of its controller.
	latest *lru.Cache
}

func newSlimmer() slimmer { return slimmer{lru.New(rememberedWorkloads)} }

// slim is the informers' transform. They may give it an object twice, so it changes nothing that pods share.
func (s slimmer) slim(object any) (any, error) {
	if accessor, ok := object.(metav1.Object); ok {
		accessor.SetManagedFields(nil)
	}
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return object, nil
	}
	slimPod(pod)
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if sibling, found := s.latest.Get(owner.UID); found {
			shareWith(pod, sibling.(*corev1.Pod))
		}
		s.latest.Add(owner.UID, pod)
	}
	return pod, nil
}

// shareWith has a pod refer to a sibling's parts where they are equal.
func shareWith(pod, sibling *corev1.Pod) {
	share(&pod.Labels, sibling.Labels)
	share(&pod.Annotations, sibling.Annotations)
	share(&pod.OwnerReferences, sibling.OwnerReferences)
	share(&pod.Spec.InitContainers, sibling.Spec.InitContainers)
	share(&pod.Spec.Containers, sibling.Spec.Containers)
	share(&pod.Spec.Volumes, sibling.Spec.Volumes)
	share(&pod.Spec.NodeSelector, sibling.Spec.NodeSelector)
	share(&pod.Spec.Affinity, sibling.Spec.Affinity)
	share(&pod.Spec.Tolerations, sibling.Spec.Tolerations)
	share(&pod.Spec.TopologySpreadConstraints, sibling.Spec.TopologySpreadConstraints)
	share(&pod.Status.InitContainerStatuses, sibling.Status.InitContainerStatuses)
	share(&pod.Status.ContainerStatuses, sibling.Status.ContainerStatuses)
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}

// slimPod drops what no decision reads, which includes the environment variables of other people's pods.
func slimPod(pod *corev1.Pod) {
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return !slices.Contains(autoscale.PodAnnotations, key) })
	pod.Spec.InitContainers, pod.Spec.Containers = slimContainers(pod.Spec.InitContainers), slimContainers(pod.Spec.Containers)
	pod.Spec.EphemeralContainers, pod.Spec.SecurityContext = nil, nil
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
	})
	var conditions []corev1.PodCondition
	for _, c := range pod.Status.Conditions {
		if c.Message = ""; c.Type == corev1.PodScheduled || c.Type == corev1.PodResizePending {
			conditions = append(conditions, c)
		}
	}
	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, NominatedNodeName: pod.Status.NominatedNodeName, ResourceClaimStatuses: pod.Status.ResourceClaimStatuses, Conditions: conditions,
		InitContainerStatuses: slimStatuses(pod.Status.InitContainerStatuses), ContainerStatuses: slimStatuses(pod.Status.ContainerStatuses),
	}
}

func slimContainers(containers []corev1.Container) (slimmed []corev1.Container) {
	for _, c := range containers {
		slimmed = append(slimmed, corev1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy})
	}
	return slimmed
}

func slimStatuses(statuses []corev1.ContainerStatus) (slimmed []corev1.ContainerStatus) {
	for _, s := range statuses {
		slimmed = append(slimmed, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
	}
	return slimmed
}
