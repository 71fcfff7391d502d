package backup

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/cli/forecast"
	"github.com/remuda-io/remuda/internal/controller/controlplane"
	"github.com/remuda-io/remuda/internal/controller/healthcheck"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	machineKind      = "Machine"
	setKind          = "MachineSet"
	deploymentKind   = "MachineDeployment"
	controlPlaneKind = "ControlPlaneMachineSet"
)

// Preview is what follows from releasing the hold now.
type Preview struct {
	// Hold is why the installation is on hold, or "" if it is not.
	Hold string `json:"hold"`
	// HoldReason is the kind of hold, for programs.
	HoldReason string `json:"holdReason,omitempty"`
	// Creates and Deletes count instances. A replacement is in both.
	Creates []Change `json:"creates,omitempty"`
	Deletes []Change `json:"deletes,omitempty"`
	// Undecided are the objects that may create and delete more.
	Undecided []Change `json:"undecided,omitempty"`
	// Orphans are instances that belong to no Machine. They are left alone.
	Orphans []Change `json:"orphans,omitempty"`
	// Vanished counts, for each account, the Machines whose instances the cloud does not have.
	Vanished []Change `json:"vanished,omitempty"`

	// leaving contains the Machines that are in Deletes.
	leaving sets.Set[types.UID]
}

// Change is a number of instances of one pool, Machine or account.
type Change struct {
	installation.Ref
	Count  int    `json:"count"`
	Reason string `json:"reason"`
}

// Acts reports whether anything may be created or destroyed.
func (p *Preview) Acts() bool { return len(p.Creates)+len(p.Deletes)+len(p.Undecided) > 0 }

func add(changes *[]Change, ref installation.Ref, count int, reason string) {
	if count <= 0 {
		return
	}
	if i := slices.IndexFunc(*changes, func(c Change) bool { return c.Ref == ref && c.Reason == reason }); i >= 0 {
		(*changes)[i].Count += count
		return
	}
	*changes = append(*changes, Change{Ref: ref, Count: count, Reason: reason})
}

// Preview asks the controllers' code what it will create and delete once there is no hold. It needs no running
// controller-manager, but only one of those compares the Machines with the clouds.
func (c *Client) Preview(ctx context.Context) (Preview, error) {
	state, err := c.State(ctx)
	p := Preview{Hold: state.Hold, HoldReason: state.HoldReason, leaving: sets.New[types.UID]()}
	if err != nil || p.Hold == "" {
		return p, err
	}
	f, err := c.copyFleet(ctx)
	if err != nil {
		return p, err
	}
	forecasts, err := f.Settle(ctx, nil)
	if err != nil {
		return p, err
	}
	caches := f.Informers.Machine().V1beta1()
	machines := slices.DeleteFunc(forecast.Cached[v1beta1.Machine](caches.Machines().Informer()), func(m *v1beta1.Machine) bool {
		return meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict) // a copy creates and destroys nothing
	})
	doomed := p.addDeletions(f, machines)
	for _, planned := range forecasts {
		if !doomed.Has(planned.Ref) {
			p.addPool(planned)
		}
	}
	p.addRemediations(f)
	for _, set := range forecast.Cached[v1beta1.ControlPlaneMachineSet](caches.ControlPlaneMachineSets().Informer()) {
		p.addControlPlane(set, machines)
	}
	for _, m := range machines {
		switch {
		case m.Status.FailureReason == v1beta1.ReasonInstanceVanished:
			add(&p.Vanished, installation.Ref{Kind: "CloudAccount", Name: m.Spec.Account}, 1, "the cloud does not have their instances")
		case m.Status.FailureReason == "" && m.Spec.ProviderID == "" && m.Status.ProvisionedAt == nil && !p.leaving.Has(m.UID):
			add(&p.Creates, installation.RefTo(machineKind, m), 1, "it has no instance yet")
		}
	}
	for _, account := range forecast.Cached[v1beta1.CloudAccount](caches.CloudAccounts().Informer()) {
		p.addOrphans(account)
	}
	for _, autoscaler := range forecast.Cached[v1beta1.ClusterAutoscaler](caches.ClusterAutoscalers().Informer()) {
		p.Undecided = append(p.Undecided, Change{Ref: installation.RefTo("ClusterAutoscaler", autoscaler), Reason: "it scales pools by the pods that it finds then"})
	}
	return p, nil
}

