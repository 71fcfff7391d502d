package controlplane

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var filingKey = disruption.Key{Kind: "ControlPlaneMachineSet", Namespace: v1beta1.SystemNamespace, Name: v1beta1.ControlPlaneMachineSetName}

// cause is why the set replaces a Machine.
func (m *machine) cause() v1beta1.DisruptionCause {
	switch {
	case m.unwanted:
		return v1beta1.DisruptionReplace
	case m.overdue:
		return v1beta1.DisruptionOverduePatch
	case m.outdated != "":
		return v1beta1.DisruptionRollout
	}
	return v1beta1.DisruptionWithdrawal
}

// askerFor returns the user behind a Machine's replacement, or else the set.
func (o *observation) askerFor(m *machine, cause v1beta1.DisruptionCause) string {
	self, status := filingKey.Kind+"/"+filingKey.Name, &o.objects[m].Status
	switch edit := o.set.Status.LastEdit; {
	case cause == v1beta1.DisruptionReplace:
		return cmp.Or(status.ReplaceRequestedBy, self)
	case cause == v1beta1.DisruptionRollout && edit != nil && len(status.Drift) == 0:
		return edit.RequestedBy
	}
	return self
}

// originOf says why a step creates a Machine.
func (o *observation) originOf(next step) v1beta1.Origin {
	if next.replaces == nil {
		return v1beta1.Origin{Cause: v1beta1.CauseReplacement, RequestedBy: filingKey.Kind + "/" + filingKey.Name, Message: next.progress.Message}
	}
	return v1beta1.Origin{Cause: string(next.cause), RequestedBy: o.askerFor(next.replaces, next.cause), Message: next.progress.Message}
}

// ask has the gate delete a step's Machine, or allow its replacement to begin. It returns why not, or nil.
func (r reconciler) ask(ctx context.Context, o *observation, next step) (*framework.Blocker, error) {
	m := cmp.Or(next.delete, next.replaces)
	if next.delete != nil && meta.IsStatusConditionTrue(o.objects[m].Status.Conditions, v1beta1.ConditionInterrupted) {
		next.cause = v1beta1.DisruptionInterruption
	}
	filing := &disruption.Filing{Key: filingKey, Requests: []*disruption.Request{{
		Machine: o.objects[m], Cause: next.cause, Action: v1beta1.ActionDelete, Covered: next.delete != nil,
		By: o.askerFor(m, next.cause), Message: next.progress.Message,
	}}}
	for _, voter := range o.voters() {
		vote := disruption.Vote{Name: voter.String(), Healthy: voter.healthy}
		if voter.machine != nil {
			vote.UID, vote.Deleting = o.objects[voter.machine].UID, voter.machine.deleting
		}
		filing.EtcdVotes = append(filing.EtcdVotes, vote)
	}
	outcome, err := r.gate.Ask(ctx, filing, disruption.Asker{Wake: r.wake})
	if err != nil {
		return next.progress, err
	}
	switch answer := outcome.Answers[0]; answer.Verdict {
	case disruption.Waits:
		return framework.Blockerf(answer.Wait.Reason, "%s waits, because %s", m.name, answer.Wait.Message), nil
	case disruption.Moot:
		return next.progress, nil
	}
	return nil, nil
}
