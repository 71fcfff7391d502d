package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// A drain looks again after a fifth of the time that it has taken so far, within these bounds.
const (
	shortestDrainPause = 500 * time.Millisecond
	longestDrainPause  = 10 * time.Second
	namesInMessage     = 3
)

// drain starts one batch of evictions, and then waits for volumes. It never waits in the worker.
func (sc *scope) drain(ctx context.Context) (*framework.Blocker, error) {
	if sc.machine.Spec.Deletion.Drain == v1beta1.DrainSkip {
		return nil, nil
	}
	node, err := sc.ownNode(ctx)
	if node == nil || err != nil || sc.dead(node) {
		return nil, err
	}
	cordoned := withoutStatus(node)
	cordoned.Spec.Unschedulable = true
	if err := sc.patchNode(ctx, node, cordoned); err != nil {
		return nil, err
	}

	list, err := sc.env.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of Node %s: %w", node.Name, err)
	}
	status, settings := &sc.machine.Status, sc.machine.Spec.Deletion
	plan := planDrain(node, list.Items, cmp.Or(status.DrainStartedAt, sc.timestamp()).Time, sc.now)
	if len(plan.evict)+len(plan.leaving) > 0 {
		if sc.within(&status.DrainStartedAt, settings.DrainTimeout) {
			return sc.evict(ctx, node, plan), nil
		}
		sc.env.Recorder.Eventf(sc.machine, corev1.EventTypeWarning, v1beta1.ReasonDrainTimedOut, "Continuing without %d pods", len(plan.evict)+len(plan.leaving))
	}
	return sc.awaitDetach(ctx, node, slices.Concat(plan.stay, plan.evict, plan.leaving))
}

// dead is true if the cloud and the cluster agree that nothing runs on the Node. Budgets then protect nothing.
func (sc *scope) dead(node *corev1.Node) bool {
	if framework.NodeReady(node) {
		return false
	}
	if sc.machine.Status.FailureReason == v1beta1.ReasonInstanceVanished {
		return true
	}
	seen, err := sc.connection.Observe(sc.machine.Spec.Key, sc.providerID())
	return err == nil && (seen.Gone || (seen.Instance != nil && seen.Instance.State == v1beta1.InstanceStopped))
}

// within starts a wait's clock if need be, and reports whether the wait may continue.
func (sc *scope) within(started **metav1.Time, timeout *metav1.Duration) bool {
	if *started == nil {
		*started = sc.timestamp()
	}
	waited := sc.now.Sub((*started).Time)
	if timeout != nil && timeout.Duration > 0 {
		if waited >= timeout.Duration {
			return false
		}
		sc.requeueIn(timeout.Duration - waited)
	}
	sc.requeueIn(min(max(waited/5, shortestDrainPause), longestDrainPause))
	return true
}

// drainPlan sorts a Node's pods.
type drainPlan struct {
	// evict must be asked to leave, leaving have been, and stay are left where they are.
	evict, leaving, stay []*corev1.Pod
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

func planDrain(node *corev1.Node, pods []corev1.Pod, started, now time.Time) drainPlan {
	ready := framework.NodeCondition(node, corev1.NodeReady).Status
	var plan drainPlan
	for i := range pods {
		pod := &pods[i]
		owner := metav1.GetControllerOfNoCopy(pod)
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		switch {
		case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		case mirror, owner != nil && owner.Kind == "DaemonSet":
			plan.stay = append(plan.stay, pod)
		case pod.DeletionTimestamp != nil && (ready == corev1.ConditionUnknown || (ready != corev1.ConditionTrue && now.After(pod.DeletionTimestamp.Time))):
			plan.stay = append(plan.stay, pod) // no kubelet will ever report it gone
		case pod.DeletionTimestamp != nil:
			plan.leaving = append(plan.leaving, pod)
		case pod.CreationTimestamp.After(started) && toleratesCordon(pod):
			plan.stay = append(plan.stay, pod) // it came back after an eviction, and would again
		default:
			plan.evict = append(plan.evict, pod)
		}
	}
	return plan
}

func toleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == cordonTaint.Key || (t.Key == "" && t.Operator == corev1.TolerationOpExists)) && (t.Effect == "" || t.Effect == cordonTaint.Effect)
	})
}

func (sc *scope) evict(ctx context.Context, node *corev1.Node, plan drainPlan) *framework.Blocker {
	var rejected, leaving []string
	for _, pod := range plan.leaving {
		leaving = append(leaving, pod.Namespace+"/"+pod.Name)
	}
	for _, pod := range plan.evict {
		// The UID keeps us from evicting a pod of the same name on another Node, and no retries keep the
		// client from sleeping on a Retry-After.
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID))}
		if limit, err := strconv.ParseInt(node.Annotations[v1beta1.MaxPodGraceAnnotation], 10, 64); err == nil && limit > 0 {
			eviction.DeleteOptions.GracePeriodSeconds = new(min(limit, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)))
		}
		err := sc.env.Kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			leaving = append(leaving, pod.Namespace+"/"+pod.Name)
		} else {
			rejected = append(rejected, fmt.Sprintf("%s/%s (%s)", pod.Namespace, pod.Name, rejection(err)))
		}
	}
	if len(rejected) > 0 {
		return &framework.Blocker{Reason: v1beta1.ReasonEvictionBlocked, Message: "cannot evict " + summarizeNames(rejected) + ". Relax the PodDisruptionBudget, or set spec.deletion.drainTimeout"}
	}
	return &framework.Blocker{Reason: v1beta1.ReasonDraining, Message: "waiting for these pods to stop: " + summarizeNames(leaving)}
}

// rejection prefers the cause that names the PodDisruptionBudget.
func rejection(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if cause, found := apierrors.StatusCause(status, policyv1.DisruptionBudgetCause); found {
			return cause.Message
		}
	}
	return err.Error()
}

// summarizeNames lists the first few names in order, so that the message changes only when they do.
func summarizeNames(names []string) string {
	slices.Sort(names)
	if len(names) > namesInMessage {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesInMessage], ", "), len(names)-namesInMessage)
	}
	return strings.Join(names, ", ")
}
