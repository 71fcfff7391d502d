package autoscaler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
)

// maxEvents bounds a burst of events, since the recorder drops what its queue has no space for.
const maxEvents = 200

// logsEvents is the logVerbosity from which events are logged too.
const logsEvents = 4

type eventKey struct {
	about           types.UID
	reason, message string
}

// tell records each event that is new, so that a cluster at rest causes no write. It
// reports whether some had to wait.
func (sc *scope) tell(ctx context.Context, events []autoscale.Event) (untold bool) {
	told, budget := map[eventKey]bool{}, maxEvents
	for _, event := range events {
		var about pool.Object = event.Pod
		if event.Pod == nil {
			about = sc.objects[event.Pool.UID].Object
		}
		key := eventKey{about.GetUID(), event.Reason, event.Message}
		if !told[key] && !sc.told[key] {
			if budget == 0 {
				untold = true
				continue
			}
			budget--
			sc.event(ctx, about, corev1.EventTypeNormal, event.Reason, event.Message)
		}
		told[key] = true
	}
	sc.told = told
	return untold
}

// decided tells of something that was done to a pool, and counts it.
func (sc *scope) decided(ctx context.Context, about *autoscale.Pool, kind, reason, message string) {
	target := sc.objects[about.UID]
	sc.env.CountDecision(framework.PoolName{Namespace: target.GetNamespace(), Kind: target.Kind, Name: target.GetName()}, reason)
	sc.event(ctx, target.Object, kind, reason, message)
}

func (sc *scope) event(ctx context.Context, about pool.Object, kind, reason, message string) {
	sc.env.Recorder.Event(about, kind, reason, message)
	if sc.config.Spec.LogVerbosity >= logsEvents {
		klog.FromContext(ctx).Info(message, "reason", reason, "object", klog.KObj(about))
	}
}
