package machine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// untagPatience is how long a release waits for a cloud that answers with errors.
const untagPatience = time.Minute

// release lets a deleted Machine go, and leaves its instance and Node running.
func (sc *scope) release(ctx context.Context) error {
	m := sc.machine
	if err := sc.reopenNode(ctx); err != nil {
		return err
	}
	if how := m.Annotations[v1beta1.ReleaseAnnotation]; how != "" {
		if err := sc.unmarkNode(ctx); err != nil {
			return err
		}
		if o := sc.untag(ctx, how == v1beta1.ReleaseHandBack); o != nil {
			sc.report(v1beta1.ConditionDeleting, metav1.ConditionTrue, o)
			return nil
		}
	}
	sc.env.Recorder.Eventf(m, corev1.EventTypeNormal, v1beta1.ReasonInstanceReleased, "The instance %s and its Node keep running", m.Spec.InstanceName)
	return sc.removeFinalizer(ctx, v1beta1.HistoryRelease, "")
}

// untag gives up where it must, since a release is also the last resort for a Machine whose cloud is gone. An instance
// that was never complete keeps its tags, and so shows as an orphan.
func (sc *scope) untag(ctx context.Context, handBack bool) *framework.Blocker {
	if sc.machine.Spec.ProviderID == "" {
		return nil
	}
	o := sc.forbidden()
	hopeless := o != nil && o != connecting
	if o == nil {
		progress, err := sc.connection.Release(ctx, sc.ref(), handBack)
		o = sc.pending(progress, err, &framework.Blocker{Reason: v1beta1.ReasonReleasing, Message: "the cloud is removing Remuda's tags"})
		if err == nil {
			delete(sc.state.since, "untag")
			return o
		}
		hopeless = cloud.KindOf(err) == cloud.InvalidConfig
	}
	if !hopeless && sc.withinGracePeriod("untag", untagPatience) {
		return o
	}
	sc.env.Recorder.Eventf(sc.machine, corev1.EventTypeWarning, v1beta1.ReasonTagsKept, "The instance %s keeps Remuda's tags: %s", sc.machine.Spec.InstanceName, o.Message)
	return nil
}

// unmarkNode removes the keys that are Remuda's own. Those that the Machine's spec gave stay, since pods rely on them.
func (sc *scope) unmarkNode(ctx context.Context) error {
	node := sc.env.NodeOf(sc.machine)
	if node == nil {
		return nil
	}
	ours := func(key, _ string) bool {
		return strings.HasPrefix(key, v1beta1.GroupName+"/") || key == v1beta1.NamespaceLabel
	}
	unmarked := withoutStatus(node)
	maps.DeleteFunc(unmarked.Labels, ours)
	maps.DeleteFunc(unmarked.Annotations, ours)
	unmarked.Spec.Taints = slices.DeleteFunc(unmarked.Spec.Taints, func(taint corev1.Taint) bool { return ours(taint.Key, "") })
	return sc.patchNode(ctx, node, unmarked)
}
