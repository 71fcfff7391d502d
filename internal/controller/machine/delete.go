package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// A deletionStep returns what blocks it, or nil when it is done. Every step can be repeated.
type deletionStep func(context.Context) (*framework.Blocker, error)

// deletion is one reconciliation of a deleted Machine. It goes through all the steps again, so that each attempt to
// destroy the instance rests on what has just been seen.
type deletion struct {
	*scope
	// node is as the server has just shown it, or nil if there is nothing to drain.
	node *corev1.Node
	plan drainPlan
	// draining is true once the deletion has found a Node to drain.
	draining bool
	// evicting is true if the deletion stands at a step that evicts.
	evicting    bool
	confirmedAt time.Time
}

// reconcileDelete takes a deleted Machine's pods, instance and Node away, in that order, and then removes the
// finalizer.
func (sc *scope) reconcileDelete(ctx context.Context) error {
	m, d := sc.machine, &deletion{scope: sc}
	defer func() { sc.state.evictions.wanted.Store(d.evicting) }()
	if !slices.Contains(m.Finalizers, v1beta1.MachineFinalizer) {
		return nil
	}
	if sc.connection != nil {
		sc.connection.Yield(m.Spec.Key)
	}
	if err := sc.revokeToken(ctx); err != nil {
		return err
	}
	if m.Spec.Deletion.Instance == v1beta1.InstanceRelease {
		return sc.release(ctx)
	}

	if o, err := d.takeSteps(ctx); o != nil || err != nil {
		if err != nil && !apierrors.IsConflict(err) {
			o = &framework.Blocker{Reason: v1beta1.ReasonDeletionError, Message: sc.steady(err).Error()}
		}
		if o != nil {
			sc.report(v1beta1.ConditionDeleting, metav1.ConditionTrue, o)
		}
		return err
	}
	if err := sc.joiner.Release(ctx, m); err != nil {
		sc.set(v1beta1.ConditionDeleting, metav1.ConditionTrue, v1beta1.ReasonReleasing, err.Error())
		return fmt.Errorf("releasing the machine's addresses and subscription: %w", err)
	}
	if !sc.touchedCloud() {
		return sc.removeFinalizer(ctx, v1beta1.HistoryForget, "it never had an instance")
	}
	return sc.removeFinalizer(ctx, v1beta1.HistoryDestroy, "")
}

func (d *deletion) takeSteps(ctx context.Context) (*framework.Blocker, error) {
	hooks := d.machine.Spec.LifecycleHooks
	steps := []deletionStep{
		d.awaitPermission,
		d.awaitNextAttempt,
		awaitHooks(v1beta1.ReasonPreDrainHook, hooks.PreDrain),
		d.awaitBeingSpare,
		d.awaitStore,
		d.closeNode,
		d.leaveLoadBalancersFirst,
		d.evictPods,
		d.awaitDetach,
		d.keepForInspection,
		awaitHooks(v1beta1.ReasonPreTerminateHook, hooks.PreTerminate),
		d.stopDaemons,
		d.leaveLoadBalancers,
		d.awaitGuard(ControlPlaneGuard.BeforeTerminate),
		d.destroyInstance,
		d.deleteNode,
	}
	if d.state.destroyed {
		steps = []deletionStep{d.awaitPermission, d.deleteNode}
	}
	for _, step := range steps {
		if o, err := step(ctx); o != nil || err != nil {
			return o, err
		}
	}
	return nil, nil
}

// touchedCloud is false if the cloud cannot have anything of this Machine, so that one which never
// worked, for want of a password, say, can be deleted without it.
func (sc *scope) touchedCloud() bool {
	m := sc.machine
	return m.Status.CreateRequestedAt != nil || m.Spec.ProviderID != "" || (sc.connection != nil && sc.connection.Find(m.Spec.Key, "") != nil)
}

