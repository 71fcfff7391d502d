package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	machinesummary "github.com/remuda-io/remuda/pkg/apis/machine/summary"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// branch is an object with those that it owns. Its JSON is what `status -o json` prints.
type branch struct {
	Kind      string      `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	Ready     bool        `json:"ready"`
	State     string      `json:"state"`
	Zone      string      `json:"zone,omitempty"`
	Created   metav1.Time `json:"created,omitzero"`
	// Waits are the reasons why it is not as it should be, the most telling first.
	Waits    []wait    `json:"waits,omitempty"`
	Children []*branch `json:"children,omitempty"`

	uid, owner types.UID
	labels     labels.Set
	failed     bool
	// retired is true of a deployment's set that has no Machines and wants none.
	retired bool
}

// fleet is the objects of a namespace, or of all.
type fleet struct {
	controlPlanes []v1beta1.ControlPlaneMachineSet
	deployments   []v1beta1.MachineDeployment
	sets          []v1beta1.MachineSet
	machines      []v1beta1.Machine
}

func (p *plugin) readFleet(ctx context.Context, namespace string) (fleet, error) {
	all := metav1.ListOptions{}
	deployments, err := p.remuda.MachineDeployments(namespace).List(ctx, all)
	if err != nil {
		return fleet{}, err
	}
	sets, err := p.remuda.MachineSets(namespace).List(ctx, all)
	if err != nil {
		return fleet{}, err
	}
	machines, err := p.remuda.Machines(namespace).List(ctx, all)
	if err != nil {
		return fleet{}, err
	}
	f := fleet{deployments: deployments.Items, sets: sets.Items, machines: machines.Items}
	if namespace == metav1.NamespaceAll || namespace == v1beta1.SystemNamespace {
		controlPlanes, err := p.remuda.ControlPlaneMachineSets(v1beta1.SystemNamespace).List(ctx, all)
		if err != nil && !apierrors.IsForbidden(err) {
			return fleet{}, err
		}
		if err == nil {
			f.controlPlanes = controlPlanes.Items
		}
	}
	return f, nil
}

// tree returns the objects that have no owner among the others, each with its descendants.
func (f fleet) tree() []*branch {
	var branches []*branch
	var controlPlane types.UID
	for i := range f.controlPlanes {
		set := &f.controlPlanes[i]
		b := newBranch("ControlPlaneMachineSet", set, set.Status.Conditions)
		b.State = fmt.Sprintf("%d/%d ready", set.Status.ReadyReplicas, set.Status.Replicas)
		b.Ready = set.Status.ReadyReplicas == set.Status.Replicas
		branches, controlPlane = append(branches, b), set.UID
	}
	for i := range f.deployments {
		d := &f.deployments[i]
		b := poolBranch("MachineDeployment", d, &d.Spec.PoolSpec, &d.Status.PoolStatus)
		if d.Status.UpdatedReplicas < d.Status.Replicas {
			b.State += fmt.Sprintf(", %d updated", d.Status.UpdatedReplicas)
		}
		branches = append(branches, b)
	}
	for i := range f.sets {
		set := &f.sets[i]
		b := poolBranch("MachineSet", set, &set.Spec.PoolSpec, &set.Status.PoolStatus)
		b.retired = b.owner != "" && ptr.Deref(set.Spec.Replicas, 0) == 0
		branches = append(branches, b)
	}
	for i := range f.machines {
		b := machineBranch(&f.machines[i])
		if f.machines[i].Spec.Role == v1beta1.RoleControlPlane {
			b.owner = controlPlane
		}
		branches = append(branches, b)
	}
	return graft(branches)
}

func graft(branches []*branch) (roots []*branch) {
	byUID := map[types.UID]*branch{}
	for _, b := range branches {
		// Owners come before what they own, so a forged circle of references cannot form.
		if owner := byUID[b.owner]; owner != nil {
			owner.Children = append(owner.Children, b)
		} else {
			roots = append(roots, b)
		}
		byUID[b.uid] = b
	}
	for _, b := range branches {
		b.Children = slices.DeleteFunc(b.Children, func(child *branch) bool { return child.retired && len(child.Children) == 0 })
	}
	slices.SortStableFunc(roots, func(a, b *branch) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return roots
}

func newBranch(kind string, object metav1.Object, conditions []metav1.Condition) *branch {
	b := &branch{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Created: object.GetCreationTimestamp(), uid: object.GetUID(), labels: object.GetLabels(),
		Ready: meta.IsStatusConditionTrue(conditions, v1beta1.ConditionReady), Waits: waitsOf(conditions),
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		b.owner = owner.UID
	}
	return b
}

func poolBranch(kind string, pool metav1.Object, spec *v1beta1.PoolSpec, status *v1beta1.PoolStatus) *branch {
	b := newBranch(kind, pool, status.Conditions)
	b.State = fmt.Sprintf("%d/%d ready", status.ReadyReplicas, ptr.Deref(spec.Replicas, 0))
	if status.DriftedReplicas > 0 {
		b.State += fmt.Sprintf(", %d drifted", status.DriftedReplicas)
	}
	if status.OverdueReplicas > 0 {
		b.State += fmt.Sprintf(", %d overdue", status.OverdueReplicas)
	}
	if status.ObservedGeneration < pool.GetGeneration() {
		b.Ready, b.Waits = false, append([]wait{unseen}, b.Waits...)
	}
	return b
}

func machineBranch(m *v1beta1.Machine) *branch {
	b := newBranch("Machine", m, m.Status.Conditions)
	b.State, b.Zone, b.failed = string(m.Phase()), cmp.Or(m.Status.Zone, m.Spec.Zone), m.Phase() == v1beta1.PhaseFailed
	if node := m.Status.NodeRef; node != nil && meta.IsStatusConditionTrue(m.Status.Conditions, v1beta1.ConditionJoined) {
		state := "NotReady"
		if b.Ready {
			state = "Ready"
		}
		b.Children = []*branch{{Kind: "Node", Name: node.Name, Ready: b.Ready, State: state}}
	}
	b.Ready = machinesummary.Readiness(m).Status == metav1.ConditionTrue && m.DeletionTimestamp == nil
	if m.Phase() == v1beta1.PhaseRunning && !b.Ready {
		b.State = "NotReady"
		if state := m.Status.InstanceState; state != "" && state != v1beta1.InstanceRunning {
			b.State = string(state)
		}
	}
	b.Waits = machineWaits(m, b.Waits)
	return b
}

// descendant returns the branch of that kind and name, or nil.
func descendant(branches []*branch, k kind, name string) *branch {
	for _, b := range branches {
		if k.spelt(b.Kind) && b.Name == name {
			return b
		}
		if found := descendant(b.Children, k, name); found != nil {
			return found
		}
	}
	return nil
}
