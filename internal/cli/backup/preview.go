package backup

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	machineKind      = "Machine"
	setKind          = "MachineSet"
	deploymentKind   = "MachineDeployment"
	controlPlaneKind = "ControlPlaneMachineSet"
)

// Preview is what follows from releasing the hold now. Health checks and autoscalers may add to it.
type Preview struct {
	// Hold is why the installation is on hold, or "" if it is not.
	Hold string `json:"hold"`
	// HoldReason is the kind of hold, for programs.
	HoldReason string `json:"holdReason,omitempty"`
	// Creates and Deletes count instances. A replacement is in both.
	Creates []Change `json:"creates,omitempty"`
	Deletes []Change `json:"deletes,omitempty"`
	// Unadopted objects wait for their owners. While there are any, Release fails.
	Unadopted []Ref `json:"unadopted,omitempty"`
	// Orphans are instances that belong to no Machine. They are left alone.
	Orphans []Change `json:"orphans,omitempty"`
}

// Change is a number of instances of one pool, Machine or account.
type Change struct {
	Ref
	Count  int    `json:"count"`
	Reason string `json:"reason"`
}

// fleet is what a preview is worked out from.
type fleet struct {
	machines []v1beta1.Machine
	owners   []owner
	accounts []v1beta1.CloudAccount
}

// owner is a set, a deployment or the control plane.
type owner struct {
	kind     string
	meta     *metav1.ObjectMeta
	selector *metav1.LabelSelector
	replicas int
	// outdated counts the Machines that a rollout will replace.
	outdated int
	// idle is true for a control plane that only reports.
	idle bool
	// firstSet is the template hash of a deployment whose set is still to be created.
	firstSet string
}

// Preview works out what the controllers will create and delete once there is no hold.
func (c *Client) Preview(ctx context.Context) (Preview, error) {
	state, err := c.State(ctx)
	if err != nil {
		return Preview{}, err
	}
	f, err := c.readFleet(ctx)
	if err != nil {
		return Preview{}, err
	}
	preview := f.preview()
	preview.Hold, preview.HoldReason = state.Hold, state.HoldReason
	return preview, nil
}

// readFleet reads owned objects before their owners, so that a new owner is never taken for a lost one.
func (c *Client) readFleet(ctx context.Context) (*fleet, error) {
	api, all := c.remuda.MachineV1beta1(), metav1.ListOptions{}
	machines, err := api.Machines("").List(ctx, all)
	if err != nil {
		return nil, err
	}
	sets, err := api.MachineSets("").List(ctx, all)
	if err != nil {
		return nil, err
	}
	deployments, err := api.MachineDeployments("").List(ctx, all)
	if err != nil {
		return nil, err
	}
	controlPlanes, err := api.ControlPlaneMachineSets("").List(ctx, all)
	if err != nil {
		return nil, err
	}
	accounts, err := api.CloudAccounts().List(ctx, all)
	if err != nil {
		return nil, err
	}
	f := &fleet{machines: machines.Items, accounts: accounts.Items}
	for _, set := range sets.Items {
		f.owners = append(f.owners, owner{kind: setKind, meta: &set.ObjectMeta, selector: set.Spec.Selector, replicas: int(ptr.Deref(set.Spec.Replicas, 1))})
	}
	for _, d := range deployments.Items {
		o := owner{kind: deploymentKind, meta: &d.ObjectMeta, selector: d.Spec.Selector, replicas: int(ptr.Deref(d.Spec.Replicas, 1))}
		if !slices.ContainsFunc(sets.Items, func(set v1beta1.MachineSet) bool { return metav1.IsControlledBy(&set, &d) }) {
			o.firstSet = rollout.TemplateHash(&d.Spec.Template.Spec)
		}
		if !d.Spec.Paused {
			o.outdated = int(d.Status.OutdatedReplicas)
		}
		f.owners = append(f.owners, o)
	}
	for _, set := range controlPlanes.Items {
		o := owner{kind: controlPlaneKind, meta: &set.ObjectMeta, replicas: int(ptr.Deref(set.Spec.Replicas, 0)), idle: set.Spec.State != v1beta1.ControlPlaneActive}
		if set.Spec.Strategy.Type != v1beta1.ControlPlaneOnDelete {
			o.outdated = int(set.Status.Replicas - set.Status.UpdatedReplicas)
		}
		f.owners = append(f.owners, o)
	}
	return f, nil
}

