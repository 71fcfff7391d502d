package controlplane

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/summary"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// CreateBlocker returns why the set would not replace a Machine that was deleted now, or nil. Deleting a
// failed replacement is how that state ends, so that does not count.
func (g *Guard) CreateBlocker() *framework.Blocker {
	set := activeSet(g.env)
	if set == nil {
		return framework.Blockerf(v1beta1.ReasonInactive, "no Active ControlPlaneMachineSet would replace it")
	}
	if halt := meta.FindStatusCondition(set.Status.Conditions, v1beta1.ConditionDegraded); halt != nil && halt.Status == metav1.ConditionTrue && halt.Reason != v1beta1.ReasonFailedReplacement {
		return framework.Blockerf(halt.Reason, "the ControlPlaneMachineSet has halted: %s", halt.Message)
	}
	return sitesOf(g.env, set).Blocker
}

// Refilling reports whether the set is about to add to so many Machines. One that waits for an unhealthy
// member is not, and may be waiting for that member's remediation.
func (g *Guard) Refilling(living int) bool {
	set := activeSet(g.env)
	if set == nil {
		return false
	}
	progress := meta.FindStatusCondition(set.Status.Conditions, v1beta1.ConditionProgressing)
	return living < int(ptr.Deref(set.Spec.Replicas, 3)) && (progress == nil || progress.Reason != v1beta1.ReasonUnhealthy)
}

func activeSet(env *framework.Env) *v1beta1.ControlPlaneMachineSet {
	set, err := env.Informers.Machine().V1beta1().ControlPlaneMachineSets().Lister().ControlPlaneMachineSets(v1beta1.SystemNamespace).Get(v1beta1.ControlPlaneMachineSetName)
	if err != nil || set.Spec.State != v1beta1.ControlPlaneActive {
		return nil
	}
	return set
}

// preview says what an Inactive set would do.
func (s *state) preview() *framework.Blocker {
	stale := filter(s.machines, func(m *machine) bool { return m.outdated != "" })
	if len(stale) == 0 {
		return framework.Blockerf(v1beta1.ReasonInactive, "Every Machine matches the template")
	}
	return framework.Blockerf(v1beta1.ReasonInactive, "Once Active, the set would replace %d of its Machines: %s", len(stale), describeStale(stale[0]))
}

func (r reconciler) report(ctx context.Context, o *observation, halt, progress *framework.Blocker) error {
	set := o.set.DeepCopy()
	status := &set.Status
	// A set that has no PKI yet can still say what it sees of the Nodes.
	counted := *o.state
	counted.managed = o.managed && o.unusable == ""
	ready := filter(o.machines, counted.ready)
	status.ObservedGeneration, status.Replicas, status.ReadyReplicas = set.Generation, int32(len(o.machines)), int32(len(ready))
	status.UpdatedReplicas = int32(len(filter(ready, func(m *machine) bool { return m.index != noIndex && m.current() && !m.deleting })))
	status.UnavailableReplicas = 0
	for index := range o.replicas {
		if !slices.ContainsFunc(ready, func(m *machine) bool { return m.index == index && counted.available(m) }) {
			status.UnavailableReplicas++
		}
	}

	availability := framework.Blockerf(v1beta1.ReasonAvailable, "Every index has a ready Machine")
	if status.UnavailableReplicas > 0 {
		availability = framework.Blockerf(v1beta1.ReasonUnavailable, "%d of %d indexes have no ready and usable Machine", status.UnavailableReplicas, o.replicas)
	}
	condition := func(name string, isTrue bool, why *framework.Blocker) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: name, Status: framework.StatusOf(isTrue), Reason: why.Reason, Message: why.Message, ObservedGeneration: set.Generation,
		})
	}
	condition(v1beta1.ConditionReady, status.UnavailableReplicas == 0, availability)
	// As on a deployment, Progressing stays true once a rollout is complete.
	condition(v1beta1.ConditionProgressing, halt == nil && set.Spec.State == v1beta1.ControlPlaneActive, progress)
	condition(v1beta1.ConditionDegraded, halt != nil, cmp.Or(halt, &framework.Blocker{Reason: v1beta1.ReasonAsExpected}))
	if due, why := o.expiry(); why != nil {
		condition(v1beta1.ConditionCertificatesExpiring, due, why)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1beta1.ConditionCertificatesExpiring)
	}
	status.AddonsVersion = o.addonsVersion
	summary.Pool(&status.Conditions, set.Generation)
	if equality.Semantic.DeepEqual(set.Status, o.set.Status) {
		return nil
	}
	_, err := patch.Status(ctx, r.env.Remuda.MachineV1beta1().ControlPlaneMachineSets(set.Namespace), o.set, set)
	return err
}
