package lab

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/test/harness"
)

const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {%s}
      containers:
        - name: web
          image: %s
          command: [sh, -c, 'trap exit TERM; echo "started on $NODE"; httpd -f -p 8080 -h /etc & wait']
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3, timeoutSeconds: 10}
`

// RunWorkload starts a Deployment of one small web server, on the Nodes that a label such as "pool: real" selects.
func (l *Lab) RunWorkload(f *harness.Fixture, nodeSelector, image string) {
	f.T.Helper()
	f.Apply(fmt.Sprintf(workload, nodeSelector, l.Images.Add(image, nil)))
}

// WaitWorkload waits until that Deployment's only pod serves on a Node, and kubectl logs and exec reach it.
// It returns the pod, and the boot ID of the kernel under it.
func (l *Lab) WaitWorkload(f *harness.Fixture, node string) (pod corev1.Pod, bootID string) {
	f.T.Helper()
	f.Eventually("a pod that answers on "+node, func() error {
		pods, err := f.Kube.CoreV1().Pods(f.Namespace).List(f.Ctx, metav1.ListOptions{LabelSelector: "app=web"})
		if err != nil || len(pods.Items) != 1 {
			return fmt.Errorf("%d pods: %w", len(pods.Items), err)
		}
		pod = pods.Items[0]
		if states := pod.Status.ContainerStatuses; pod.Spec.NodeName != node || len(states) == 0 || !states[0].Ready {
			return fmt.Errorf("it is on %q with %+v", pod.Spec.NodeName, pod.Status)
		}
		if log, err := f.TryKubectl("", "logs", pod.Name); err != nil || log != "started on "+node+"\n" {
			return fmt.Errorf("its log is %q: %w", log, err)
		}
		bootID, err = f.TryKubectl("", "exec", pod.Name, "--", "cat", "/proc/sys/kernel/random/boot_id")
		return err
	})
	return pod, strings.TrimSpace(bootID)
}
