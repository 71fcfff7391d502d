package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var filingKey = disruption.Key{Kind: "ClusterAutoscaler", Name: v1beta1.ClusterAutoscalerName}

// scaleDown asks the gate to remove the unneeded machines, and whether a consolidation, which may be nil, can begin.
// It returns an error, or nil, for each.
func (sc *scope) scaleDown(ctx context.Context, removals []autoscale.Removal, consolidation *autoscale.Consolidation) (errs []error) {
	filing := &disruption.Filing{Key: filingKey, KnownLeaving: sets.New[types.UID]()}
	byRequest := map[*disruption.Request]autoscale.Removal{}
	for _, removal := range removals {
		target, m := sc.objects[removal.Pool.UID], sc.machines[removal.Machine]
		// Its pool is about to change how it leaves, perhaps to releasing its instance.
		if !pool.HasDeletionSettings(m, &target.Spec.Template) {
			continue
		}
		request := requestFor(m, removal.Cause, removal.Why)
		request.Displaces, request.Covered = slices.ContainsFunc(removal.Pods, autoscale.Evicted), removal.Cause == v1beta1.DisruptionConsolidation
		filing.Requests, byRequest[request] = append(filing.Requests, request), removal
	}
	filed := len(filing.Requests)
	if consolidation != nil {
		for _, m := range consolidation.Machines {
			filing.Requests = append(filing.Requests, requestFor(sc.machines[m], v1beta1.DisruptionConsolidation, consolidation.Why))
		}
	}
	if len(filing.Requests) == 0 {
		sc.gate.Withdraw(filingKey)
		return nil
	}
	for _, m := range list[*v1beta1.Machine](sc.env.Informers.Machine().V1beta1().Machines().Informer()) {
		if m.DeletionTimestamp != nil && !sc.staying[m.UID] {
			filing.KnownLeaving.Insert(m.UID)
		}
	}

	var writing sync.Mutex
	// Each answer has its own error.
	outcome, err := sc.gate.Ask(ctx, filing, disruption.Asker{
		Wake: sc.batcher.soon,
		Commit: func(ctx context.Context, request *disruption.Request, pods []corev1.Pod) error {
			removal := byRequest[request]
			if !asJudged(pods, removal.Pods) {
				return errOvertaken
			}
			if err := sc.mark(ctx, sc.nodes[removal.Machine.NodeName], sc.snapshot.Policy.MaxPodGraceSeconds); err != nil {
				return err
			}
			writing.Lock()
			defer writing.Unlock()
			return sc.remove(ctx, removal)
		},
	})
	if outcome == nil {
		return []error{err}
	}
	if consolidation != nil && !slices.ContainsFunc(outcome.Answers[filed:], func(a disruption.Answer) bool { return a.Verdict != disruption.SurgeFirst }) {
		errs = append(errs, sc.beginConsolidation(ctx, consolidation))
	}
	for i, answer := range outcome.Answers[:filed] {
		switch removal := byRequest[filing.Requests[i]]; {
		case answer.Verdict == disruption.Granted:
			errs = append(errs, sc.removed(ctx, removal))
		case errors.Is(answer.Err, errOvertaken), apierrors.IsConflict(answer.Err):
			errs = append(errs, errOvertaken)
		case answer.Err != nil:
			sc.engine.RemovalFailed(removal.Pool, sc.env.Clock.Now())
			errs = append(errs, sc.failed(ctx, removal.Pool, "Removing Machine "+removal.Machine.Name, answer.Err))
		}
	}
	return errs
}

func requestFor(m *v1beta1.Machine, cause v1beta1.DisruptionCause, why string) *disruption.Request {
	return &disruption.Request{Machine: m, Cause: cause, Action: v1beta1.ActionDelete, By: filingKey.Kind + "/" + filingKey.Name, Message: why}
}

func (sc *scope) beginConsolidation(ctx context.Context, c *autoscale.Consolidation) error {
	var names []string
	for _, m := range c.Machines {
		names = append(names, m.Name)
	}
	if err := sc.writeResize(ctx, c.Resize, v1beta1.DisruptionConsolidation, names...); err != nil {
		return err
	}
	sc.engine.Consolidating(c.Pool, sc.snapshot.Now)
	sc.decided(ctx, c.Pool, corev1.EventTypeNormal, v1beta1.ReasonConsolidating, "Consolidating, as "+c.Why)
	return nil
}

// asJudged reports whether a Node's live pods are only those that were judged, as they were judged.
func asJudged(live []corev1.Pod, judged []*corev1.Pod) bool {
	for i := range live {
		pod := &live[i]
		slimPod(pod)
		if autoscale.Evicted(pod) && !slices.ContainsFunc(judged, func(known *corev1.Pod) bool {
			return known.UID == pod.UID && maps.Equal(known.Annotations, pod.Annotations)
		}) {
			return false
		}
	}
	return true
}

func (sc *scope) removed(ctx context.Context, removal autoscale.Removal) error {
	node := sc.nodes[removal.Machine.NodeName]
	sc.engine.Removed(removal, sc.env.Clock.Now())
	sc.decided(ctx, removal.Pool, corev1.EventTypeNormal, v1beta1.ReasonScaledDown,
		fmt.Sprintf("Removing Machine %s, as %s", removal.Machine.Name, removal.Why))
	for _, pod := range removal.Pods {
		if autoscale.Evicted(pod) {
			sc.event(ctx, pod, corev1.EventTypeNormal, v1beta1.ReasonScaledDown, "The pod is evicted, as the autoscaler removes Node "+removal.Machine.NodeName)
		}
	}
	if !sc.snapshot.Policy.Cordon {
		return nil
	}
	return sc.cordon(ctx, node)
}
