package machine

import (
	"context"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// announce tells of the steps that a write of the status has just put on record.
func (sc *scope) announce(ctx context.Context, before, after *v1beta1.Machine) {
	if before.Status.ProvisionedAt == nil && after.Status.ProvisionedAt != nil {
		created, _ := after.Latest(v1beta1.HistoryCreate)
		sc.env.Announce(ctx, after, v1beta1.HistoryCreate, created.Origin)
	}
	for _, action := range []v1beta1.HistoryAction{v1beta1.HistoryJoin, v1beta1.HistoryDrain} {
		_, had := before.Latest(action)
		if entry, has := after.Latest(action); has && !had {
			sc.env.Announce(ctx, after, action, entry.Origin)
		}
	}
	if _, known := after.Latest(v1beta1.HistoryCreate); known && before.Status.FirstUsableAt == nil && after.Status.FirstUsableAt != nil && after.Status.CreateRequestedAt != nil {
		sc.env.ObserveUsable(after)
	}
}

// noteFailedReboot corrects the entry that was written before the cloud was asked.
func (sc *scope) noteFailedReboot(err error) {
	history := sc.machine.Status.History
	for i, entry := range slices.Backward(history) {
		if entry.Action == v1beta1.HistoryReboot {
			entry.Message = "the reboot failed: " + err.Error()
			history[i].Origin = entry.Bounded()
			return
		}
	}
}
