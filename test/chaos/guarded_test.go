package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	appPods, appMinAvailable = 3, 2
	bootImage, brokenImage   = "chaos", "broken"
	// startupTaint is what the guarded pool's Nodes have until their agent has started.
	startupTaint = "example.com/starting"
	// impatience is the guarded pool's progress deadline while there are faults, so that some revisions and versions fail.
	impatience = 6 * time.Second
)

const appManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      nodeSelector: {role: guarded}
      containers: [{name: app, image: app}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec: {minAvailable: %d, selector: {matchLabels: {app: app}}}
`

func (w *workload) guardedPool() pool { return pool{"sim-guarded", w.Namespace, guarded, true} }

func (w *workload) createGuarded() {
	w.Apply(fmt.Sprintf("---\n{apiVersion: machine.remuda.io/v1beta1, kind: BootImage, metadata: {name: %s}, spec: {images: [{provider: simulated, image: good}]}}", bootImage))
	w.T.Cleanup(w.Sandbox.Guests.OnBoot(w.hangIfBroken))
	w.T.Cleanup(w.background(func(ctx context.Context) { wait.UntilWithContext(ctx, w.startAgents, beat) }))
	machine := *w.simulated.Spec.DeepCopy()
	machine.OS.BootImage = bootImage
	machine.Node = v1beta1.NodeSettings{
		Labels: map[string]string{"role": string(guarded)}, StartupTaints: []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}},
	}
	w.create(w.guardedPool(), machine)
}

func (w *workload) hangIfBroken(ctx context.Context, booting guest.Instance, _ map[string][]byte) error {
	instances, err := w.simulated.Cloud.Instances(ctx)
	if slices.ContainsFunc(instances, func(i simulated.Instance) bool {
		return i.Name == booting.Name && strings.HasPrefix(i.Image, brokenImage)
	}) {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

// startAgents removes the startup taints. What a fault keeps it from, it does the next time.
func (w *workload) startAgents(ctx context.Context) {
	nodes, err := w.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "role=" + string(guarded)})
	if err != nil || w.agentDown.Load() {
		return
	}
	for _, node := range nodes.Items {
		had := len(node.Spec.Taints)
		if node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == startupTaint }); len(node.Spec.Taints) < had {
			_, _ = w.Kube.CoreV1().Nodes().Update(ctx, &node, metav1.UpdateOptions{})
		}
	}
}

// publish returns a step that gives the BootImage an image that it has never had. within is JSON.
func (w *workload) publish(stem, within string) func(context.Context) error {
	patch := fmt.Appendf(nil, `{"spec":{"replaceWithin":%s,"images":[{"provider":"simulated","image":"%s-%d"}]}}`, within, stem, w.images.Add(1))
	return func(ctx context.Context) error {
		_, err := w.api.BootImages().Patch(ctx, bootImage, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
}

func (w *workload) setPatience(deadline time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		return w.edit(ctx, w.guardedPool(), `{"progressDeadlineSeconds":%.0f}`, deadline.Seconds())
	}
}

// mendGuarded makes the change for which a pool waits once it has gone back.
func (w *workload) mendGuarded() {
	w.Must(w.persist(w.setPatience(settleTimeout), w.publish("good", "null")))
}

// runApp starts the app, and checks every change to its pods against its budget. stop removes it, and returns how many
// pods it has had.
func (w *workload) runApp() (stop func() int) {
	w.Apply(fmt.Sprintf(appManifest, appPods, appMinAvailable))
	w.Kubectl("rollout", "status", "deployment/app")
	w.Must(w.persist(w.setPatience(impatience)))

	pods, ever := w.Kube.CoreV1().Pods(w.Namespace), map[types.UID]bool{}
	stopWatching := w.follow(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return pods.List(ctx, options)
	}, pods.Watch,
		func(all map[types.UID]runtime.Object, _ runtime.Object) {
			var running []string
			for uid, object := range all {
				// Readiness would also count against Remuda what the loss of the host's API server does.
				if pod := object.(*corev1.Pod); pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
					running, ever[uid] = append(running, pod.Name), true
				}
			}
			if len(running) < appMinAvailable {
				w.T.Errorf("at %s: the app has only the pods %v", time.Now().Format(time.TimeOnly), running)
			}
		})
	return func() int {
		w.until("the app to have all its pods", func(ctx context.Context) error {
			app, err := w.Kube.AppsV1().Deployments(w.Namespace).Get(ctx, "app", metav1.GetOptions{})
			if err == nil && app.Status.AvailableReplicas != appPods {
				return fmt.Errorf("it has %d", app.Status.AvailableReplicas)
			}
			return err
		})
		stopWatching()
		if len(ever) <= appPods {
			w.T.Errorf("the app has had %d pods, so no drain has put its budget to the test", len(ever))
		}
		w.Kubectl("delete", "deployment/app", "pdb/app", "--wait=false")
		return len(ever)
	}
}