func (f *fleet) preview() Preview {
	var p Preview
	byUID := map[types.UID]*owner{}
	for i := range f.owners {
		byUID[f.owners[i].meta.UID] = &f.owners[i]
	}
	// pools maps each owner to the one whose replicas count. A set's is its deployment.
	pools := map[types.UID]*owner{}
	collected := map[types.UID]bool{}
	for _, o := range byUID {
		pools[o.meta.UID] = o
	}
	for i := range f.owners {
		o := &f.owners[i]
		parent, restoreAction := f.parentOf(o.meta, byUID, func(parent *owner) bool {
			return o.kind == setKind && parent.kind == deploymentKind && parent.selects(o.meta)
		})
		switch {
		case restoreAction == awaitsAdoption:
			p.Unadopted = append(p.Unadopted, refTo(o.kind, o.meta))
			pools[o.meta.UID] = parent
		case restoreAction == ownerGone:
			collected[o.meta.UID] = true
		case parent != nil:
			pools[o.meta.UID] = parent
		}
	}

	sizes := map[*owner]int{}
	for i := range f.machines {
		m := &f.machines[i]
		ref := refTo(machineKind, m)
		parent, restoreAction := f.parentOf(&m.ObjectMeta, byUID, func(parent *owner) bool { return parent.wants(m) })
		if restoreAction == awaitsAdoption {
			p.Unadopted = append(p.Unadopted, ref)
		} else if metav1.GetControllerOfNoCopy(m) == nil {
			parent = f.futureOwner(m)
		}
		switch {
		case meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict):
			// A copy creates and destroys nothing.
		case m.DeletionTimestamp != nil:
			p.Deletes = append(p.Deletes, Change{ref, 1, "it is being deleted"})
		case restoreAction == ownerGone || (parent != nil && collected[parent.meta.UID]):
			p.Deletes = append(p.Deletes, Change{ref, 1, "its owner is gone"})
		case m.Phase() == v1beta1.PhaseFailed:
			// It has no instance to lose, and its pool makes up for it.
		default:
			if parent != nil {
				sizes[pools[parent.meta.UID]]++
			}
			if !hasInstance(m) {
				p.Creates = append(p.Creates, Change{ref, 1, "it has no instance yet"})
			}
		}
	}

	for i := range f.owners {
		if o := &f.owners[i]; pools[o.meta.UID] == o && !collected[o.meta.UID] && o.meta.DeletionTimestamp == nil && !o.idle {
			p.addPool(o, sizes[o])
		}
	}
	for i := range f.accounts {
		p.addOrphans(&f.accounts[i])
	}
	return p
}

func (p *Preview) addPool(pool *owner, size int) {
	ref, reason := refTo(pool.kind, pool.meta), fmt.Sprintf("it has %d Machines and wants %d", size, pool.replicas)
	if size < pool.replicas {
		p.Creates = append(p.Creates, Change{ref, pool.replicas - size, reason})
	} else if size > pool.replicas {
		p.Deletes = append(p.Deletes, Change{ref, size - pool.replicas, reason})
	}
	if replaced := min(pool.outdated, size, pool.replicas); replaced > 0 {
		change := Change{ref, replaced, "its rollout replaces outdated Machines"}
		p.Creates, p.Deletes = append(p.Creates, change), append(p.Deletes, change)
	}
}

func (p *Preview) addOrphans(account *v1beta1.CloudAccount) {
	ref, doomed := refTo("CloudAccount", account), 0
	for _, orphan := range account.Status.Orphans {
		if slices.Contains(account.Spec.RemoveOrphans, orphan.ProviderID) {
			doomed++
		}
	}
	if doomed > 0 {
		p.Deletes = append(p.Deletes, Change{ref, doomed, "its spec.removeOrphans lists them"})
	}
	if spared := int(account.Status.OrphanCount) - doomed; spared > 0 {
		p.Orphans = append(p.Orphans, Change{ref, spared, "they carry this installation's ID and belong to no Machine"})
	}
}

type restoreAction int

const (
	settled restoreAction = iota
	awaitsAdoption
	ownerGone
)

// parentOf returns the owner that controls an object, or that is about to.
func (f *fleet) parentOf(object *metav1.ObjectMeta, byUID map[types.UID]*owner, wants func(*owner) bool) (*owner, restoreAction) {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref != nil && (byUID[ref.UID] != nil || ref.APIVersion != v1beta1.SchemeGroupVersion.String()) {
		return byUID[ref.UID], settled
	}
	for i := range f.owners {
		o := &f.owners[i]
		if object.DeletionTimestamp == nil && o.meta.DeletionTimestamp == nil && o.meta.Namespace == object.Namespace && wants(o) &&
			(ref == nil || (ref.Kind == o.kind && ref.Name == o.meta.Name)) {
			return o, awaitsAdoption
		}
	}
	if ref != nil {
		return nil, ownerGone
	}
	return nil, settled
}

// futureOwner returns the deployment whose first set will adopt a Machine. No set is created during a hold.
func (f *fleet) futureOwner(m *v1beta1.Machine) *owner {
	for i := range f.owners {
		if o := &f.owners[i]; o.firstSet != "" && o.firstSet == m.Labels[v1beta1.TemplateHashLabel] && o.meta.Namespace == m.Namespace && o.selects(&m.ObjectMeta) {
			return o
		}
	}
	return nil
}

func (o *owner) wants(m *v1beta1.Machine) bool {
	switch {
	case meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionConflict):
		return false
	case m.Spec.Role == v1beta1.RoleControlPlane:
		return o.kind == controlPlaneKind && !o.idle
	}
	return o.kind == setKind && o.selects(&m.ObjectMeta)
}

func (o *owner) selects(object *metav1.ObjectMeta) bool {
	selector, err := metav1.LabelSelectorAsSelector(o.selector)
	return err == nil && selector.Matches(labels.Set(object.Labels))
}
