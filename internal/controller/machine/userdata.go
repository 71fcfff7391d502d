package machine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var withdrawing = &framework.Blocker{Reason: v1beta1.ReasonWithdrawing, Message: "the provider is withdrawing the user data"}

// noteExposedUserData runs in the write that links the Machine, so that a restart does not forget the withdrawal.
func (sc *scope) noteExposedUserData() {
	if sc.machine.Spec.Provider.Capabilities().ExposedUserData && sc.machine.Status.CreateRequestedAt != nil {
		sc.report(v1beta1.ConditionUserDataExposed, metav1.ConditionTrue, withdrawing)
	}
}

func (sc *scope) withdrawUserData(ctx context.Context) {
	if !sc.has(v1beta1.ConditionUserDataExposed) {
		return
	}
	o := sc.forbidden()
	if o == nil {
		progress, err := sc.connection.WithdrawUserData(ctx, sc.ref())
		o = sc.pending(progress, err, withdrawing)
	}
	if o != nil {
		sc.report(v1beta1.ConditionUserDataExposed, metav1.ConditionTrue, o)
	} else {
		sc.clear(v1beta1.ConditionUserDataExposed)
	}
}
