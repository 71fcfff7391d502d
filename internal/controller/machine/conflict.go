package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// original returns the Machine of which this one is a copy, or nil. The cache gets Machines in the
// order of their creation, so whenever it has a copy it has the original.
func (sc *scope) original() *v1beta1.Machine {
	m := sc.machine
	claimants := sc.env.Machines(framework.ByKey, m.Spec.Key)
	if m.Status.CreateRequestedAt == nil {
		// An instance that a Machine created carries its key, and is its own whoever else names it.
		claimants = append(claimants, sc.env.Machines(byProviderID, sc.connections.NormalizeProviderID(m.Spec.ProviderID))...)
	}
	if oldest := slices.MinFunc(append(claimants, m), seniority); oldest.UID != m.UID {
		return oldest
	}
	return nil
}

// seniority orders the Machines with a key. Creation times have whole seconds, so among equals the one
// that has begun to act comes first.
func seniority(a, b *v1beta1.Machine) int {
	idle := func(m *v1beta1.Machine) int {
		if m.Status.CreateRequestedAt == nil && m.Status.ProvisionedAt == nil {
			return 1
		}
		return 0
	}
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(idle(a), idle(b)), cmp.Compare(a.UID, b.UID))
}

// reconcileConflict leaves the instance, the token and the Node to the original.
func (sc *scope) reconcileConflict(ctx context.Context, original *v1beta1.Machine) error {
	if sc.machine.DeletionTimestamp != nil {
		return sc.removeFinalizer(ctx, v1beta1.HistoryForget, "it was a copy of another Machine")
	}
	message := fmt.Sprintf("Machine %s/%s is older, and has the same key or providerID; deleting this copy touches nothing", original.Namespace, original.Name)
	sc.set(v1beta1.ConditionConflict, metav1.ConditionTrue, v1beta1.ReasonCopy, message)
	sc.set(v1beta1.ConditionReady, metav1.ConditionFalse, v1beta1.ConditionConflict, message)
	sc.set(v1beta1.ConditionUsable, metav1.ConditionFalse, v1beta1.ConditionConflict, message)
	return nil
}