// addDeletions enters what has been deleted, and what Kubernetes will delete. It returns the pools among that.
func (p *Preview) addDeletions(f *fleetCopy, machines []*v1beta1.Machine) sets.Set[installation.Ref] {
	caches, doomed := f.Informers.Machine().V1beta1(), sets.New[installation.Ref]()
	// owners contains the pools that keep their dependents from the garbage collector.
	owners := sets.New[types.UID]()
	why := func(object metav1.Object) string {
		refs := object.GetOwnerReferences()
		switch {
		case object.GetDeletionTimestamp() != nil:
			return "it is being deleted"
		case f.terminating[object.GetNamespace()]:
			return "its namespace is being deleted"
		case len(refs) > 0 && !slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool {
			return owners.Has(ref.UID) || ref.APIVersion != v1beta1.SchemeGroupVersion.String() || (ref.Kind != setKind && ref.Kind != deploymentKind)
		}):
			return "its owner is gone"
		}
		return ""
	}
	enter := func(kind string, pool metav1.Object) {
		if why(pool) != "" {
			doomed.Insert(installation.RefTo(kind, pool))
		}
		if why(pool) == "" || slices.Contains(pool.GetFinalizers(), metav1.FinalizerOrphanDependents) {
			owners.Insert(pool.GetUID())
		}
	}
	for _, d := range forecast.Cached[v1beta1.MachineDeployment](caches.MachineDeployments().Informer()) {
		enter(deploymentKind, d)
	}
	for _, set := range forecast.Cached[v1beta1.MachineSet](caches.MachineSets().Informer()) {
		enter(setKind, set)
	}
	for _, m := range machines {
		if cause := why(m); cause != "" {
			p.leaving.Insert(m.UID)
			add(&p.Deletes, installation.RefTo(machineKind, m), 1, cause)
		}
	}
	return doomed
}

func (p *Preview) addPool(planned forecast.Pool) {
	if planned.Err != nil {
		p.Undecided = append(p.Undecided, Change{Ref: planned.Ref, Reason: fmt.Sprintf("it has no plan yet (%v); see kubectl remuda why", planned.Err)})
	}
	add(&p.Creates, planned.Ref, planned.Missing, "it has fewer Machines than replicas")
	for _, leaving := range planned.Leaving {
		why := fmt.Sprintf("%s (%s)", leaving.Message, leaving.Cause)
		p.leaving.Insert(leaving.Machine.UID)
		if add(&p.Deletes, planned.Ref, 1, why); leaving.Replaced {
			add(&p.Creates, planned.Ref, 1, why)
		}
	}
}

// addRemediations includes those that a limit delays, and reboots, which end in a replacement if they do not help.
func (p *Preview) addRemediations(f *fleetCopy) {
	guard, namespaces := controlplane.NewGuard(f.Env), sets.New[string]()
	for _, check := range forecast.Cached[v1beta1.MachineHealthCheck](f.Informers.Machine().V1beta1().MachineHealthChecks().Informer()) {
		namespaces.Insert(check.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		for _, request := range healthcheck.Preview(f.Env, guard, namespace) {
			ref, why := installation.RefTo(machineKind, request.Machine), request.By+" remediates it: "+request.Message
			switch {
			case p.leaving.Has(request.Machine.UID), request.Blocker != nil && request.Blocker.Reason == v1beta1.ReasonNoPool:
			case request.Action != v1beta1.ActionDelete:
				p.Undecided = append(p.Undecided, Change{Ref: ref, Count: 1, Reason: fmt.Sprintf("%s (%s)", why, request.Action)})
			default:
				p.leaving.Insert(request.Machine.UID)
				add(&p.Deletes, ref, 1, why)
				add(&p.Creates, ref, 1, why)
			}
		}
	}
}

// addControlPlane goes by the set's status, since its plan depends on the cluster's etcd, which only the controller reaches.
func (p *Preview) addControlPlane(set *v1beta1.ControlPlaneMachineSet, machines []*v1beta1.Machine) {
	if set.Spec.State != v1beta1.ControlPlaneActive || set.DeletionTimestamp != nil {
		return
	}
	living, replaced := 0, 0
	for _, m := range machines {
		if m.Spec.Role == v1beta1.RoleControlPlane && m.DeletionTimestamp == nil {
			if living++; m.Status.ReplaceRequestedAt != nil {
				replaced++
			}
		}
	}
	ref, replicas := installation.RefTo(controlPlaneKind, set), int(ptr.Deref(set.Spec.Replicas, 0))
	if set.Spec.Strategy.Type != v1beta1.ControlPlaneOnDelete {
		replaced = max(replaced, min(living, replicas)-int(set.Status.UpdatedReplicas))
	}
	const why = "it replaces the Machines that are outdated, unhealthy or asked to be replaced"
	add(&p.Creates, ref, replicas-living, "it has fewer Machines than replicas")
	add(&p.Deletes, ref, living-replicas, "it has more Machines than replicas")
	add(&p.Creates, ref, replaced, why)
	add(&p.Deletes, ref, replaced, why)
	if set.Status.ObservedGeneration != set.Generation {
		p.Undecided = append(p.Undecided, Change{Ref: ref, Reason: "the controller-manager has not seen its latest change"})
	}
}

func (p *Preview) addOrphans(account *v1beta1.CloudAccount) {
	ref, doomed := installation.RefTo("CloudAccount", account), 0
	for _, orphan := range account.Status.Orphans {
		if slices.Contains(account.Spec.RemoveOrphans, orphan.ProviderID) {
			doomed++
		}
	}
	add(&p.Deletes, ref, doomed, "its spec.removeOrphans lists them")
	add(&p.Orphans, ref, int(account.Status.OrphanCount)-doomed, "they carry this installation's ID and belong to no Machine")
}
