package machine

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// extendToken keeps the bootstrap token alive while the machine is on its way.
func (sc *scope) extendToken(ctx context.Context) error {
	if status := sc.machine.Status; status.CreateRequestedAt == nil || status.NodeRef != nil || sc.state.revoked {
		return nil
	}
	due, err := sc.joiner.Extend(ctx, sc.machine)
	sc.requeueIn(due)
	if blocked, ok := errors.AsType[*framework.Blocker](err); ok {
		// A create that is still being retried gets new user data, with a token that works.
		sc.state.boot = nil
		sc.set(v1beta1.ConditionJoined, metav1.ConditionFalse, blocked.Reason, blocked.Message)
		return nil
	}
	if err != nil {
		return fmt.Errorf("extending the bootstrap token: %w", err)
	}
	return nil
}

// revokeToken ends the bootstrap token. A Machine is linked only after that, so a linked one has none,
// unless a reconcile that had not seen the link created another. The Machine's deletion revokes that one.
func (sc *scope) revokeToken(ctx context.Context) error {
	if sc.state.revoked || (sc.stored.Status.NodeRef != nil && !sc.state.minted && sc.machine.DeletionTimestamp == nil) {
		return nil
	}
	if err := sc.joiner.Revoke(ctx, sc.machine); err != nil {
		return fmt.Errorf("revoking the bootstrap token: %w", err)
	}
	sc.state.revoked = true
	return nil
}
