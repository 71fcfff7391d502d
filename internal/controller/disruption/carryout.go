package disruption

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const parallelism = 32

// carryOut acts on a filing's grants, and leaves in the outcome what became of each.
func (g *Gate) carryOut(ctx context.Context, filing *disruption.Filing, asker disruption.Asker, outcome *disruption.Outcome) error {
	var granted []*disruption.Request
	for i, r := range filing.Requests {
		if outcome.Answers[i].Verdict == disruption.Granted {
			granted = append(granted, r)
		}
	}
	var unconfirmed error
	if len(granted) > 0 && asker.Confirm != nil {
		unconfirmed = asker.Confirm(ctx, granted)
	}
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, r := range filing.Requests {
		answer := &outcome.Answers[i]
		if answer.Verdict != disruption.Granted {
			continue
		}
		if *answer = (disruption.Answer{Verdict: disruption.Moot, Err: unconfirmed}); unconfirmed != nil {
			continue
		}
		group.Go(func() error {
			answer.Err = framework.Guard(ctx, func() error {
				wait, err := g.disrupt(ctx, r, asker)
				if wait != nil {
					answer.Verdict, answer.Wait = disruption.Waits, wait
				} else if err == nil {
					answer.Verdict = disruption.Granted
				}
				return err
			})
			return answer.Err
		})
	}
	return errors.Join(unconfirmed, group.Wait())
}

// disrupt writes a grant and acts on it, or returns why it lapses.
func (g *Gate) disrupt(ctx context.Context, r *disruption.Request, asker disruption.Asker) (wait *disruption.Wait, err error) {
	m, client := r.Machine, g.env.Remuda.MachineV1beta1().Machines(r.Machine.Namespace)
	if asker.Prepare != nil {
		if m, err = asker.Prepare(ctx, r); err != nil {
			return nil, err
		}
	}
	marked := m.DeepCopy()
	marked.Status.Disruption = &v1beta1.Disruption{
		Cause: r.Cause, Action: r.Action, RequestedBy: r.By, Message: r.Message, GrantedAt: metav1.NewTime(g.env.Clock.Now()),
	}
	origin := marked.Status.Disruption.Origin()
	if r.Action == v1beta1.ActionExternal {
		marked.Record(v1beta1.HistoryRemediate, g.env.Clock.Now(), origin)
	}
	meta.RemoveStatusCondition(&marked.Status.Conditions, v1beta1.ConditionDisruptionBlocked)
	g.setState(m, writing)
	if m, err = patch.Status(ctx, client, m, marked); err != nil {
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			g.setState(r.Machine, reserved)
		}
		return nil, fmt.Errorf("granting the disruption of Machine %s: %w", r.Machine.Name, err)
	}

	var pods []corev1.Pod
	if r.PodsMatter() {
		if pods, wait, err = g.closeNode(ctx, r); wait != nil || err != nil {
			return wait, err
		}
	}
	if asker.Commit != nil {
		if err := asker.Commit(ctx, r, pods); err != nil || r.Action != v1beta1.ActionDelete {
			if err == nil && r.Action == v1beta1.ActionExternal {
				g.env.Announce(ctx, m, v1beta1.HistoryRemediate, origin)
			}
			return nil, err
		}
	}
	// The taint may have changed the Machine's status.
	if r.PodsMatter() {
		if m, err = client.Get(ctx, m.Name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
	}
	// With the version, a delete that is delayed on its way cannot arrive after its grant has lapsed.
	err = client.Delete(ctx, m.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &r.Machine.UID, ResourceVersion: &m.ResourceVersion}})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("deleting Machine %s: %w", m.Name, err)
	}
	g.setState(m, deleted)
	return nil, nil
}

// closeNode shuts a Node to new pods, and then makes sure that none has slipped in which objects.
func (g *Gate) closeNode(ctx context.Context, r *disruption.Request) ([]corev1.Pod, *disruption.Wait, error) {
	node, err := g.setTaint(ctx, r.Machine, true)
	if err != nil {
		return nil, nil, err
	}
	pods, occupancy := g.pods.readNode(ctx, r.Machine.Status.NodeRef.Name, node)
	g.mu.Lock()
	r.Occupancy = occupancy
	g.mu.Unlock()
	return pods, disruption.Objection(r, occupancy, g.doNotDisruptTimeout(), g.env.Clock.Now()), nil
}

// setTaint adds or removes DisruptedTaint, and returns the live Node, or nil if the Machine has none.
func (g *Gate) setTaint(ctx context.Context, m *v1beta1.Machine, wanted bool) (node *corev1.Node, err error) {
	ref, nodes := m.Status.NodeRef, g.env.Kube.CoreV1().Nodes()
	if ref == nil {
		return nil, nil
	}
	ours := func(taint corev1.Taint) bool { return taint.Key == v1beta1.DisruptedTaint }
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := nodes.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil || live.UID != ref.UID {
			return err
		}
		if node = live.DeepCopy(); wanted == slices.ContainsFunc(node.Spec.Taints, ours) {
			return nil
		}
		if node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, ours); wanted {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: v1beta1.DisruptedTaint, Effect: corev1.TaintEffectNoSchedule})
		}
		_, err = patch.Object(ctx, nodes, live, node)
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("updating the taints of Node %s: %w", ref.Name, err)
	}
	return node, nil
}
