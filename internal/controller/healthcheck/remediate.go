package healthcheck

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// decideOnLiveReads decides again, and keeps only the remediations for which the server confirms the caches:
// the short-circuit, the remediations that the checks have recorded, the Machine and its Node.
func (r *reconciler) decideOnLiveReads(ctx context.Context, namespace string, checks []*v1beta1.MachineHealthCheck) (plan, error) {
	s := r.observe(namespace, checks, r.shortCircuit.test(ctx, true))
	live, err := r.env.Remuda.MachineV1beta1().MachineHealthChecks(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return plan{}, err
	}
	// Both are sorted by name.
	if !slices.EqualFunc(live.Items, checks, func(a v1beta1.MachineHealthCheck, b *v1beta1.MachineHealthCheck) bool {
		return a.ResourceVersion == b.ResourceVersion
	}) {
		return plan{}, pool.ErrStale
	}

	confirmed := map[types.UID]bool{}
	for {
		v, unconfirmed := decide(s), false
		for _, o := range r.outstanding(v.remediations) {
			if confirmed[o.record.UID] {
				continue
			}
			blocker, err := r.confirm(ctx, o)
			if err != nil {
				return plan{}, err
			}
			o.target.zoneBlocker, confirmed[o.record.UID] = blocker, true
			unconfirmed = unconfirmed || blocker != nil
		}
		if !unconfirmed {
			return v, nil
		}
	}
}

// confirm returns why a remediation must not be applied after all, or nil.
func (r *reconciler) confirm(ctx context.Context, o remediation) (*framework.Blocker, error) {
	m, err := r.env.Remuda.MachineV1beta1().Machines(o.target.Namespace).Get(ctx, o.target.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if m.ResourceVersion != o.target.ResourceVersion {
		return nil, pool.ErrStale
	}

	name := framework.NodeName(m)
	node, err := r.env.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		node = nil
	case err != nil:
		return &framework.Blocker{Reason: v1beta1.ReasonNodesUnreadable, Message: fmt.Sprintf("its Node cannot be read: %v", err)}, nil
	case m.Status.FailureReason == "" && (m.Status.NodeRef == nil || m.Status.NodeRef.UID != node.UID):
		return &framework.Blocker{Reason: v1beta1.ReasonNodeNotLinked, Message: fmt.Sprintf("a Node named %s exists and is not linked to it; see its Joined condition", name)}, nil
	}
	if diagnose(&o.check.Spec, m, node, o.target.clockStart, r.env.Clock.Now()).health != due {
		return &framework.Blocker{Reason: v1beta1.ReasonCacheBehind, Message: "a live read of its Node does not bear that out"}, nil
	}
	if o.record.Action == v1beta1.RemediationExternal {
		if err := r.external.begin(ctx, m, o.record, true); err != nil {
			return &framework.Blocker{Reason: v1beta1.ReasonTemplateUnusable, Message: err.Error()}, nil
		}
	}
	return nil, nil
}

func (r *reconciler) apply(ctx context.Context, o remediation) (err error) {
	m := o.target.Machine
	machines := r.env.Remuda.MachineV1beta1().Machines(m.Namespace)
	switch o.record.Action {
	case v1beta1.RemediationReboot:
		_, err = machines.Reboot(ctx, m.Name, &v1beta1.RebootRequest{ObjectMeta: metav1.ObjectMeta{Name: m.Name, UID: m.UID}}, metav1.CreateOptions{})
	case v1beta1.RemediationExternal:
		err = r.external.begin(ctx, m, o.record, false)
	case v1beta1.RemediationReplace:
		// The annotation tells the pool that this was a failure. Its write fails if the Machine has changed since it was confirmed.
		marked := m.DeepCopy()
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, v1beta1.RemediatedAnnotation, o.record.Cause)
		if _, err = patch.Object(ctx, machines, m, marked); err == nil {
			err = machines.Delete(ctx, m.Name, *metav1.NewPreconditionDeleteOptions(string(m.UID)))
		}
	}
	if err != nil {
		return fmt.Errorf("remediating Machine %s: %w", m.Name, err)
	}
	r.env.Recorder.Eventf(o.check, corev1.EventTypeWarning, v1beta1.ReasonRemediation, "%s for Machine %s: %s", o.record.Action, m.Name, o.record.Cause)
	return nil
}
