package autoscaler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/autoscale"
	"github.com/remuda-io/remuda/internal/pool"
)

// maxEvents bounds a burst of events, since the recorder drops what its queue has no space for.
const maxEvents = 200

// logsEvents is the logVerbosity from which events are logged too.
const logsEvents = 4

type noteKey struct {
	about           types.UID
	reason, message string
}

// tell records each event that is new, so that a cluster at rest causes no write. It
// reports whether some had to wait.
func (r *scope) tell(ctx context.Context, notes []autoscale.Event) (untold bool) {
	told, budget := map[noteKey]bool{}, maxEvents
	for _, note := range notes {
		var about pool.Object = note.Pod
		if note.Pod == nil {
			about = r.objects[note.Pool.UID].Object
		}
		key := noteKey{about.GetUID(), note.Reason, note.Message}
		if !told[key] && !r.told[key] {
			if budget == 0 {
				untold = true
				continue
			}
			budget--
			r.event(ctx, about, corev1.EventTypeNormal, note.Reason, note.Message)
		}
		told[key] = true
	}
	r.told = told
	return untold
}

func (r *scope) event(ctx context.Context, about pool.Object, kind, reason, message string) {
	r.env.Recorder.Event(about, kind, reason, message)
	if r.config.Spec.LogVerbosity >= logsEvents {
		klog.FromContext(ctx).Info(message, "reason", reason, "object", klog.KObj(about))
	}
}
