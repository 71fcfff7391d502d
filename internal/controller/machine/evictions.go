package machine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The pause before a pod is asked again doubles up to these.
const (
	longestBudgetPause   = 4 * time.Second
	longestEvictionPause = 30 * time.Second
)

// evictions are those of one drain.
type evictions struct {
	// wanted is false while the deletion does not stand at a step that evicts. Others than the worker use it too.
	wanted atomic.Bool
	byPod  map[types.UID]*podEviction
}

type podEviction struct {
	// request is nil unless its answer is still to be read.
	request *evictionRequest
	pause   time.Duration
	retryAt time.Time
	// rejection says why the pod could not be evicted, and kind what sort of error that was.
	rejection string
	kind      metav1.StatusReason
	byBudget  bool
}

func (p *podEviction) readAnswer() {
	if p.request == nil {
		return
	}
	answer := p.request.answer.Load()
	if answer == nil {
		return
	}
	p.request = nil
	longest := longestEvictionPause
	cause, byBudget := apierrors.StatusCause(answer.err, policyv1.DisruptionBudgetCause)
	switch kind := apierrors.ReasonForError(answer.err); {
	case errors.Is(answer.err, errNotSent):
		return
	case answer.err == nil, kind == metav1.StatusReasonNotFound, kind == metav1.StatusReasonConflict:
		p.rejection = ""
	case byBudget:
		p.rejection, p.byBudget, longest = cause.Message, true, longestBudgetPause
	case p.rejection == "" || p.byBudget || kind != p.kind:
		// A webhook's words may differ each time, and each change would be written to the Machine.
		p.rejection, p.byBudget, p.kind = answer.err.Error(), false, kind
	}
	p.pause = min(max(2*p.pause, shortestDrainPause), longest)
	p.retryAt = answer.at.Add(p.pause)
}

// due reports whether it is a pod's turn to be asked.
func (e *evictions) due(pod *corev1.Pod, now time.Time) bool {
	p := e.byPod[pod.UID]
	if p == nil {
		return true
	}
	p.readAnswer()
	return p.request == nil && !now.Before(p.retryAt)
}

// evict asks those pods to leave whose turn it is, and says what they are waited for.
func (d *deletion) evict(ctx context.Context, pods []*corev1.Pod) *framework.Blocker {
	known := &d.state.evictions
	d.evicting = true
	known.wanted.Store(true)

	var rejected, leaving []string
	advice := "Relax the PodDisruptionBudget"
	current := map[types.UID]*podEviction{}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			leaving = append(leaving, podName(pod))
			continue
		}
		p := known.byPod[pod.UID]
		if p == nil {
			p = &podEviction{}
		}
		current[pod.UID] = p
		if known.due(pod, d.now) {
			p.request = &evictionRequest{ctx: framework.Lifetime(ctx), eviction: evictionOf(pod, d.node), wanted: &known.wanted}
			d.evictor.start(p.request)
		}
		if p.rejection == "" {
			leaving = append(leaving, podName(pod))
			continue
		}
		rejected = append(rejected, fmt.Sprintf("%s (%s)", podName(pod), p.rejection))
		if !p.byBudget {
			advice = "Remove the cause"
		}
	}
	known.byPod = current
	if len(rejected) > 0 {
		return framework.Blockerf(v1beta1.ReasonEvictionBlocked, "cannot evict %s. %s, or set spec.deletion.drainTimeout", summarizeNames(rejected), advice)
	}
	return &framework.Blocker{Reason: v1beta1.ReasonDraining, Message: "waiting for these pods to stop: " + summarizeNames(leaving)}
}

// clearPods removes the pods of a Node whose instance has been destroyed, since no kubelet will report their end.
// Kubernetes does so a minute after the Node has gone, so nothing here is tried twice. But until then a StatefulSet's
// pod has no successor, and the drains that wait for its budget stand still.
func (sc *scope) clearPods(ctx context.Context, node *corev1.Node) {
	pods, err := sc.podsOf(ctx, node)
	if err != nil {
		klog.FromContext(ctx).Error(err, "The pods of a destroyed instance are left to Kubernetes")
	}
	var wanted atomic.Bool
	wanted.Store(true)
	for i := range pods {
		if pod := &pods[i]; autoscale.Evicted(pod) || pod.DeletionTimestamp != nil {
			eviction := evictionOf(pod, node)
			eviction.DeleteOptions.GracePeriodSeconds = new(int64(0))
			sc.evictor.start(&evictionRequest{ctx: framework.Lifetime(ctx), eviction: eviction, wanted: &wanted})
		}
	}
}

// evictionOf names the UID, which keeps us from evicting a pod of the same name on another Node.
func evictionOf(pod *corev1.Pod, node *corev1.Node) *policyv1.Eviction {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID))}
	if limit, err := strconv.ParseInt(node.Annotations[v1beta1.MaxPodGraceAnnotation], 10, 64); err == nil && limit > 0 {
		eviction.DeleteOptions.GracePeriodSeconds = new(min(limit, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)))
	}
	return eviction
}
