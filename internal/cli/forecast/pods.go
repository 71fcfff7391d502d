package forecast

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// evictee is all that a plan keeps of a pod that a drain would evict.
type evictee struct {
	cache.ObjectName
	labels labels.Set
}

// nodePods are a Node's evictees. The objector is one that asks not to be disrupted, or nil.
type nodePods struct {
	evictees []evictee
	objector *corev1.Pod
}

// readPods returns them by the name of the Node.
func readPods(ctx context.Context, kube kubernetes.Interface) (map[string]nodePods, error) {
	byNode := map[string]nodePods{}
	if err := EachPod(ctx, kube, func(pod *corev1.Pod) {
		if pod.Spec.NodeName == "" || !autoscale.Evicted(pod) {
			return
		}
		pods := byNode[pod.Spec.NodeName]
		if pods.objector == nil && v1beta1.DoNotDisruptKey(pod.Annotations) != "" {
			pods.objector = pod.DeepCopy()
		}
		pods.evictees = append(pods.evictees, evictee{cache.MetaObjectToName(pod), pod.Labels})
		byNode[pod.Spec.NodeName] = pods
	}); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return byNode, nil
}

// EachPod visits all of the cluster's pods. A pod that is kept keeps its whole page in memory.
func EachPod(ctx context.Context, kube kubernetes.Interface, visit func(*corev1.Pod)) error {
	return from("pods", kube.CoreV1().Pods(metav1.NamespaceAll).List).pages().EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(*corev1.Pod))
		return nil
	})
}
