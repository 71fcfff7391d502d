package guest

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// PodAnnotation, on a pod, makes it do something else than run, be ready, and stop when asked.
const PodAnnotation = "sandbox.remuda.io/behaviour"

// The values of PodAnnotation.
const (
	// PodUnready runs, and fails its readiness probe.
	PodUnready = "Unready"
	// PodSucceeds runs to completion at once.
	PodSucceeds = "Succeeds"
	// PodHangs does not terminate, for as long as it has the annotation.
	PodHangs = "Hangs"
)

func (g *guest) runPods(ctx context.Context) error {
	pods, err := g.informers.Core().V1().Pods().Informer().GetIndexer().ByIndex(byNode, g.args.NodeName)
	for _, pod := range pods {
		err = errors.Join(err, ignoreStale(g.runPod(ctx, pod.(*corev1.Pod))))
	}
	return err
}

func (g *guest) runPod(ctx context.Context, pod *corev1.Pod) error {
	client := g.client.CoreV1().Pods(pod.Namespace)
	behaviour := pod.Annotations[PodAnnotation]
	if pod.DeletionTimestamp != nil {
		if behaviour == PodHangs || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return nil
		}
		return client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	phase, ready := corev1.PodRunning, behaviour != PodUnready
	if behaviour == PodSucceeds {
		phase, ready = corev1.PodSucceeded, false
	}
	if pod.Status.Phase == phase && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == conditionStatus(ready)
	}) {
		return nil
	}
	_, err := client.UpdateStatus(ctx, g.withPhase(pod, phase, ready), metav1.UpdateOptions{})
	return err
}

func (g *guest) withPhase(pod *corev1.Pod, phase corev1.PodPhase, ready bool) *corev1.Pod {
	pod = pod.DeepCopy()
	status, now := &pod.Status, metav1.Now()
	status.Phase, status.HostIP = phase, g.instance.Address
	running := phase == corev1.PodRunning
	if status.StartTime == nil {
		status.StartTime = &now
	}
	for _, condition := range []corev1.PodCondition{
		{Type: corev1.PodReadyToStartContainers, Status: conditionStatus(running)}, {Type: corev1.PodInitialized, Status: corev1.ConditionTrue},
		{Type: corev1.PodReady, Status: conditionStatus(ready)}, {Type: corev1.ContainersReady, Status: conditionStatus(ready)},
	} {
		condition.LastTransitionTime = now
		status.Conditions = append(slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type }), condition)
	}
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	if phase == corev1.PodSucceeded {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: *status.StartTime, FinishedAt: now}}
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: ready, Started: &running, State: state})
	}
	return pod
}