// awaitPermission keeps a Node from being drained while its instance could not be destroyed.
func (sc *scope) awaitPermission(context.Context) (*framework.Blocker, error) {
	if !sc.touchedCloud() {
		return nil, nil
	}
	o := sc.forbidden()
	if o != nil {
		sc.state.lastAttempt = nil
	}
	if o != nil && o != connecting && o.Reason != v1beta1.ReasonHold && o.Reason != v1beta1.ReasonPaused {
		return &framework.Blocker{Reason: o.Reason, Message: o.Message + ". To leave the instance behind, use kubectl remuda release"}, nil
	}
	return o, nil
}

func (sc *scope) awaitGuard(question func(ControlPlaneGuard, context.Context, *v1beta1.Machine) (string, error)) deletionStep {
	return func(ctx context.Context) (*framework.Blocker, error) { return sc.ask(ctx, question), nil }
}

func awaitHooks(reason string, hooks []v1beta1.LifecycleHook) deletionStep {
	return func(context.Context) (*framework.Blocker, error) {
		if len(hooks) == 0 {
			return nil, nil
		}
		var names []string
		for _, hook := range hooks {
			names = append(names, fmt.Sprintf("%s (owner %s)", hook.Name, hook.Owner))
		}
		return &framework.Blocker{Reason: reason, Message: "waiting for these to be removed from spec.lifecycleHooks: " + strings.Join(names, ", ")}, nil
	}
}

// pending turns the outcome of a step in the cloud into what blocks the Machine, if anything.
func (sc *scope) pending(progress cloud.Progress, err error, working *framework.Blocker) *framework.Blocker {
	if err == nil && progress.Done {
		return nil
	}
	sc.requeueIn(progress.RetryAfter)
	if err != nil {
		return cloudBlocker(err)
	}
	return working
}

// deleteNode looks for the Node once more, since one may have registered during the deletion.
func (sc *scope) deleteNode(ctx context.Context) (*framework.Blocker, error) {
	node, err := sc.ownNode(ctx)
	if node == nil || err != nil {
		return nil, err
	}
	if !framework.NodeReady(node) && sc.machine.Spec.Deletion.Drain != v1beta1.DrainSkip {
		sc.clearPods(ctx, node)
	}
	klog.FromContext(ctx).Info("Deleting a Node", "node", node.Name)
	err = sc.env.Kube.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("deleting Node %s: %w", node.Name, err)
	}
	return nil, nil
}

// ownNode returns the Machine's Node, linked or not, and nil only if the server says that there is none.
func (sc *scope) ownNode(ctx context.Context) (*corev1.Node, error) {
	m := sc.machine
	if m.Status.CreateRequestedAt == nil && m.Status.ProvisionedAt == nil &&
		(sc.connection == nil || sc.connection.Find(m.Spec.Key, m.Spec.ProviderID) == nil) {
		return nil, nil // naming an instance, without having adopted it, gives no right to its Node
	}
	if node := sc.nodeOrCandidate(); node != nil {
		return node, nil
	}
	if m.Status.NodeRef != nil && m.Status.NodeRef.Name != m.Spec.InstanceName {
		return sc.liveNode(ctx, *m.Status.NodeRef)
	}
	node, err := sc.liveNode(ctx, v1beta1.NodeReference{Name: m.Spec.InstanceName})
	if node != nil {
		node, _ = sc.verifyNode(node)
	}
	return node, err
}

// removeFinalizer tells the server, for the Machine's record, how the deletion has ended.
func (sc *scope) removeFinalizer(ctx context.Context, end v1beta1.HistoryAction, detail string) error {
	m := sc.stored.DeepCopy()
	m.Finalizers = slices.DeleteFunc(m.Finalizers, func(finalizer string) bool { return finalizer == v1beta1.MachineFinalizer })
	if len(m.Finalizers) == len(sc.stored.Finalizers) {
		return nil
	}
	deleted, _ := m.Latest(v1beta1.HistoryDelete)
	deleted.Message = cmp.Or(detail, deleted.Message)
	v1beta1.SetOrigin(m, v1beta1.HistoryEntry{Action: end, Origin: deleted.Origin})
	switch _, err := patch.Object(ctx, sc.env.Remuda.MachineV1beta1().Machines(m.Namespace), sc.stored, m); {
	case err == nil:
		sc.env.Announce(ctx, m, end, deleted.Origin)
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	sc.state.finished = true
	return nil
}
