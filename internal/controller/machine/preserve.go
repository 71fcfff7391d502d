package machine

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// keepForInspection holds a drained machine back from its destruction until its time is up.
func (d *deletion) keepForInspection(ctx context.Context) (*framework.Blocker, error) {
	m, kept := d.machine, d.machine.Status.Preservation
	if kept == nil || !d.now.Before(kept.Until.Time) || !d.listed() {
		return nil, nil
	}
	stuck := stuckPods(d.plan)
	if len(stuck) > 0 && kept.HealthCheck != "" {
		d.env.Recorder.Eventf(m, corev1.EventTypeWarning, v1beta1.ReasonNotPreserved, "The machine is not kept, because %s cannot start elsewhere while it runs", summarizeNames(stuck))
		m.Status.Preservation = nil
		return nil, nil
	}
	if kept.Since == nil {
		origin := m.OriginOf(v1beta1.HistoryDelete)
		if origin.Message = "until " + kept.Until.UTC().Format(time.RFC3339); kept.RequestedBy != "" {
			origin.RequestedBy = kept.RequestedBy
		}
		kept.Since = d.timestamp()
		m.Record(v1beta1.HistoryPreserve, d.now, origin)
		if node := d.nodeOrCandidate(); node != nil && d.dead(node) {
			d.clearPods(ctx, node)
		}
	}
	d.requeueIn(kept.Until.Sub(d.now))
	wait := framework.Blockerf(v1beta1.ReasonPreserved, "the machine is kept for inspection until %s; kubectl remuda preserve --for 0s ends that", kept.Until.UTC().Format(time.RFC3339))
	if len(stuck) > 0 {
		wait.Message += ". Until then, or until you stop the instance, " + summarizeNames(stuck) + " cannot start elsewhere"
	}
	return wait, nil
}

// stuckPods names those that a silent kubelet has not ended, and whose successors wait for their name or their volumes.
func stuckPods(plan drainPlan) (names []string) {
	for _, pod := range plan.stay {
		owner := metav1.GetControllerOfNoCopy(pod)
		if pod.DeletionTimestamp != nil && ((owner != nil && owner.Kind == "StatefulSet") ||
			slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil })) {
			names = append(names, podName(pod))
		}
	}
	return names
}
