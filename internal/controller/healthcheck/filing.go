package healthcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var actions = map[v1beta1.RemediationAction]v1beta1.DisruptionAction{
	v1beta1.RemediationReplace: v1beta1.ActionDelete, v1beta1.RemediationReboot: v1beta1.ActionReboot, v1beta1.RemediationExternal: v1beta1.ActionExternal,
}

func keyOf(namespace string) disruption.Key {
	return disruption.Key{Kind: "MachineHealthCheck", Namespace: namespace}
}

// file puts the remediations that are due to the gate, in their order, with the budgets of all checks.
func (d *decider) file(namespace string) *disruption.Filing {
	filing := &disruption.Filing{Key: keyOf(namespace), EtcdVotes: d.votes()}
	for _, w := range d.states {
		check := &disruption.Check{Name: w.Name, Limit: w.limit, Selected: sets.KeySet(w.diagnoses), Unhealthy: map[types.UID]*v1beta1.Machine{}}
		for uid := range w.unhealthy {
			if check.Unhealthy[uid] = nil; d.byUID[uid] != nil {
				check.Unhealthy[uid] = d.byUID[uid].Machine
			}
		}
		filing.Checks = append(filing.Checks, check)
	}
	for _, o := range d.due {
		filing.Requests = append(filing.Requests, &disruption.Request{
			Machine: o.target.Machine, Cause: v1beta1.DisruptionRemediation, Action: actions[o.record.Action],
			By: "MachineHealthCheck/" + o.check.Name, Message: o.record.Cause, Blocker: (*disruption.Wait)(cmp.Or(d.stopped, o.blocker())),
		})
	}
	return filing
}

// blocker returns what the check itself has found against a remediation, or nil.
func (o *remediation) blocker() *framework.Blocker {
	switch p := o.target; {
	case p.controlPlane() && p.pool == "":
		return &framework.Blocker{Reason: v1beta1.ReasonNoPool, Message: "no Active ControlPlaneMachineSet manages it"}
	case o.record.Action == v1beta1.RemediationReboot:
		return cmp.Or(p.zoneBlocker, p.unreachable)
	case o.record.Action == v1beta1.RemediationReplace:
		return cmp.Or(p.zoneBlocker, p.unreachable, p.irreplaceable)
	default:
		return p.zoneBlocker
	}
}

// votes describes the control plane by its Nodes. The etcd members themselves are checked again before a drain.
func (d *decider) votes() []disruption.Vote {
	votes := map[types.UID]disruption.Vote{}
	for _, p := range d.targets {
		if p.controlPlane() && p.Status.NodeRef != nil {
			votes[p.UID] = disruption.Vote{UID: p.UID, Name: p.Name, Healthy: framework.NodeReady(p.node), Deleting: p.DeletionTimestamp != nil}
		}
	}
	for _, w := range d.states {
		for _, record := range w.Status.Remediations {
			if record.Pool == controlPlanePool {
				vote := cmp.Or(votes[record.UID], disruption.Vote{UID: record.UID, Name: record.Machine, Deleting: true})
				vote.Remediating = true
				votes[record.UID] = vote
			}
		}
	}
	return slices.SortedFunc(maps.Values(votes), func(a, b disruption.Vote) int { return cmp.Compare(a.Name, b.Name) })
}

// begin enters a remediation that the gate has granted in its check's status.
func (d *decider) begin(o remediation) {
	w := o.check
	if i := slices.IndexFunc(w.Status.Remediations, func(other v1beta1.Remediation) bool { return other.Machine == o.target.Name }); i < 0 {
		w.Status.Remediations = append(w.Status.Remediations, o.record)
	} else {
		w.Status.Remediations[i] = o.record
	}
	d.charge(w, o.record)
	if o.record.Action == v1beta1.RemediationReboot {
		d.rebooting(w, o.target, o.record)
	}
	d.plan.remediations = append(d.plan.remediations, o)
}

// conclude completes the checks' statuses. The answers are in the order of d.due, and may be missing.
func (d *decider) conclude(answers []disruption.Answer) plan {
	for _, w := range d.states {
		w.blocker = nil
	}
	for i, answer := range answers {
		if o := d.due[i]; answer.Wait != nil && o.check.blocker == nil {
			o.check.blocker = &framework.Blocker{Reason: answer.Wait.Reason, Message: fmt.Sprintf("Machine %s needs remediation, but %s", o.target.Name, answer.Wait.Message)}
		}
	}
	d.plan.checks = nil
	for _, w := range d.states {
		d.report(w)
		d.plan.checks = append(d.plan.checks, w.MachineHealthCheck)
	}
	return d.plan
}
