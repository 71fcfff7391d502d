package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The priorities of Kubernetes' classes system-cluster-critical and system-node-critical.
const (
	clusterCritical = 2_000_000_000
	nodeCritical    = clusterCritical + 1000
)

const namesInMessage = 3

// drainPlan sorts a Node's pods.
type drainPlan struct {
	// evict must be asked to leave, leaving have been, and stay are left where they are.
	evict, leaving, stay []*corev1.Pod
	// returned came through the cordon during the drain, and so would the pods that replaced them.
	returned []*corev1.Pod
	// daemons belong to DaemonSets.
	daemons []*corev1.Pod
}

func planDrain(node *corev1.Node, pods []corev1.Pod, started, now time.Time) drainPlan {
	ready := framework.NodeCondition(node, corev1.NodeReady).Status
	var plan drainPlan
	for i := range pods {
		pod := &pods[i]
		owner := metav1.GetControllerOfNoCopy(pod)
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		switch {
		case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		case mirror:
			plan.stay = append(plan.stay, pod)
		case owner != nil && owner.Kind == "DaemonSet":
			plan.daemons = append(plan.daemons, pod)
		case pod.DeletionTimestamp != nil && (ready == corev1.ConditionUnknown || (ready != corev1.ConditionTrue && now.After(pod.DeletionTimestamp.Time))):
			plan.stay = append(plan.stay, pod) // no kubelet will ever report it gone
		case pod.DeletionTimestamp != nil:
			plan.leaving = append(plan.leaving, pod)
		case pod.CreationTimestamp.After(started) && tolerates(pod, corev1.TaintNodeUnschedulable) && tolerates(pod, v1beta1.RemovalTaint):
			plan.returned = append(plan.returned, pod)
		default:
			plan.evict = append(plan.evict, pod)
		}
	}
	return plan
}

func tolerates(pod *corev1.Pod, key string) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == key || (t.Key == "" && t.Operator == corev1.TolerationOpExists)) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// firstToStop returns the ordinary pods, or else those that are critical to the cluster, or else those that are
// critical to the Node. The others may need them in order to stop.
func firstToStop(pods []*corev1.Pod) []*corev1.Pod {
	if len(pods) == 0 {
		return nil
	}
	rank := func(pod *corev1.Pod) int32 {
		return min(max(ptr.Deref(pod.Spec.Priority, 0), clusterCritical-1), nodeCritical)
	}
	first := rank(slices.MinFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(rank(a), rank(b)) }))
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return rank(pod) != first })
}

// waveGap is how long the replacements of large pods have to find Nodes before smaller pods are evicted.
const waveGap = 5 * time.Second

// largestFirst holds pods back until those of earlier waves have left. The autoscaler has found room for them in that
// order, and small pods that came first would split up the room that the large ones need.
func largestFirst(pods []*corev1.Pod, now time.Time) []*corev1.Pod {
	current := 0
	for _, pod := range pods {
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		if pod.DeletionTimestamp == nil || now.Before(pod.DeletionTimestamp.Add(waveGap-grace)) {
			current = max(current, fit.WaveOf(pod))
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && fit.WaveOf(pod) < current })
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// summarizeNames lists the first few names in order, so that the message changes only when they do.
func summarizeNames(names []string) string {
	slices.Sort(names)
	if len(names) > namesInMessage {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesInMessage], ", "), len(names)-namesInMessage)
	}
	return strings.Join(names, ", ")
}
