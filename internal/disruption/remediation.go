package disruption

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Check is the budget of a MachineHealthCheck.
type Check struct {
	Name     string
	Limit    int
	Selected sets.Set[types.UID]
	// Unhealthy holds the Machines that are unhealthy, under remediation or being deleted. One that has gone, and
	// whose replacement is still to come up, is nil.
	Unhealthy map[types.UID]*v1beta1.Machine
}

// Vote is a control-plane Machine that has a voting member in the cluster's etcd, or that had one.
type Vote struct {
	UID  types.UID
	Name string
	// Healthy is true if the member is known to count towards the quorum.
	Healthy, Deleting bool
	// Remediating is true from the start of a remediation until the Machine, or its replacement, is well.
	Remediating bool
}

// checkBudget is a check's account during one decision.
type checkBudget struct {
	*Check
	unhealthy map[types.UID]*v1beta1.Machine
	// blockedDrains counts those of them that wait for a PodDisruptionBudget.
	blockedDrains int
}

func (d *decision) newCheckBudget(check *Check) *checkBudget {
	b := &checkBudget{Check: check, unhealthy: map[types.UID]*v1beta1.Machine{}}
	maps.Copy(b.unhealthy, check.Unhealthy)
	for uid := range d.Leaving {
		if _, counted := b.unhealthy[uid]; !counted && check.Selected.Has(uid) {
			b.unhealthy[uid] = nil
		}
	}
	for _, m := range b.unhealthy {
		if m != nil && m.DeletionTimestamp != nil {
			deleting := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDeleting)
			b.blockedDrains += count(deleting != nil && deleting.Reason == v1beta1.ReasonEvictionBlocked)
		}
	}
	return b
}

func (b *checkBudget) exceeded(m *v1beta1.Machine) *Wait {
	if !b.Selected.Has(m.UID) {
		return nil
	}
	_, counted := b.unhealthy[m.UID]
	used := len(b.unhealthy) + count(!counted)
	// The pods of a Node that is down may be just what those drains wait for.
	if !meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionReady) {
		used -= b.blockedDrains
	}
	if used <= b.Limit {
		return nil
	}
	return waitf(v1beta1.ReasonTooManyUnhealthy, "MachineHealthCheck %s allows only %d unhealthy Machines; look for a common cause, or raise its maxUnhealthy", b.Name, b.Limit)
}

// irreplaceable returns why a Machine that may still serve pods would not be replaced, or nil.
func (d *decision) irreplaceable(r *Request) *Wait {
	c, status := r.Creation, &r.Machine.Status
	idle := status.NodeRef == nil || status.InstanceState == v1beta1.InstanceStopped || status.InstanceState == v1beta1.InstanceGone
	switch {
	case c == nil || r.Action != v1beta1.ActionDelete || idle:
		return nil
	case c.Refused != nil:
		return waitf(c.Refused.Reason, "no replacement could be made: %s", c.Refused.Message)
	case !c.Free.Fits(c.NeedFor(r.Machine), r.Machine):
		return waitf(c.OverQuota.Reason, "no replacement could be made: %s", c.OverQuota.Message)
	}
	return nil
}

// quorum returns why the control plane cannot do without a Machine now, or nil.
func (d *decision) quorum(votes []Vote, r *Request) *Wait {
	if r.Machine.Spec.Role != v1beta1.RoleControlPlane {
		return nil
	}
	var own Vote
	var remediating, leaving string
	voters, healthy := 0, 0
	for _, vote := range votes {
		goes := vote.Deleting || d.Leaving.Has(vote.UID) || d.granted[vote.UID] == v1beta1.ActionDelete
		switch {
		case vote.UID == r.Machine.UID:
			own = vote
			continue
		case vote.Healthy && vote.Deleting:
			leaving = vote.Name
		case vote.Remediating || d.remediated.Has(vote.UID):
			remediating = vote.Name
		case goes:
			leaving = vote.Name
		}
		voters += count(!goes)
		healthy += count(!goes && vote.Healthy && d.granted[vote.UID] == "")
	}
	// A deleted Machine waits for every other member to be healthy, so one that is not must not wait for it in turn.
	if own.Healthy && remediating == "" {
		remediating = leaving
	}
	if r.Cause == v1beta1.DisruptionRemediation && remediating != "" {
		return waitf(v1beta1.ReasonControlPlaneBusy, "the control-plane Machine %s is being remediated or deleted", remediating)
	}
	// No wait can help a control plane of one, whose deleted Machine stays until its replacement serves.
	if !own.Healthy || len(votes) == 1 {
		return nil
	}
	// A member that is only rebooted keeps its seat.
	if voters += count(r.Action != v1beta1.ActionDelete); healthy > voters/2 {
		return nil
	}
	return waitf(v1beta1.ReasonQuorumAtRisk, "without it only %d of etcd's %d voters would be healthy; bring the others back, or replace it with kubectl remuda replace", healthy, voters)
}
