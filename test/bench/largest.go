package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	podsPerNode = 10
	// heartbeat is how often a kubelet writes a status that has not changed.
	heartbeat = 5 * time.Minute
)

// largest measures in the largest cluster that Kubernetes supports. The pods fill their Nodes.
func largest(ctx context.Context, c *cluster) error {
	count := sized(5000)
	if err := c.autoscaleSet(ctx, int32(count+10)); err != nil {
		return err
	}
	check := &v1beta1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Name: setName}, Spec: v1beta1.MachineHealthCheckSpec{Selector: &metav1.LabelSelector{}}}
	_, err := c.Remuda.MachineV1beta1().MachineHealthChecks(namespace).Create(ctx, check, metav1.CreateOptions{})
	// Without kubelets to renew their leases, it would mark the Nodes unreachable.
	if err := errors.Join(err, c.Processes.Stop(sandbox.KubeControllerManager, syscall.SIGKILL)); err != nil {
		return err
	}
	nodes, err := c.populate(ctx, count)
	if err != nil {
		return err
	}
	beating, stop := context.WithCancel(ctx)
	defer stop()
	go c.beat(beating, nodes)
	if _, err := c.currentBackup(ctx); err != nil {
		return err
	}

	before, beforeErr := c.cpuSeconds(sandbox.ControllerManager)
	sleepErr := sleep(ctx, *rest)
	after, err := c.cpuSeconds(sandbox.ControllerManager)
	if err := errors.Join(err, beforeErr, sleepErr); err != nil {
		return err
	}
	reportGoal("controller-manager, CPU at rest", (after-before)/rest.Seconds(), "cores", 0.1)
	if err := errors.Join(c.timePlugin(ctx), c.timeScaleUps(ctx, int32(count), 1)); err != nil {
		return err
	}
	manager, managerErr := c.peakMiB(sandbox.ControllerManager)
	server, err := c.peakMiB(sandbox.APIServer)
	reportGoal("controller-manager, peak memory", manager, "MiB", 600)
	report("API server with embedded etcd, peak memory", server, "MiB")
	return errors.Join(err, managerErr)
}

// populate returns the names of the Nodes, once all Machines are Running.
func (c *cluster) populate(ctx context.Context, count int) ([]string, error) {
	began, err := c.scale(ctx, count)
	if err == nil {
		_, err = c.untilMachines(ctx, began, count, provisioned)
	}
	if err != nil {
		return nil, err
	}
	machines, err := c.Remuda.MachineV1beta1().Machines(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110")}
	names := make([]string, count)
	err = inParallel(count, 16, func(i int) error {
		m := &machines.Items[i]
		node := readyNode(m.Spec.InstanceName, nil, size)
		names[i], node.Spec.ProviderID = node.Name, m.Spec.ProviderID
		for p := range podsPerNode {
			pod := podOf(fmt.Sprint(node.Name, "-", p), fmt.Sprint("app", (i*podsPerNode+p)%500), 380)
			pod.Spec.NodeName = node.Name
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: pod.Labels["app"], UID: types.UID(pod.Labels["app"]), Controller: new(true)}}
			if _, err := c.Kube.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		_, err := c.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		if err == nil {
			// kube-apiserver has tainted it as not ready.
			_, err = c.Kube.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, []byte(`{"spec": {"taints": null}}`), metav1.PatchOptions{})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	seconds, err := c.untilMachines(ctx, began, count, string(v1beta1.PhaseRunning))
	report(fmt.Sprintf("to %d Running machines and %d pods", count, count*podsPerNode), seconds, "s")
	return names, err
}

// beat writes each Node's status in turn, until ctx ends.
func (c *cluster) beat(ctx context.Context, nodes []string) {
	ticker := time.NewTicker(heartbeat / time.Duration(len(nodes)))
	defer ticker.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`, (<-ticker.C).UTC().Format(time.RFC3339))
		if _, err := c.Kube.CoreV1().Nodes().PatchStatus(ctx, nodes[i%len(nodes)], patch); err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "a heartbeat failed:", err)
		}
	}
}

// timePlugin builds the plugin and runs it. The plan is for a fiftieth fewer machines.
func (c *cluster) timePlugin(ctx context.Context) error {
	plugin := c.Path("kubectl-remuda")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", plugin, "github.com/remuda-io/remuda/cmd/kubectl-remuda").CombinedOutput(); err != nil {
		return fmt.Errorf("building the plugin: %w: %s", err, output)
	}
	changed := &v1beta1.MachineSet{TypeMeta: metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "MachineSet"}, ObjectMeta: metav1.ObjectMeta{Name: setName}}
	changed.Spec.Replicas, changed.Spec.Template.Spec = new(int32(sized(4900))), sandbox.SimulatedSpec()
	manifest, err := json.Marshal(changed)
	if err != nil {
		return err
	}
	for _, args := range [][]string{{"why", setName}, {"status"}, {"plan", "-f", "-"}, {"cost"}, {"history"}} {
		var complaints strings.Builder
		command := exec.CommandContext(ctx, plugin, append([]string{"--kubeconfig=" + c.Kubeconfig(), "--cache-dir=" + c.Path("cache"), "--namespace=" + namespace}, args...)...)
		command.Stdin, command.Stderr = bytes.NewReader(manifest), &complaints
		began := time.Now()
		// Statuses above one are plan's verdicts.
		if err := command.Run(); err != nil && (args[0] != "plan" || command.ProcessState.ExitCode() <= 1) {
			return fmt.Errorf("kubectl remuda %s: %w: %s", args[0], err, &complaints)
		}
		reportGoal("kubectl remuda "+args[0], time.Since(began).Seconds(), "s", 3)
	}
	return nil
}
